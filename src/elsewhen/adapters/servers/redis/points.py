"""The fault points of a client's requests, which it passes as it sends them."""

from __future__ import annotations

import errno
from collections.abc import Iterator

import attrs

from elsewhen.adapters.net.points import enter, rejection, towards
from elsewhen.adapters.net.streams import Sending, Stream
from elsewhen.adapters.servers.redis.answers import Answers
from elsewhen.adapters.servers.redis.commands import Command, CommandTable
from elsewhen.adapters.servers.redis.resp import BadRequest, Requests
from elsewhen.inner_seam import LOST_ACK, REPLY, SERVER_CALL, Access, Operation, Seam
from elsewhen_spi.journal import STATEMENTS

_WRITE = attrs.evolve(SERVER_CALL, system="redis")
_READ = attrs.evolve(_WRITE, access=Access.READ)
_REPLY = attrs.evolve(REPLY.only(["delay"]), system="redis")
# Clients differ in which of these they open a connection with, and its `connect` point stands for them all.
_GREETINGS = frozenset({"HELLO", "AUTH", "SELECT", "CLIENT SETINFO", "CLIENT SETNAME", "CLIENT MAINT_NOTIFICATIONS"})


class Gate:
    """Each command is a request, even in a pipeline, of which Redis promises nothing. A transaction is one in all."""

    def __init__(self, seam: Seam, name: str, commands: CommandTable, answers: Answers | None) -> None:
        self._seam, self._name, self._commands = seam, name, commands
        self._requests: Requests | None = Requests()
        self._queued: list[Command] | None = None
        self._has_spoken = self._has_asked = False
        self._answers, self._count = answers, 0

    def __call__(self, stream: Stream, sending: Sending) -> None:
        if not self._has_spoken:
            self._has_spoken = True
            stream.wires.blame.used(stream.contact)
        start = 0
        for end, number, event, operation in list(self._ends_of_requests(sending.data)):
            self._pass(stream, sending.data[start:end], number, event, operation)
            start = end
        stream.transmit(sending.data[start:])

    def _ends_of_requests(self, data: bytes) -> Iterator[tuple[int, int, str, Operation]]:
        if (requests := self._requests) is None:
            return
        requests.feed(data)
        try:
            while words := requests.next():
                self._count += 1
                if point := self._point_of(self._commands.read(words)):
                    yield len(data) - requests.unread, self._count, *point
        except BadRequest:  # the server will hang up
            self._requests = None

    def _point_of(self, command: Command) -> tuple[str, Operation] | None:
        name, queued = command.name, self._queued
        if name in _GREETINGS and not self._has_asked:
            return None
        self._has_asked = True
        if name == "MULTI":
            self._queued = queued or []
            return None
        if queued is None or name in ("DISCARD", "RESET"):
            self._queued = None
            return command.label, _READ if command.only_reads else _WRITE
        if name != "EXEC":
            queued.append(command)
            return None
        self._queued, writes = None, [each for each in queued if not each.only_reads]
        key = next(filter(None, (each.key for each in writes or queued)), "")
        return f"EXEC {key}".rstrip(), _WRITE if writes else _READ

    def _pass(self, stream: Stream, data: bytes, number: int, event: str, operation: Operation) -> None:
        seam, name = self._seam, self._name
        stream.check_writable()
        call = enter(stream.wires, towards(operation, stream.party, name), name, event, errno.ECONNRESET)
        if call is None or seam.process is None:
            stream.transmit(data)
            return
        if draw := rejection(call):
            stream.reset(draw)
        stream.check_writable()  # which a pause may have changed too
        if call.fault is not None and call.fault.kind == LOST_ACK.name:
            stream.reply_faults = [call.fault]
        elif call.fault is None and not stream.reply_faults:
            stream.reply_faults = seam.operation(_REPLY, name, event).draws
        if self._answers is not None:
            self._answers.expect(number)
        seam.note("statement", {"database": name, "statement": event, "process": seam.process.name}, STATEMENTS)
        stream.transmit(data)
        if call.fault is not None and call.fault.kind != LOST_ACK.name:
            call.end()
