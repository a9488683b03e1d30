"""One client's connection, as the proxy keeps it."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from elsewhen.adapters.net.streams import Stream
from elsewhen.adapters.servers.redis.answers import Answers
from elsewhen.adapters.servers.redis.commands import Command
from elsewhen.adapters.servers.redis.links import Link
from elsewhen.adapters.servers.redis.orders import Rewrite
from elsewhen.adapters.servers.redis.resp import MAP, OK, PUSH, QUEUED, Frame, Requests


@attrs.define(eq=False)
class Session:
    stream: Stream
    """The server's end of the world's connection."""
    link: Link
    real_id: bytes
    number: int
    """Its id as clients see it."""
    opened_ns: int
    active_ns: int
    requests: Requests = attrs.Factory(Requests)
    outbox: list[Frame] = attrs.Factory(list)
    version: int = 2
    listens: bool = False
    """Whether the server may send it something unasked."""
    running: tuple[Command, Rewrite] | None = None
    """The command that has no reply yet. Between the proxy's turns, it is one that blocks."""
    cancel_timeout: Callable[[], None] | None = None
    queued: list[Rewrite] | None = None
    """Inside MULTI, the commands so far."""
    replies_to_drop: float = 0
    """What CLIENT REPLY has asked for. The server always answers, or we could not tell when it is done."""
    is_over: bool = False
    answers: Answers | None = None

    def take(self, frame: Frame) -> None:
        """Put a frame from the server in the outbox, in the form that the client should see."""
        if frame.mark == PUSH or self.running is None:
            self.outbox.append(frame)
            return
        (command, rewrite), self.running = self.running, None
        if self.cancel_timeout is not None:
            self.cancel_timeout()
            self.cancel_timeout = None
        reply = self._reply(command, rewrite, frame)
        if self.answers is not None:
            self.answers.hear(command.words, reply)
        if self.replies_to_drop:
            self.replies_to_drop -= 1
        else:
            self.outbox.append(reply)

    def _reply(self, command: Command, rewrite: Rewrite, frame: Frame) -> Frame:
        queued, name = self.queued, command.name
        if queued is not None and frame == QUEUED:
            queued.append(rewrite)
            return frame
        if name == "EXEC" and queued is not None:
            self.queued = None
            return frame.holding(map(_fixed, queued, frame.items))
        if not frame.is_error:
            if name == "MULTI":
                self.queued = []
            elif name == "DISCARD":
                self.queued = None
            elif name == "RESET":
                self.queued, self.version, self.replies_to_drop = None, 2, 0
            elif name == "HELLO":
                self.version = 3 if frame.mark == MAP else 2
            elif name == "QUIT":
                self.is_over = frame == OK
        return _fixed(rewrite, frame)


def _fixed(rewrite: Rewrite, frame: Frame) -> Frame:
    return frame if rewrite.fix is None or frame.is_error else rewrite.fix(frame)
