"""Who a piece of async work belongs to."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context, ContextVar
from typing import Any, TypeAlias

from elsewhen.world.aio.breakdowns import guarded
from elsewhen.world.aio.work import AsyncWork
from elsewhen.world.compat.asyncio_internals import enter_task, leave_task, set_running_loop
from elsewhen.world.core.scheduler import READY, Entry, Owner
from elsewhen.world.core.strands import Strand, Thread

Job: TypeAlias = Callable[[Any], object]


class TaskSet:
    """What a real event loop holds, for one life on one loop object, or for one `asyncio.run` of that life."""

    def __init__(self, work: AsyncWork, loop: asyncio.AbstractEventLoop) -> None:
        self.work = work
        self.life = work.life
        self.loop = loop
        self.owner: Owner | None = work.life
        self.thread = work.main_thread
        self.ready: deque[tuple[Job, Any]] = deque()
        self.timers: list[tuple[int, int, Any]] = []
        """A heap by time and ticket."""
        self.left_in_round = 0
        self.stalled: list[tuple[Job, Any]] | None = None
        """While its loop is not running: the jobs that fell due."""
        self.settings: dict[str, Any] = {}
        """Its task factory, exception handler and default executor."""
        self.closed = False
        self._busy = 0

    def add(self, change: int) -> None:
        """Count work that begins or ends. On a loop that is not running, it keeps nobody alive."""
        self._busy += change
        if self.stalled is None:
            self.work.add(change)

    def start(self) -> None:
        if self.stalled is not None:
            stalled, self.stalled, scheduler = self.stalled, None, self.work.kernel.scheduler
            self.work.add(self._busy)
            for job, argument in stalled:
                scheduler.schedule(scheduler.now_ns, READY, self.owner, job, argument)

    def stop(self) -> None:
        if self.stalled is None:
            self.stalled = []
            self.work.add(-self._busy)


TASK_SET: ContextVar[TaskSet] = ContextVar("elsewhen_task_set")
"""That of the task which a context belongs to, or was copied from."""


class LoopStrand(Strand):
    """A task, or with no name, a callback."""

    __slots__ = ("context", "entered", "first_turn", "home", "kernel", "on_done", "task")

    on_loop = True

    def __init__(self, home: TaskSet, name: str | None = None) -> None:
        super().__init__(home.life, home.owner, name)
        self.home = home
        self.kernel = home.work.kernel
        self.task: Any = None
        self.entered: Any = None
        """The current task when it last parked: its own, or one that it was starting eagerly."""
        self.context: Context | None = None
        self.first_turn: Entry | None = None
        self.on_done: Callable[[], object] | None = None
        """Set if blocking code waits for the task, and so will get its error."""

    def thread(self) -> Strand:
        return self.home.thread

    def step_in(self) -> None:
        set_running_loop(self.home.loop)  # first, or Python 3.14 refuses the task
        if self.entered is not None:
            self._hand_over(enter_task)

    def step_out(self) -> None:
        self.entered = asyncio.current_task(self.home.loop)
        if self.entered is not None:
            self._hand_over(leave_task)
        set_running_loop(None)

    @guarded
    def _hand_over(self, enter_or_leave: Callable[[Any, Any], None]) -> None:
        enter_or_leave(self.home.loop, self.entered)


class ThreadStrand(Thread):
    __slots__ = ("home",)

    is_lent = True

    def __init__(self, home: TaskSet, name: str) -> None:
        super().__init__(home.life, name)
        self.home = home
        """Where it was started from."""


# Futures hash by address, so a set of them would be in another order in every run.


class Future(asyncio.Future[Any]):
    number: int

    def __hash__(self) -> int:
        return self.number


class Task(asyncio.Task[Any]):
    def __init__(self, coro: Coroutine[Any, Any, Any], home: TaskSet, number: int, name: Any, **keywords: Any) -> None:
        self.home, self.number = home, number
        super().__init__(coro, name=f"Task-{number}" if name is None else name, loop=home.loop, **keywords)

    def __hash__(self) -> int:
        return self.number

    def cancel(self, msg: Any = None) -> bool:
        # asyncio takes cancelling a task that has already failed for having seen its error.
        return not self.done() and super().cancel(msg)


def resolve(future: asyncio.Future[Any], result: object = None) -> None:
    if not future.done():
        future.set_result(result)
