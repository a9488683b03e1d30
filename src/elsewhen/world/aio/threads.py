"""Work handed to a thread: a job of the same life, on a greenlet, so that it can block in virtual time."""

from __future__ import annotations

import asyncio
import functools
from collections import deque
from collections.abc import Callable
from concurrent.futures.thread import BrokenThreadPool
from contextvars import Context
from typing import Any, NamedTuple

from elsewhen.world.aio.strands import TaskSet, ThreadStrand, resolve
from elsewhen.world.compat.asyncio_internals import initializer_of, is_shut_down, most_workers
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import IN_EFFECT, LIFE, Incarnation
from elsewhen.world.core.scheduler import READY
from elsewhen.world.core.waits import Meaning, WaitQueue
from elsewhen_stores.faults.kinds import RESUME


class _Work(NamedTuple):
    strand: ThreadStrand
    context: Context
    call: Callable[[], Any]
    future: asyncio.Future[Any]


class Pool:
    """One life's use of an executor. Its limit is kept, since code relies on a pool of one to do things in turn."""

    def __init__(self, kernel: Kernel, executor: object) -> None:
        self.kernel = kernel
        self._size = most_workers(executor)
        self._initializer = initializer_of(executor)
        self._is_shut_down = is_shut_down(executor)
        self._backlog: deque[_Work] = deque()
        self._running = self._workers = 0
        self._drained = WaitQueue(kernel.waits, "an executor's threads", Meaning.STUCK)

    @property
    def is_busy(self) -> bool:
        return self._running > 0

    def start(
        self,
        home: TaskSet,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        context: Context | None = None,
        thread_locals: Callable[[bool], None] | None = None,
    ) -> asyncio.Future[Any]:
        if self._is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if context is None:  # a thread sees none of its starter's variables
            context = Context()
            context.run(LIFE.set, home.life)
            context.run(IN_EFFECT.set, IN_EFFECT.get())
        strand = ThreadStrand(home, home.work.name(_innermost(function)), thread_locals)
        work = _Work(strand, context, functools.partial(function, *args), home.loop.create_future())
        home.work.add(1)
        self._backlog.append(work)
        self._admit()
        return work.future

    def shut_down(self, *, wait: bool = True, cancel: bool = False) -> None:
        self._is_shut_down = True
        for work in self._backlog if cancel else ():
            work.future.cancel()
        while wait and self._running:
            self._drained.wait()

    async def drain(self) -> None:
        while self._running:
            await self.kernel.aio().wait(self._drained, None)

    def _admit(self) -> None:
        if self._running < self._size and self._backlog:
            self._running += 1
            work, scheduler = self._backlog.popleft(), self.kernel.scheduler
            scheduler.schedule(scheduler.now_ns, READY, work.strand.owner, self._run, work)

    def _run(self, work: _Work) -> None:
        kernel, (strand, context, call, future) = self.kernel, work
        kernel.strands.enter(strand)
        try:
            if not future.cancelled():
                kernel.points.before(kernel.points.visit(RESUME, strand.name, None))
                context.run(self._add_worker)
                resolve(future, context.run(call))
        except BaseException as error:
            if not future.done() and not kernel.scheduler.closed:
                future.set_exception(_fit_for_a_future(error))
                strand.home.work.watch(future)
        finally:
            kernel.strands.leave()
        self._running -= 1
        self._admit()
        self._drained.wake()
        strand.home.work.add(-1)

    def _add_worker(self) -> None:
        if self._initializer is not None and self._workers < self._running:
            self._workers += 1
            try:
                self._initializer()
            except Exception as error:
                self._workers -= 1
                raise BrokenThreadPool("A thread initializer failed, the thread pool is not usable anymore") from error


class Pools(dict[tuple[Incarnation | None, object], Pool]):
    """By life and executor. A `TaskSet` stands for its own default executor."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def __missing__(self, key: tuple[Incarnation | None, object]) -> Pool:
        return self.setdefault(key, Pool(self._kernel, key[1]))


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
