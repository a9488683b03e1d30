"""One client's connection: its fault points, and the carrying of its messages to a backend and back."""

from __future__ import annotations

import errno
import re
import socket
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Protocol

import attrs

from elsewhen.adapters.net.points import enter, rejection, towards
from elsewhen.adapters.net.streams import Sending, Stream
from elsewhen.adapters.servers.daemons import ServerError
from elsewhen.adapters.servers.postgres import wire
from elsewhen.adapters.servers.postgres.answers import Answers
from elsewhen.adapters.servers.postgres.backends import Backend
from elsewhen.adapters.servers.postgres.cluster import Cluster
from elsewhen.adapters.servers.postgres.errors import Causes, is_timeout
from elsewhen.adapters.servers.postgres.hazards import Hazard
from elsewhen.adapters.servers.postgres.requests import ENDINGS, Request, Requests
from elsewhen.adapters.servers.postgres.wire import Message
from elsewhen.inner_seam import LOST_ACK, Incarnation, Seam, is_told, keep_answer
from elsewhen_spi.journal import STATEMENTS
from elsewhen_stores import FaultDraw

# What these do shows in no table's statistics, or makes a backend of before differ from a new one.
_SPOILERS = re.compile(rb"(?:ALTER|DROP) (?:SYSTEM|ROLE|DATABASE)|VACUUM|ANALYZE|PREPARE TRANSACTION|LOAD")
_SHUTDOWNS = (b"57P01", b"57P02", b"57P03")
_DEADLOCK = b"40P01"


class Host(Protocol):
    """What a session needs of its `Server`."""

    seam: Seam
    name: str
    cluster: Cluster
    causes: Causes
    hazards: set[Hazard]
    sessions: dict[int, Session]

    @property
    def now_us(self) -> int: ...
    def working(self) -> AbstractContextManager[None]: ...
    def attend(self, session: Session) -> None: ...
    def wake_all(self) -> None: ...
    def read_for_hazards(self, sql: bytes) -> None: ...
    def pid_for_clients(self, real: int) -> int: ...


@attrs.define
class _Pending:
    request: Request
    life: Incarnation | None
    fault: FaultDraw | None
    """It strikes once the server has done its work."""
    is_being_sent: bool = True
    has_failed: bool = False


