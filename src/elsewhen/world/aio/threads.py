"""Work handed to a thread: a job of the same life, on a greenlet, so that it can block in virtual time."""

from __future__ import annotations

import asyncio
import functools
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import Any, NamedTuple

from elsewhen.world.aio.breakdowns import guarded
from elsewhen.world.aio.dispatch import Dispatcher
from elsewhen.world.aio.strands import Strand
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import READY
from elsewhen_stores.faults.kinds import RESUME


class _Pool:
    """An executor's limit is kept, since code relies on a pool of one to do things in turn."""

    def __init__(self, size: float) -> None:
        self.free = size
        self.backlog: deque[_Work] = deque()


class _Work(NamedTuple):
    strand: Strand
    call: Callable[[], Any]
    future: asyncio.Future[Any]
    pool: _Pool


class Threads:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self.kernel = dispatcher.kernel
        self._pools: dict[tuple[Incarnation | None, object], _Pool] = {}
        self.defaults: dict[Incarnation | None, object] = {}

    def start(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        context: Context,
        executor: object = None,
        thread_locals: Callable[[bool], None] | None = None,
    ) -> asyncio.Future[Any]:
        dispatcher = self._dispatcher
        life = dispatcher.kernel.current
        crew = dispatcher.crew_of(life)
        executor = executor or self.defaults.get(life)
        pool = self._pools.get((life, executor))
        if pool is None:
            pool = self._pools[life, executor] = _Pool(getattr(executor, "_max_workers", float("inf")))
        strand = dispatcher.new_strand(crew, crew.name(_innermost(function)), on_loop=False)
        strand.locals = thread_locals
        future = dispatcher.loop.create_future()
        dispatcher.begin(crew)
        pool.backlog.append(_Work(strand, functools.partial(context.run, function, *args), future, pool))
        self._admit(pool)
        return future

    def _admit(self, pool: _Pool) -> None:
        scheduler = self._dispatcher.scheduler
        if pool.free and pool.backlog:
            pool.free -= 1
            work = pool.backlog.popleft()
            life = work.strand.crew.life
            scheduler.schedule(scheduler.now_ns, READY, life and life.waker, self._run, work)

    @guarded
    def _run(self, work: _Work) -> None:
        dispatcher, (strand, call, future, pool) = self._dispatcher, work
        kernel = dispatcher.kernel
        kernel.current = strand.crew.life
        dispatcher.step_in(strand)
        try:
            if not future.cancelled():
                kernel.before(kernel.visit(RESUME, strand.name, None))
                result = call()
                if not future.done():
                    future.set_result(result)
        except BaseException as error:
            if not future.done() and not dispatcher.scheduler.closed:
                future.set_exception(_fit_for_a_future(error))
                dispatcher.watch(strand.crew, future)
        finally:
            dispatcher.step_out()
        pool.free += 1
        self._admit(pool)
        dispatcher.end(strand.crew)


def _innermost(function: Any) -> object:
    """Return the user's function from within `partial(context.run, function)`."""
    while isinstance(function, functools.partial):
        runs_in_context = isinstance(getattr(function.func, "__self__", None), Context) and function.args
        function = function.args[0] if runs_in_context else function.func
    return function


def _fit_for_a_future(error: BaseException) -> BaseException:
    if not isinstance(error, StopIteration):
        return error
    replacement = RuntimeError("a thread raised StopIteration")
    replacement.__cause__ = error
    return replacement
