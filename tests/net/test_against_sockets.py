"""Generated sequences of calls give the same results on real loopback sockets and in a calm world."""

import errno
import os
import random
import select
import socket
import struct
import tempfile
import time
from functools import partial

import pytest

import elsewhen as ew
from elsewhen.world.replay import replay_with
from elsewhen.world.runner import session
from elsewhen.world.setup import set_up

SEQUENCES = int(os.environ.get("SOCKET_SEQUENCES", "150"))
EVENTS = select.POLLIN | select.POLLOUT | select.POLLRDHUP
SORTS = {
    "tcp": (socket.AF_INET, socket.SOCK_STREAM),
    "udp": (socket.AF_INET, socket.SOCK_DGRAM),
    "unix": (socket.AF_UNIX, socket.SOCK_STREAM),
}
WEIGHTS = {"send": 6, "recv": 6, "poll": 4, "shutdown": 2, "close": 2, "connect": 2, "accept": 2, "new": 2, "bind": 1}
WEIGHTS |= dict.fromkeys(["listen", "peek", "abort", "select", "epoll", "error", "peer", "dup", "sendto", "into"], 1)


class Player:
    """Plays calls on a row of sockets. Addresses are told by whose they are, since the ports differ."""

    def __init__(self, sort, folder, is_virtual):
        self.sort, self.folder, self.is_virtual = SORTS[sort], folder, is_virtual
        self.sockets, self.addresses = [], {}

    def play(self, calls):
        try:
            return [(name, self.attempt(name, *numbers)) for name, *numbers in calls]
        finally:
            for each in self.sockets:
                each.close()

    def attempt(self, name, which, number):
        try:
            return getattr(self, name)(self.sockets[which % len(self.sockets)] if self.sockets else None, number)
        except (OSError, ValueError) as error:
            return type(error).__name__, errno.errorcode.get(getattr(error, "errno", None))
        finally:
            if self.is_virtual:
                time.sleep(0.001)

    def address(self, number):
        """Only of a socket that still holds it, so that nobody else's is ever tried."""
        held = [address for each, address in self.addresses.items() if each.fileno() >= 0]
        if not held:
            raise ValueError
        return held[number % len(held)]

    def keep(self, made):
        made.setblocking(False)
        if self.sort == SORTS["tcp"]:  # or the real one holds small sends back for some milliseconds
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sockets.append(made)

    def new(self, _, number):
        self.keep(socket.socket(*self.sort))

    def dup(self, one, number):
        self.keep(one.dup())

    def bind(self, one, number):
        fresh = f"{self.folder}/{len(self.addresses)}-{number}" if self.sort[0] == socket.AF_UNIX else ("127.0.0.1", 0)
        one.bind(self.address(number) if number % 5 == 4 else fresh)
        self.addresses[one] = one.getsockname()

    def listen(self, one, number):
        if one in self.addresses or self.sort != SORTS["tcp"]:
            one.listen(50)

    def connect(self, one, number):
        address = self.address(number)
        if self.sort == SORTS["tcp"] and one.getsockname() in (address, ("127.0.0.1", 0)):
            return  # TCP would connect it to itself
        if one not in self.addresses or self.sort != SORTS["tcp"]:
            one.connect(address)

    def accept(self, one, number):
        self.keep(one.accept()[0])

    def send(self, one, number):
        return one.send(bytes(range(number % 20)))

    def sendto(self, one, number):
        if self.sort == SORTS["udp"]:
            return one.sendto(bytes(range(number % 20)), self.address(number))
        return one.sendmsg([b"ab", b"c"])

    def recv(self, one, number):
        return one.recv(number % 30)

    def into(self, one, number):
        buffer = bytearray(1 + number % 9)
        return one.recv_into(buffer), buffer

    def peek(self, one, number):
        return one.recv(1 + number % 30, socket.MSG_PEEK)

    def shutdown(self, one, number):
        one.shutdown(number % 3)

    def close(self, one, number):
        one.close()

    def abort(self, one, number):
        one.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        one.close()

    def error(self, one, number):
        return one.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)

    def peer(self, one, number):
        return one.getpeername() in self.addresses.values()

    def poll(self, one, number):
        poll = select.poll()
        poll.register(one, EVENTS)
        return [events for _, events in poll.poll(0)]

    def epoll(self, one, number):
        with select.epoll() as poll:
            poll.register(one, EVENTS)
            return [events for _, events in poll.poll(0)]

    def select(self, one, number):
        return [len(each) for each in select.select([one], [one], [one], 0)]


def calls_for(sort, seed):
    chance = random.Random(f"{sort} {seed}")
    opening = [("new", 0, 0), ("new", 0, 0), ("bind", 0, 0), ("listen", 0, 0), ("connect", 1, 0), ("accept", 0, 0)]
    names = chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=25)
    rest = [(name, chance.choice([1, 1, 2, 2, chance.randrange(9)]), chance.randrange(100)) for name in names]
    return opening[: chance.choice([2, 3, 4, 5, 6, 6, 6, 6])] + rest


def in_worlds(functions):
    """Return what each function gives in a calm world of its own. They share a setup, as a search's worlds do."""
    results = []

    def subject(world):
        ew.network(world)
        world.allow("socket")
        world.spawn("player", lambda: results.append(functions[len(results)]()))
        world.run()

    setup = set_up(subject)
    with session():
        for _ in functions:
            run = replay_with(setup, ())
            assert run.error is None, ew.explain(run)
    return results


def in_a_world(function):
    return in_worlds([function])[0]


@pytest.mark.parametrize("sort", SORTS)
def test_generated_calls(sort):
    def play(calls, is_virtual):
        with tempfile.TemporaryDirectory() as folder:
            return Player(sort, folder, is_virtual).play(calls)

    sequences = [calls_for(sort, seed) for seed in range(SEQUENCES)]
    virtuals = in_worlds([partial(play, calls, True) for calls in sequences])
    for seed, (calls, virtual) in enumerate(zip(sequences, virtuals, strict=True)):
        real = play(calls, False)
        if real != virtual:
            at = next(at for at, pair in enumerate(zip(real, virtual, strict=True)) if pair[0] != pair[1])
            before = "\n".join(f"{call} {result[1]}" for call, result in zip(calls[:at], real, strict=False))
            pytest.fail(f"seed {seed}:\n{before}\n{calls[at]}: real {real[at][1]}, virtual {virtual[at][1]}")