class Session:
    def __init__(self, server: Host, stream: Stream, pid: int, seed: int) -> None:
        self.backend: Backend | None = None
        self.is_at_rest = False
        """Whether its backend is between requests."""
        self._server, self._seam, self._stream, self._pid, self._seed = server, server.seam, stream, pid, seed
        self._key = wire.number(pid) * 2
        self._requests = Requests()
        self._answers = Answers() if is_told(server.seam) else None
        self._reader = wire.Reader(of_client=True)
        self._held: list[Message] = []
        """The start of a request. A fault may yet strike its end."""
        self._pending: deque[_Pending] = deque()
        self._forwarded = 0
        self._status = b"I"
        self._is_synced = self._is_hung_up = self._is_mute = False
        self._active_ns = self._seam.now_ns
        self._fatal: dict[bytes, bytes] | None = None
        self._timed_out_by: FaultDraw | None = None
        self._wake_us: int | None = None
        self._cancel_timer: Callable[[], object] = bool
        stream.options[socket.SOL_SOCKET, socket.SO_KEEPALIVE] = 1  # so a client that has vanished is found out
        stream.peer.gate = self._pass_point
        stream.watchers[self._notice] = None

    def take_turn(self) -> Backend | None:
        """Hand over what has arrived, and let the backend run. Return it."""
        if self._pid not in self._server.sessions:
            return None
        messages = self._arrivals()
        if (backend := self.backend) is not None:
            if messages:
                self._active_ns, self._is_synced = self._seam.now_ns, messages[-1].kind in (b"Q", b"S", b"c")
                self._server.sessions[self._pid] = self._server.sessions.pop(self._pid)
                self.is_at_rest = False
            with self._server.working():
                replies = backend.run(self._server.now_us, messages)
            self._answer(replies)
            if backend.has_ended:
                self._check_why_it_ended()
            elif backend.is_reading:
                self._complete()
        if self._is_over():
            self._end()
        elif backend is not None:
            self._set_timer(backend.wake_us)
        return backend

    def release_backend(self) -> None:
        backend, self.backend, server = self.backend, None, self._server
        if backend is not None and not backend.has_ended:
            if self.is_at_rest and Hazard.CUSTOM_SETTING not in server.hazards:
                server.cluster.take_back(backend, server.now_us, in_transaction=self._status != b"I")
            else:
                server.cluster.end(backend, server.now_us)

    # In the client's strand

    def _pass_point(self, client: Stream, sending: Sending) -> None:
        try:
            request = self._requests.read(sending.data)
        except wire.Garbled:
            request = None
        if request is None:
            client.transmit(sending.data)
            return
        seam, name = self._seam, self._server.name
        operation = towards(request.operation, client.party, name)
        call = None if seam.process is None else enter(client.wires, operation, name, request.name, errno.ECONNRESET)
        if call is not None and (draw := rejection(call)):
            client.reset(draw)
        client.check_writable()  # which a pause may have changed too
        pending = _Pending(request, seam.process, None if call is None else call.fault)
        self._pending.append(pending)
        client.transmit(sending.data)
        pending.is_being_sent = False
        if call is not None and pending.fault and pending.fault.kind != LOST_ACK.name and not self._pending:
            call.end()

    # From the client

    def _notice(self) -> None:
        if self._stream.inbox or (self._stream.reads_are_shut and not self._is_hung_up):
            self._server.attend(self)

    def _arrivals(self) -> list[Message]:
        ready: list[Message] = []
        try:
            while not self._is_hung_up and (data := self._stream.read(len(self._stream.inbox))) is not None:
                self._is_hung_up = not data
                for message in self._reader.feed(data):
                    self._take(message, ready)
        except (OSError, wire.Garbled):
            self._is_hung_up = True
        return ready

    def _take(self, message: Message, ready: list[Message]) -> None:
        kind, server = message.kind, self._server
        if self._is_hung_up or message == wire.TERMINATE:
            self._is_hung_up = True
        elif kind == wire.OPENING:
            self._open(message)
        else:
            if kind in (b"Q", b"P") or (kind == b"B" and server.cluster.problem):  # a parameter may be 'now'
                server.read_for_hazards(wire.as_literals(message) if kind == b"B" else message.body)
            if self._answers is not None:
                self._answers.hear_client(message)
            self._held.append(message)
            if kind in ENDINGS or kind == b"d":
                ready += self._held
                self._held, self._forwarded = [], self._reader.offset

    def _open(self, opening: Message) -> None:
        server = self._server
        if opening.code in (wire.SSL_REQUEST, wire.GSS_REQUEST):
            self._stream.transmit(b"N")
        elif opening.code == wire.CANCEL_REQUEST:
            self._is_hung_up = True
            for other in list(server.sessions.values()):
                if other._key == opening.body[4:] and other.backend is not None and not other.is_at_rest:
                    other.backend.signal()
                    server.attend(other)
        else:
            server.read_for_hazards(opening.body)
            with server.working():
                backend = self.backend = server.cluster.lend(opening, server.now_us)
                backend.seed(server.now_us, self._seed)
            self._is_synced = True
            self._answer(backend.greeting)

    # To the client

    def _answer(self, replies: list[Message]) -> None:
        shown = [self._shown(reply) for reply in replies]
        self._is_mute |= any(each.fault and each.request.end <= self._forwarded for each in self._pending)
        if not self._is_mute:
            self._stream.transmit(wire.joined(shown))

    def _shown(self, reply: Message) -> Message:
        """Take note of a message, and return it with nothing that differs from run to run."""
        kind = reply.kind
        if self._answers is not None:
            self._answers.hear_server(reply)
        if kind == b"Z":
            self._status, self.is_at_rest, self._active_ns = reply.body, self._is_synced, self._seam.now_ns
            self._requests.hear(reply.body)
        elif kind == b"C" and _SPOILERS.match(reply.body):
            with self._server.working():
                self._server.cluster.spoil()
        elif kind == b"K":
            return Message(kind, self._key)
        elif kind == b"A":
            return Message(kind, wire.number(self._server.pid_for_clients(reply.code)) + reply.body[4:])
        elif kind == b"E":
            return self._shown_error(reply)
        return reply

    def _shown_error(self, reply: Message) -> Message:
        fields, life = reply.fields(), self._stream.peer.contact.life
        if self._pending:
            self._pending[0].has_failed, life = True, self._pending[0].life
        if fields.get(b"V") != b"ERROR":
            self._fatal = fields
        if is_timeout(fields):
            self._timed_out_by = self._seam.cause_since(self._active_ns)
            self._server.causes.timed_out(life, fields[b"C"].decode(), self._timed_out_by)
        if fields.get(b"C") != _DEADLOCK:
            return reply
        pid_of = self._server.pid_for_clients
        detail = re.sub(rb"(?<=rocess )\d+", lambda real: b"%d" % pid_of(int(real[0])), fields.get(b"D", b""))
        return wire.error(fields | {b"D": re.sub(rb"(?<=transaction) [\d/]+", b"", detail)})

    def _complete(self) -> None:
        seam = self._seam
        self.is_at_rest &= self._is_synced
        answer = None if self._answers is None else self._answers.take()
        if sum(each.request.end <= self._forwarded for each in self._pending) != 1:
            answer = None
        while self._pending and self._pending[0].request.end <= self._forwarded:
            done = self._pending.popleft()
            if done.life is not None and done.request.is_told and not done.has_failed and not seam.has_ended:
                told = {"database": self._server.name, "statement": done.request.name, "process": done.life.name}
                if answer is not None:
                    keep_answer(seam, answer)
                seam.note("statement", told, STATEMENTS)
            self._strike(done)

    def _strike(self, done: _Pending) -> None:
        if done.fault is None or done.life is None or self._seam.has_ended:
            return
        if done.fault.kind == LOST_ACK.name:
            self._stream.peer.reset(done.fault)
        elif not done.is_being_sent:  # otherwise the sender's own strand sees to it
            self._seam.at(self._seam.now_ns, partial(self._seam.kill, done.life, done.fault))

    # Time, and the end

    def _set_timer(self, wake_us: int | None) -> None:
        if wake_us != self._wake_us and not self._seam.has_ended:
            self._cancel_timer()
            self._wake_us, self._cancel_timer = wake_us, bool
            if wake_us is not None:
                after_ns = max(wake_us * 1000 - self._seam.date_ns, 1)
                self._seam.expect(after_ns)
                self._cancel_timer = self._seam.timer(after_ns, self._ring)

    def _ring(self) -> None:
        self._wake_us = None
        self._server.attend(self)

    def _is_over(self) -> bool:
        """A blocked backend does not notice that its client has gone, so a commit that it was sent still lands."""
        backend = self.backend
        if backend is None or backend.has_ended:
            return self._is_hung_up or backend is not None
        may_land = any(each.request.commits and each.request.end <= self._forwarded for each in self._pending)
        return self._is_hung_up and (backend.is_reading or not may_land)

    def _check_why_it_ended(self) -> None:
        fatal, may_be_ordered = self._fatal or {}, Hazard.MACHINE in self._server.hazards
        said = fatal.get(b"M", b"it closed a connection").decode(errors="replace")
        if not fatal or (fatal.get(b"C") in _SHUTDOWNS and not (may_be_ordered and "administrator" in said)):
            with self._server.working():
                raise ServerError(said)

    def _end(self) -> None:
        self._set_timer(None)
        with self._server.working():
            self.release_backend()
        del self._server.sessions[self._pid]
        self._server.wake_all()  # its locks are free
        self._is_hung_up = True
        while self._pending:
            self._strike(self._pending.popleft())
        with suppress(OSError):
            self._stream.read(len(self._stream.inbox))
        self._stream.close(self._timed_out_by if self._fatal else None)
