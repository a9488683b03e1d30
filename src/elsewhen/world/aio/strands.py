"""Who a piece of async work belongs to."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any

from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import Entry


class TaskSet:
    """The async work of one life, or with no life, of the subject's body."""

    __slots__ = ("busy", "failed", "generators", "holding", "life", "ordinals", "stopped", "tasks")

    def __init__(self, life: Incarnation | None) -> None:
        self.life = life
        self.tasks: dict[Any, Strand] = {}
        """The unfinished ones, oldest first."""
        self.failed: list[asyncio.Future[Any]] = []
        self.generators: list[Any] = []
        """Async generators that were dropped and are left for the end of the world to close."""
        self.ordinals: dict[str, int] = {}
        self.busy = 0
        """Unfinished tasks, callbacks and threads."""
        self.holding = False
        self.stopped: asyncio.Future[None] | None = None

    def name(self, function: object) -> str:
        """Return the name of a new task's or thread's `resume` points."""
        name = getattr(function, "__name__", None) or type(function).__name__
        ordinal = self.ordinals[name] = self.ordinals.get(name, -1) + 1
        return f"{name}#{ordinal}"


class Strand:
    """A line of execution that can stand still by itself: a task, a thread, or a callback on the loop."""

    __slots__ = (
        "context",
        "crew",
        "entered",
        "entry",
        "held",
        "locals",
        "name",
        "on_done",
        "on_loop",
        "origin",
        "task",
    )

    def __init__(self, crew: TaskSet, name: str | None, origin: object, *, on_loop: bool = True) -> None:
        self.crew = crew
        self.name = name
        """None for a callback."""
        self.origin = origin
        """The `asyncio.run` that it descends from, which cancels it on the way out."""
        self.on_loop = on_loop
        self.task: Any = None
        self.entered: Any = None
        """The current task when it last parked: its own, or one that it was starting eagerly."""
        self.context: Context | None = None
        self.entry: Entry = []
        """The job of its latest step."""
        self.held: list[Any] | None = None
        """While it is paused between two awaits: its own timers that fell due."""
        self.on_done: Callable[[], object] | None = None
        self.locals: Callable[[bool], None] | None = None
        """Puts a thread's thread-local state in place, or takes it away."""


# Futures hash by address, so a set of them would be in another order in every run.


class Future(asyncio.Future[Any]):
    number: int

    def __hash__(self) -> int:
        return self.number


class Task(asyncio.Task[Any]):
    def __init__(self, coro: Coroutine[Any, Any, Any], number: int, name: str | None, **keywords: Any) -> None:
        self.number = number
        super().__init__(coro, name=f"Task-{number}" if name is None else name, **keywords)

    def __hash__(self) -> int:
        return self.number

    def cancel(self, msg: Any = None) -> bool:
        # asyncio takes cancelling a task that has already failed for having seen its error.
        return not self.done() and super().cancel(msg)
