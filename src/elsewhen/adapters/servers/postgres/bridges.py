"""libpq opens a real socket of its own. A bridge holds the far end, and carries its bytes over the world's network.

The drivers' hooks call `pump` wherever libpq would wait. A module's pool, or Django in the subject's body, keeps a
connection after its process or its world has ended. Such a one is connected afresh when it is next used.
"""

from __future__ import annotations

import _socket
import os
import select
import socket
import weakref
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar

from elsewhen.adapters.net.outside import dial, network_of
from elsewhen.adapters.net.streams import Sending, State, Stream
from elsewhen.adapters.servers.postgres import wire
from elsewhen.adapters.servers.postgres.backends import CHUNK
from elsewhen.adapters.servers.postgres.cluster import SOCKET
from elsewhen.adapters.servers.postgres.errors import Causes
from elsewhen.adapters.servers.postgres.requests import ENDINGS
from elsewhen.adapters.servers.postgres.server import Server, servers
from elsewhen.adapters.servers.postgres.statements import parse
from elsewhen.adapters.servers.postgres.wire import Message
from elsewhen.inner_seam import (
    Incarnation,
    Meaning,
    OwnSocket,
    Pools,
    Seam,
    WaitQueue,
    collector,
    current_seam,
    nanoseconds,
    refuse_at_a_prompt,
    unwatched,
)
from elsewhen_stores import FaultDraw

Result = TypeVar("Result")
Steps: TypeAlias = Generator[tuple[WaitQueue, int | None], None, Result]
"""Work that yields each wait, so that blocking and async code can share it."""

READ, WRITE = select.POLLIN, select.POLLOUT
_OF_THE_SESSION = frozenset({"SET", "RESET", "LISTEN", "UNLISTEN", "PREPARE", "DEALLOCATE", "DISCARD"})
# libpq's options for its socket, which it ignores on a Unix one.
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}

_bridges: dict[int, Bridge] = {}
"""By the inode of libpq's end."""


