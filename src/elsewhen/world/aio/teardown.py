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

from elsewhen.world.aio.anyio_patches import ANYIO_BACKEND
from elsewhen.world.aio.breakdowns import guarded
from elsewhen.world.aio.dispatch import Dispatcher
from elsewhen.world.aio.strands import Strand, TaskSet
from elsewhen.world.compat.cpython import keep_for_good
from elsewhen.world.core.current import collector
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.sites import await_chain
from elsewhen_stores.faults.host import Crashed

_MOST_THROWS = 100

# Each of these waits on a future of its own, and tidies up after itself when it is cancelled.
_QUEUEING = {
    method.__code__
    for method in (asyncio.Queue.get, asyncio.Queue.put, asyncio.Lock.acquire, asyncio.Semaphore.acquire)
}


def bury(crew: TaskSet) -> None:
    """Take a dead life's tasks out of the queues and locks that they wait on, and run none of their own code."""
    if crew.busy:  # one of them might yet have retrieved these
        for failed in crew.failed:
            failed._log_traceback = False
    for task in crew.tasks:
        waiter, chain = task._fut_waiter, await_chain(task.get_coro())
        if waiter is None or not chain:
            continue
        innermost, frame = chain[-1]
        if frame.f_code in _QUEUEING:
            waiter.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                innermost.throw(asyncio.CancelledError())
        elif frame.f_code is asyncio.Condition.wait.__code__ and not waiter.cancel():
            unserved = [other for other in frame.f_locals["self"]._waiters if not other.done()]
            if unserved:
                unserved[0].set_result(False)
        elif frame.f_code is asyncio.Event.wait.__code__ or (
            frame.f_code.co_name == "acquire" and frame.f_globals["__name__"].startswith("anyio.")
        ):
            waiter.cancel()


def unwind(dispatcher: Dispatcher) -> None:
    """Run what is left of every task now, so that the garbage collector finds nothing to run or to report."""
    crews = list(dispatcher.crews.values())
    for crew in crews:
        for failed in crew.failed:
            failed._log_traceback = False
    if not any(crew.tasks or crew.generators for crew in crews):
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)
        for _ in range(_MOST_THROWS):  # a `finally` block may start new tasks
            strands = [crew.tasks.pop(task) for crew in dispatcher.crews.values() for task in list(crew.tasks)]
            for strand in strands:
                strand.task._log_destroy_pending = False
                _close_unstarted(strand.task.get_coro())
                _throw_out(dispatcher, strand, strand.task.get_coro())
            generators = [(crew, crew.generators.pop()) for crew in crews for _ in list(crew.generators)]
            for crew, generator in generators:
                _throw_out(dispatcher, Strand(crew, None, None), _closing(generator), start=True)
            if not (strands or generators):
                break
        dispatcher.strands.clear()
        dispatcher.scheduler.queue.clear()
    # anyio forgets a task in a callback that will now never run, and until then keeps its whole world alive.
    states = getattr(sys.modules.get(ANYIO_BACKEND), "_task_states", None)
    if states:
        for task in [task for task in list(states) if task.get_loop() is dispatcher.loop]:
            del states[task]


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


def _throw_out(dispatcher: Dispatcher, strand: Strand, coroutine: Any, *, start: bool = False) -> None:
    def throw() -> None:
        strand.entered = strand.task
        dispatcher.step_in(strand)
        try:
            if start:
                coroutine.send(None)
            for _ in range(_MOST_THROWS):
                coroutine.throw(Crashed("the world has ended"))
        except KeyboardInterrupt as interrupt:
            dispatcher.scheduler.escape(interrupt)
        except BaseException:
            return  # however it ends, the verdicts are in

    if not getattr(coroutine, "cr_running", False):
        dispatcher.kernel.current = strand.crew.life
        dispatcher.scheduler.unwind(functools.partial(strand.context.run, throw) if strand.context else throw)
        dispatcher.step_out()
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
        self._outer_hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(self._start, self._finalise)

    def restore(self) -> None:
        sys.set_asyncgen_hooks(*self._outer_hooks)

    async def close(self, life: Incarnation | None) -> None:
        for crew, reference in list(self._started.values()):
            generator: Any = reference()
            if crew.life is life and generator is not None and not generator.ag_running:
                await generator.aclose()

    def _start(self, generator: AsyncGenerator[Any, Any]) -> None:
        crew = self._dispatcher.crew_of(self._dispatcher.kernel.current)
        self._started[id(generator)] = crew, weakref.ref(generator)

    @guarded
    def _finalise(self, generator: AsyncGenerator[Any, Any]) -> None:
        kernel, (crew, _) = self._dispatcher.kernel, self._started.pop(id(generator))
        if collector.running or kernel.scheduler.closed or (crew.life is not None and not crew.life.alive):
            crew.generators.append(generator)
            return
        life, kernel.current = kernel.current, crew.life
        kernel.event_loop().create_task(_closing(generator), eager_start=False)
        kernel.current = life
