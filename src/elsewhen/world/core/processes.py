"""A process, and one life of it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from elsewhen.world.core.scheduler import Owner
from elsewhen_spi.journal import VIEW_PREFIX
from elsewhen_stores.faults.draws import FaultDraw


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
    """One life of a process: what a crash takes away. It owns the jobs of its main thread."""

    __slots__ = (
        "at_exit",
        "exits",
        "keepalives",
        "killed_by",
        "main",
        "name",
        "number",
        "owners",
        "process",
        "terminated_by",
        "unfrozen_owner",
    )

    def __init__(self, process: Process, number: int) -> None:
        super().__init__()
        self.process = process
        self.name = process.name
        self.number = number
        """How many lives have had this name before."""
        self.unfrozen_owner = Owner()
        """Owns the jobs that run even while the main thread is frozen: the end of the freeze, and other threads."""
        self.owners: list[Owner] = [self, self.unfrozen_owner]
        """All that die with it."""
        self.keepalives = 1
        """Reasons to live on: the main function, each subscription, a delivery in hand, async work."""
        self.exits: list[Callable[[], object]] = []
        self.at_exit: list[partial[object]] = []
        """Unlike `exits`, these run inside the life, and not after a crash."""
        self.killed_by: FaultDraw | None = None
        self.terminated_by: FaultDraw | None = None
        """Once it has had SIGTERM, it is restarted however it ends."""
        self.main: Any = None
        """The strand of its function."""


LIFE: ContextVar[Incarnation | None] = ContextVar("elsewhen_life")
"""The life that a context was made in. It tells the event loop whose callback it has been handed."""

IN_EFFECT: ContextVar[bool] = ContextVar("elsewhen_in_effect", default=False)
"""Whether the running code is behind a `world.effect`, or in a task that such code started."""