def redirect(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """If libpq's parameters name a server of the running world, return those that lead to its bridges instead."""
    host, address, port = (
        parameters.get(name) or os.environ.get(f"PG{name.upper()}") for name in ("host", "hostaddr", "port")
    )
    for server in _servers():
        if (address or host, str(port)) == (server.address.ip, str(server.address.port)):
            return {"host": str(server.cluster.entrance), "hostaddr": "", "port": str(port)}
    return {}


def accept(descriptor: int, parameters: Mapping[str, str]) -> Bridge | None:
    """Return a new bridge if libpq has just connected to the entrance of one of the running world's servers."""
    for server in _servers():
        with unwatched():
            end = server.cluster.accept_libpq(descriptor)
        if end is not None:
            return Bridge(server, descriptor, end, parameters)
    return None


def bridge_at(descriptor: int) -> Bridge | None:
    try:
        return _bridges.get(os.fstat(descriptor).st_ino) if _bridges else None
    except OSError:
        return None


def finish(steps: Steps[Result]) -> Result:
    try:
        while True:
            queue, timeout_ns = next(steps)
            queue.wait(timeout_ns)
    except StopIteration as stop:
        result: Result = stop.value
        return result
    finally:
        steps.close()


async def finish_async(steps: Steps[Result]) -> Result:
    try:
        while True:
            queue, timeout_ns = next(steps)
            await queue.wait_async(timeout_ns)
    except StopIteration as stop:
        result: Result = stop.value
        return result
    finally:
        steps.close()


def _servers() -> list[Server]:
    seam = current_seam()
    return [] if seam is None else list((seam.existing(servers) or {}).values())


class Bridge:
    def __init__(self, server: Server, descriptor: int, end: _socket.socket, parameters: Mapping[str, str]) -> None:
        self.entrance, self.address = str(server.cluster.entrance), server.address
        self.intercept: Callable[[Message], bool] | None = None
        """Given each message for libpq, it says whether it has dealt with that itself."""
        self.gives_way = False
        """Whether other tasks get a turn after each request, as they would while a real answer is on its way."""
        self._has_asked = False
        self._descriptor, self._parameters = descriptor, parameters
        self._inode = 0
        self._sent = wire.Reader(of_client=True)
        self._opening: Message | None = None
        self._settings: dict[Message, None] = {}
        """What has made the session what it is."""
        self._status, self._key, self._is_unanswered = b"I", b"", False
        self._owner: weakref.ref[Any] | None = None
        self._seam: Seam | None = None
        self._world: weakref.ref[Seam] = weakref.ref(server.seam)
        self._killed_by: FaultDraw | None = None
        self._is_broken = False
        self._attach(server.seam, end)

    @property
    def seam(self) -> Seam | None:
        """None unless it is connected."""
        return self._seam

    @property
    def number(self) -> int:
        """The descriptor that the world's pollers know it by."""
        return self._descriptor if self._seam is None else self._number

    @property
    def has_unread(self) -> bool:
        return self._seam is not None and bool(self._inbox or self._poll(READ)) and not self._is_broken

    def reworded(self, message: str) -> str:
        """libpq's errors name the socket that it was sent to, which is another in each OS process."""
        return message.replace(f'on socket "{self.entrance}/{SOCKET}"', 'at "{}", port {}'.format(*self.address))

    def time_out(self) -> None:
        """The driver has given up waiting to be connected."""
        if self._seam is not None:
            self._seam.state(Causes).broke(self._seam.process, self._seam.cause_since(self._began_ns))

    def belong_to(self, owner: object) -> None:
        """libpq closes its socket, with no hook, when this is freed."""
        self._owner = weakref.ref(owner, lambda _: self.close())

    def wake(self) -> None:
        """Call it before libpq sends anything."""
        refuse_at_a_prompt(lambda seam: seam is self._seam)
        if self._seam is not None and (life := self._seam.process) is not None:
            if self._seam.has_ended:
                self._seam.sleep(None)  # which unwinds
            if life is not self._life:
                self._lend_to(life)
        if self._seam is None and (seam := current_seam()) is not None:
            if seam.has_ended:
                if seam.process is not None:
                    seam.sleep(None)
            elif self._can_go_on(seam):
                self._reconnect(seam)
            elif self._world() is seam:
                seam.state(Causes).broke(seam.process, self._killed_by)

    def close(self) -> None:
        """libpq has closed its end, or is about to."""
        _bridges.pop(self._inode, None)
        self._is_broken = True
        seam = self._seam
        # When the collector runs is no function of the seed, so then the connection lasts as long as its process.
        if seam is not None and not collector.running and seam.is_current:
            self._release()
            self._detach()

    def close_if_libpq_has(self) -> None:
        if bridge_at(self._descriptor) is not self:
            self.close()

    def pump(self) -> None:
        """Carry all that there is, both ways. A request passes its fault point here."""
        self.flush()
        self.fill()

    def flush(self) -> None:
        """Send what libpq has written."""
        if self._seam is not None:
            is_open = self._take_from_libpq()
            self._send()
            if not is_open:
                self.close()

    def fill(self) -> None:
        """Give libpq what has come for it."""
        if self._seam is None:
            return
        while data := self._read():
            for reply in self._received.feed(data):
                self._take(reply)
        if data is not None and self._seam is not None:
            self._is_broken = True
            self._seam.state(Causes).broke(self._seam.process, self._stream.cause)
        self._give_to_libpq()

    def send(self, *messages: Message) -> None:
        """Send on libpq's behalf."""
        self._outbox.append(wire.joined(messages))
        self._send()

    def ready(self, events: int, deadline_ns: int | None = None) -> Steps[int]:
        """Wait until libpq's socket has any of these events, and return them; or return 0 once the time is up."""
        while True:
            self.flush()
            if self.gives_way and self._has_asked and self._seam is not None and not self._seam.has_ended:
                self._has_asked = False
                yield self._seam.wait_queue("its turn"), 0
            self.fill()
            if (seam := self._seam) is None:
                return events
            if found := self._poll(events):
                return found
            if deadline_ns is not None and seam.now_ns >= deadline_ns:
                return 0
            if seam.has_ended and seam.process is None:  # nothing will come any more
                self._detach()
                return events
            meaning = Meaning.UNDECIDED if self._is_unanswered else Meaning.IDLE
            yield from _change(seam, self._stream, meaning, deadline_ns)

    def deadline(self, seconds: float | None) -> int | None:
        duration_ns = None if seconds is None else nanoseconds(max(seconds, 0))
        return None if duration_ns is None or self._seam is None else self._seam.now_ns + duration_ns

    def cancel(self, timeout: float | None, error: Callable[[str], Exception]) -> Steps[None]:
        """Ask the server to cancel the running statement."""
        if (seam := self._seam) is None or seam.has_ended:
            return
        began_ns, deadline_ns, sock = seam.now_ns, self.deadline(timeout), dial(seam, self.address, 0)
        stream, request = sock.channel, bytes(Message(wire.OPENING, wire.number(wire.CANCEL_REQUEST) + self._key))
        assert isinstance(stream, Stream)
        try:
            while stream.state is State.CONNECTING or request or stream.read(1) is None:
                if request and stream.state is not State.CONNECTING:
                    stream.check_writable()
                    stream.send(Sending(request, request))
                    request = b""
                elif deadline_ns is not None and seam.now_ns >= deadline_ns:
                    raise TimeoutError
                else:
                    yield from _change(seam, stream, Meaning.UNDECIDED, deadline_ns)
        except OSError:
            raise seam.blame(error("cancellation failed"), stream.cause or seam.cause_since(began_ns)) from None
        finally:
            if not seam.has_ended:
                sock.release()

    # The world's side

    def _attach(self, seam: Seam, end: _socket.socket) -> None:
        _bridges.pop(self._inode, None)
        self._inode = os.fstat(self._descriptor).st_ino
        _bridges[self._inode] = self
        self._end, self._received, self._unwanted = end, wire.Reader(), 0
        self._outbox: list[bytes] = []
        self._inbox, self._began_ns = bytearray(), seam.now_ns
        seam.claims.add_socket(self._descriptor)
        seam.claims.add_socket(end.fileno())
        seam.state(servers)[self.address].on_close.append(end.close)  # the process may die as it dials
        sock, life = dial(seam, self.address, 0), seam.process
        assert isinstance(sock.channel, Stream)
        self._seam, self._world, self._stream = seam, weakref.ref(seam), sock.channel
        self._number = network_of(seam).open(sock)
        seam.claims.add_socket(self._number)
        network_of(seam).descriptors.table[self._number].life = None  # it may change hands
        self._set_options()
        self._life = life
        seam.state(servers)[self.address].on_close.append(partial(self._outlive, end))
        if life is not None:
            seam.on_exit(life, partial(self._on_exit, life, end, is_borrower=False))

    def _lend_to(self, life: Incarnation | None) -> None:
        """Real processes share no connection. Here the last to use one can be cut off from it, or die with it."""
        assert self._seam is not None
        self._seam.state(Pools).connecting()
        self._life = self._stream.contact.life = life
        self._stream.party = None if life is None else life.name
        if life is not None:
            self._seam.on_exit(life, partial(self._on_exit, life, self._end, is_borrower=True))

    def _on_exit(self, life: Incarnation, end: _socket.socket, *, is_borrower: bool) -> None:
        if self._seam is None or end is not self._end or life is not self._life or self._seam.has_ended:
            return
        if is_borrower and life.killed_by is None:
            self._lend_to(None)
        else:
            self._killed_by = life.killed_by or self._stream.cause
            self._release(life.killed_by)
            self._detach()

    def _set_options(self) -> None:
        options = self._stream.options
        options[socket.SOL_SOCKET, socket.SO_KEEPALIVE] = self._parameters.get("keepalives") != "0"
        for parameter, name in _TCP_OPTIONS.items():
            if (value := self._parameters.get(parameter, "")).isdigit() and int(value) and hasattr(socket, name):
                options[socket.IPPROTO_TCP, getattr(socket, name)] = int(value)

    def _read(self) -> bytes | None:
        try:
            return None if self._seam is None else self._stream.read(CHUNK)
        except OSError:
            return b""

    def _send(self) -> None:
        while self._seam is not None and self._outbox and self._stream.state is not State.CONNECTING:
            data = self._outbox.pop(0)
            with suppress(OSError):  # libpq learns of it by reading
                self._stream.check_writable()
                self._stream.send(Sending(data, data))

    def _take(self, reply: Message) -> None:
        if reply.kind == b"K":
            self._key = reply.body
        if self._unwanted:
            self._unwanted -= reply.kind == b"Z"
        elif self.intercept is None or not self.intercept(reply):
            self._inbox += bytes(reply)
            if reply.kind == b"Z":
                self._status, self._is_unanswered = reply.body, False

    def _release(self, killed_by: FaultDraw | None = None) -> None:
        assert self._seam is not None
        if not self._seam.has_ended:
            network_of(self._seam).descriptors.forget(self._number, killed_by)
            with unwatched():
                os.close(self._number)

    def _outlive(self, end: _socket.socket) -> None:
        if self._seam is not None and end is self._end:
            self._detach()

    def _detach(self) -> None:
        self._seam = None
        self.intercept = None
        del self._stream  # it must not keep its world
        with unwatched():
            self._end.close()
        if self._owner is None:
            _bridges.pop(self._inode, None)

    def _can_go_on(self, seam: Seam) -> bool:
        """Within one world, a transaction that has been rolled back must not seem to go on."""
        is_whole = not (self._is_broken or self._is_unanswered) and (self._status == b"I" or self._world() is not seam)
        return is_whole and self.address in (seam.existing(servers) or ())

    def _reconnect(self, seam: Seam) -> None:
        assert self._opening is not None
        with unwatched():
            plain, theirs = _socket.socketpair()
            ours = OwnSocket(fileno=plain.detach())
            ours.setblocking(False)
            theirs.setblocking(False)
            os.dup2(theirs.fileno(), self._descriptor, inheritable=False)
            theirs.close()
        self._attach(seam, ours)
        requests = [[each] if each.kind == b"Q" else [each, wire.SYNC] for each in self._settings]
        requests += [[wire.query("BEGIN")]] if self._status != b"I" else []
        self._unwanted = 1 + len(requests)
        self._outbox += map(wire.joined, [[self._opening], *requests])

    # libpq's side

    def _take_from_libpq(self) -> bool:
        """Return False once it has closed its end."""
        chunks, is_open = [], False
        try:
            while chunk := self._end.recv(CHUNK):
                chunks.append(chunk)
        except BlockingIOError:
            is_open = True
        except ConnectionError:
            pass
        if data := b"".join(chunks):
            self._outbox.append(data)
            for message in self._sent.feed(data):
                self._remember(message)
        return is_open

    def _remember(self, message: Message) -> None:
        kind, body = message
        if kind == wire.OPENING:
            self._opening = message
        if kind in ENDINGS or kind == wire.OPENING:
            self._is_unanswered = self._has_asked = True
        if kind == b"Q":
            lasts = all(each.verb in _OF_THE_SESSION or each.subject == "set_config" for each in parse(body[:-1]))
        else:
            lasts = (kind == b"P" and body[0] != 0) or (kind == b"C" and body.startswith(b"S"))
        if lasts:
            self._settings.pop(message, None)
            self._settings[message] = None

    def _give_to_libpq(self) -> None:
        if self._inbox or self._is_broken:
            with unwatched(), suppress(OSError):
                if self._inbox:
                    del self._inbox[: self._end.send(self._inbox[:CHUNK])]
                if self._is_broken and not self._inbox:
                    self._end.shutdown(socket.SHUT_WR)

    def _poll(self, events: int) -> int:
        with unwatched():
            poll = select.poll()
            poll.register(self._descriptor, events)
            found = next((found for _, found in poll.poll(0)), 0)
        return found & events or (events if found else 0)


def _change(seam: Seam, stream: Stream, meaning: Meaning, deadline_ns: int | None) -> Steps[None]:
    queue = seam.wait_queue(f"an answer from {stream.contact.peer}", meaning)
    stream.watchers[queue.wake] = None
    try:
        yield queue, None if deadline_ns is None else deadline_ns - seam.now_ns
    finally:
        stream.watchers.pop(queue.wake, None)
