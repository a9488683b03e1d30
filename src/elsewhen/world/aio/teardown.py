"""How tasks and async generators end: silently at a crash, and for real once the verdicts are in."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import gc
import inspect
import sys
import warnings
import weakref
from collections.abc import AsyncGenerator
from types import CoroutineType
from typing import Any

from elsewhen.world.aio.breakdowns import guarded
from elsewhen.world.aio.dispatch import Dispatcher
from elsewhen.world.aio.strands import LoopStrand, TaskSet
from elsewhen.world.aio.work import AsyncWork
from elsewhen.world.compat.anyio_internals import forget_tasks
from elsewhen.world.compat.asyncio_internals import awaited_by, silence, waiters_of
from elsewhen.world.compat.cpython import keep_for_good
from elsewhen.world.core.collector import collector
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.sites import await_chain
from elsewhen_stores.faults.host import Crashed

_MOST_THROWS = 100

# Each of these waits on a future of its own, and tidies up after itself when it is cancelled.
_QUEUEING = {
    method.__code__
    for method in (asyncio.Queue.get, asyncio.Queue.put, asyncio.Lock.acquire, asyncio.Semaphore.acquire)
}


def bury(work: AsyncWork) -> None:
    """Take a dead life's tasks out of the queues and locks that they wait on, and run none of their own code."""
    for failed in work.failed if work.busy else ():  # one of its tasks might yet have retrieved these
        silence(failed)
    for task in work.tasks:
        waiter, chain = awaited_by(task), await_chain(task.get_coro())
        if waiter is None or not chain:
            continue
        innermost, frame = chain[-1]
        if frame.f_code in _QUEUEING:
            waiter.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                innermost.throw(asyncio.CancelledError())
        elif frame.f_code is asyncio.Condition.wait.__code__ and not waiter.cancel():
            unserved = [other for other in waiters_of(frame.f_locals["self"]) if not other.done()]
            if unserved:
                unserved[0].set_result(False)
        elif frame.f_code is asyncio.Event.wait.__code__ or (
            frame.f_code.co_name == "acquire" and frame.f_globals["__name__"].startswith("anyio.")
        ):
            waiter.cancel()


def unwind(dispatcher: Dispatcher, generators: Generators) -> None:
    """Run what is left of every task now, so that the garbage collector finds nothing to run or to report."""
    kernel = dispatcher.kernel
    for work in dispatcher.works.values():
        for failed in work.failed:
            silence(failed)
    if not (dispatcher.tasks or generators.dropped):
        return
    loops = {strand.home.loop for strand in dispatcher.tasks.values()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
        for _ in range(_MOST_THROWS):  # a `finally` block may start new tasks
            strands = [work.tasks.pop(task) for work in dispatcher.works.values() for task in list(work.tasks)]
            for strand in strands:
                silence(strand.task)
                _close_unstarted(strand.task.get_coro())
                _throw_out(kernel, strand, strand.task.get_coro())
            dropped, generators.dropped = generators.dropped, []
            for home, generator in dropped:
                _throw_out(kernel, LoopStrand(home), _closing(generator), start=True)
            if not (strands or dropped):
                break
        dispatcher.tasks.clear()
        kernel.scheduler.queue.clear()
    forget_tasks(lambda task: task.get_loop() in loops)


def _close_unstarted(coroutine: Any) -> None:
    """A task that never began may wrap a coroutine, as anyio's do, which would be reported as never awaited."""
    if _is_unstarted(coroutine):
        arguments = list(coroutine.cr_frame.f_locals.values())
        fields = gc.get_referents(*arguments)
        for value in (*arguments, *fields, *gc.get_referents(*(field for field in fields if type(field) is dict))):
            if _is_unstarted(value):
                value.close()


def _is_unstarted(value: object) -> bool:
    return type(value) is CoroutineType and inspect.getcoroutinestate(value) == inspect.CORO_CREATED


def _throw_out(kernel: Kernel, strand: LoopStrand, coroutine: Any, *, start: bool = False) -> None:
    def throw() -> None:
        strand.entered = strand.task
        kernel.strands.enter(strand)
        try:
            if start:
                coroutine.send(None)
            for _ in range(_MOST_THROWS):
                coroutine.throw(Crashed("the world has ended"))
        except KeyboardInterrupt as interrupt:
            kernel.scheduler.escape(interrupt)
        except BaseException:
            return  # however it ends, the verdicts are in

    if not getattr(coroutine, "cr_running", False):
        kernel.scheduler.unwind(functools.partial(strand.context.run, throw) if strand.context else throw)
        kernel.strands.leave()
    if getattr(coroutine, "cr_frame", None) is not None:
        keep_for_good(coroutine)  # it will not end, and collecting it would only wake it again


async def _closing(generator: AsyncGenerator[Any, Any]) -> None:
    await generator.aclose()


class Generators:
    """Closes an abandoned async generator in its own life, as asyncio does, unless that life is dead."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self.kernel = dispatcher.kernel
        self._started: dict[int, tuple[TaskSet, weakref.ref[AsyncGenerator[Any, Any]]]] = {}
        self.dropped: list[tuple[TaskSet, AsyncGenerator[Any, Any]]] = []
        """Those that are left for the end of the world to close."""
        self._outer_hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(self._start, self._finalise)

    def restore(self) -> None:
        sys.set_asyncgen_hooks(*self._outer_hooks)

    def open_in(self, home: TaskSet) -> list[AsyncGenerator[Any, Any]]:
        started: list[Any] = [reference() for each, reference in self._started.values() if each is home]
        return [each for each in started if each is not None and each.ag_frame is not None and not each.ag_running]

    def _start(self, generator: AsyncGenerator[Any, Any]) -> None:
        self._started[id(generator)] = self._dispatcher.home(), weakref.ref(generator)

    @guarded
    def _finalise(self, generator: AsyncGenerator[Any, Any]) -> None:
        home, _ = self._started.pop(id(generator))
        if collector.running or self.kernel.scheduler.closed or (home.life is not None and not home.life.alive):
            self.dropped.append((home, generator))
        else:
            self._dispatcher.create_task(home, _closing(generator))
