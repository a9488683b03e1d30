"""One real connection, and the server process behind it. Only the one whose turn it is runs."""

from __future__ import annotations

import _socket
import os
import signal
import struct
from contextlib import suppress

from elsewhen.adapters.servers.daemons import ServerError
from elsewhen.adapters.servers.postgres import wire
from elsewhen.adapters.servers.postgres.wire import Message

CHUNK = 1 << 18

# As in gate.c.
_TURN, _REPORT = struct.Struct("qQ"), struct.Struct("qii")
_READS, _WRITES, _HAS_SIGNALLED = 1, 2, 4
_NEVER = 2**63 - 1


class Refused(ServerError):
    """The server has answered one of our own statements with an error."""


class Backend:
    def __init__(self, link: _socket.socket, opening: Message) -> None:
        self.opening = opening
        self.greeting: list[Message] = []
        self.pid = 0
        self.is_reading = False
        """Whether it waits for its client, and not for a lock or a time."""
        self.wake_us: int | None = None
        """When, by the wall clock, it wants another turn."""
        self.has_signalled = False
        """Whether it may have woken another."""
        self.has_ended = False
        self.sockets = [link]
        self._link = link
        self._reader = wire.Reader()
        self._unsent = memoryview(b"")
        link.setblocking(False)

    def run(self, now_us: int, messages: list[Message], seed: int = 0) -> list[Message]:
        """Send these, let it run until it waits again, and return what it has said. `seed` is for its random bytes."""
        raise NotImplementedError

    def ask(self, now_us: int, sql: str, *more: Message) -> list[Message]:
        """Run a statement of our own, which neither waits nor fails."""
        replies = self.run(now_us, [wire.query(sql), *more])
        for reply in replies:
            if reply.kind == b"E" and not self.has_ended:
                raise Refused(reply.fields()[b"M"].decode(errors="replace"))
        if self.has_ended:
            raise ServerError("it closed the connection")
        if not self.is_reading:
            raise Refused("a statement had to wait")
        return replies

    def seed(self, now_us: int, seed: int) -> None:
        """Fix what `random()` and `gen_random_uuid()` will give."""
        self.run(now_us, [wire.query(f"set seed = {seed / 2**64:.15f}")], seed)

    def rows(self, sql: str) -> list[list[str]]:
        return [reply.columns() for reply in self.ask(0, sql) if reply.kind == b"D"]

    def signal(self, number: int = signal.SIGINT) -> None:
        """It acts on this at its next turn. SIGINT cancels a statement, and SIGTERM ends the session."""
        if self.pid and not self.has_ended:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def drop(self) -> None:
        """Let go of it, once it has ended or the server has."""
        self.has_ended = True
        for each in self.sockets:
            each.close()

    def _queue(self, messages: list[Message]) -> None:
        if messages:
            self._unsent = memoryview(bytes(self._unsent) + wire.joined(messages))

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[self._link.send(self._unsent) :] if self._unsent else self._unsent
        except BlockingIOError:
            pass
        except ConnectionError:  # its last words are still to be read
            self._unsent = memoryview(b"")

    def _receive(self) -> list[Message]:
        replies: list[Message] = []
        try:
            while data := self._link.recv(CHUNK):
                replies += self._reader.feed(data)
        except BlockingIOError:
            return replies
        except ConnectionError:
            pass
        self.has_signalled = True
        self.drop()  # only now are its locks free
        return replies


class GatedBackend(Backend):
    """It has gate.c inside it, and so says when it waits."""

    def __init__(self, link: _socket.socket, opening: Message, gate: _socket.socket) -> None:
        super().__init__(link, opening)
        self._gate = gate
        self.sockets.append(gate)
        self._hear()

    def run(self, now_us: int, messages: list[Message], seed: int = 0) -> list[Message]:
        self._queue(messages)
        replies: list[Message] = []
        while not self.has_ended:
            self._send()
            with suppress(ConnectionError):
                self._gate.send(_TURN.pack(now_us, seed))
            flags, seed = self._hear(), 0
            replies += self._receive()
            if not (flags & _WRITES or (self._unsent and self.is_reading)):
                break
        return replies

    def _hear(self) -> int:
        with suppress(ConnectionError):
            if report := self._gate.recv(_REPORT.size):
                wake_us, flags, self.pid = _REPORT.unpack(report)
                self.wake_us = None if wake_us == _NEVER else wake_us
                self.is_reading = bool(flags & _READS)
                self.has_signalled |= bool(flags & _HAS_SIGNALLED)
                return int(flags)
        self._link.settimeout(self._gate.gettimeout())  # it is on its way out, so read to the end
        return 0
