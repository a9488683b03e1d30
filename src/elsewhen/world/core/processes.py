"""A process, and one life of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from typing import TYPE_CHECKING, Any

from elsewhen.world.core.scheduler import Owner
from elsewhen_spi import Row
from elsewhen_spi.journal import VIEW_PREFIX

if TYPE_CHECKING:
    from elsewhen.world.events.subscriptions import Delivery, Feed


class Process:
    """What survives a crash."""

    __slots__ = ("args", "context", "fn", "life", "name", "received", "restart", "skew_ns", "spawner", "view_stream")

    def __init__(
        self, name: str, fn: Callable[..., object], args: tuple[Any, ...], restart: bool, spawner: Incarnation | None
    ):
        self.name = name
        self.fn = fn
        self.args = args
        self.restart = restart
        self.spawner = spawner
        self.context = copy_context()
        self.view_stream = VIEW_PREFIX + name
        self.received = 0
        self.skew_ns = 0
        self.life: Incarnation | None = None
        """The present life, or the one that is about to start."""


class Incarnation(Owner):
    """What a crash takes away."""

    __slots__ = ("busy", "exits", "feeds", "handling", "holds", "inbox", "name", "number", "process", "view", "waker")

    def __init__(self, process: Process, number: int) -> None:
        super().__init__()
        self.process = process
        self.name = process.name
        self.number = number
        """How many lives have had this name before."""
        self.waker = Owner()
        """Owns the jobs that run even while the life is frozen: the end of the freeze, and its threads."""
        self.holds = 1
        """Reasons to live on: the main function, each subscription, a delivery in hand, async work."""
        self.exits: list[Callable[[], object]] = []
        self.feeds: list[Feed] = []
        self.inbox: deque[Delivery] = deque()
        self.busy = False
        self.handling: Context | None = None
        self.view: list[tuple[Row, Row, int]] = []
        """Each delivery as sent and as received, with its receipt time."""


LIFE: ContextVar[Incarnation | None] = ContextVar("elsewhen_life")
"""The life that a context was made in. It tells the event loop whose callback it has been handed."""
