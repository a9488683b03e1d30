"""Work that async code hands to a thread."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from elsewhen.world.aio.strands import TaskSet, ThreadStrand, resolve
from elsewhen.world.core.processes import IN_EFFECT
from elsewhen.world.threads.pools import Pool, Work, innermost
from elsewhen_stores.faults.kinds import RESUME


class _FromALoop(Work):
    def __init__(self, home: TaskSet, function: object, call: Callable[[], Any]) -> None:
        self._work = home.work
        self.strand, self.call = ThreadStrand(home, home.work.name(innermost(function))), call
        self.future, self.is_outside = home.loop.create_future(), IN_EFFECT.get()
        home.work.add(1)

    def begin(self) -> bool:
        if self.future.cancelled():
            return False
        points = self._work.kernel.points
        points.before(points.visit(RESUME, self.strand.name, None))
        return True

    def settle(self, result: object, error: BaseException | None) -> None:
        if error is None:
            resolve(self.future, result)
        elif not self.future.done():
            self.future.set_exception(_fit_for_a_future(error))
            self._work.watch(self.future)

    def end(self) -> None:
        self._work.add(-1)


def run_in(pool: Pool, home: TaskSet, function: object, call: Callable[[], Any]) -> asyncio.Future[Any]:
    """The thread is named after `function`."""
    pool.check_open()
    pool.add(work := _FromALoop(home, function, call))
    future: asyncio.Future[Any] = work.future
    return future


def _fit_for_a_future(error: BaseException) -> BaseException:
    if not isinstance(error, StopIteration):
        return error
    replacement = RuntimeError("a thread raised StopIteration")
    replacement.__cause__ = error
    return replacement
