"""Executors. Each life has threads of its own in each, so that a module's pool works in every world."""

from __future__ import annotations

import functools
import itertools
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.thread import BrokenThreadPool
from contextvars import Context
from typing import Any

from elsewhen.world.compat import executor_internals as internals
from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.core.errors import is_signal
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.processes import IN_EFFECT, LIFE, Incarnation
from elsewhen.world.core.scheduler import READY
from elsewhen.world.core.strands import Thread
from elsewhen.world.core.waits import Meaning, WaitQueue
from elsewhen.world.threads.futures import PoolFuture
from elsewhen.world.threads.identities import Identities, Identity
from elsewhen.world.threads.points import SyncPoints
from elsewhen.world.threads.starting import Threads, threads_life
from elsewhen.world.uncontrolled.threads import executor_patches


class Work(ABC):
    """One call for a pool, and the future that its outcome goes to."""

    strand: Thread
    call: Callable[[], Any]
    future: Any
    is_outside = False
    """Whether an effect has started it."""

    @abstractmethod
    def begin(self) -> bool:
        """Pass the point at its start, and return False if it has been cancelled."""

    @abstractmethod
    def settle(self, result: object, error: BaseException | None) -> None: ...

    @abstractmethod
    def end(self) -> None:
        """Stop keeping its life going."""


class Pool:
    """One life's use of an executor. Its limit is kept, since code relies on a pool of one to do things in turn."""

    def __init__(self, kernel: Kernel, life: Incarnation | None, executor: object) -> None:
        self._kernel = kernel
        self._life = life
        self._size = internals.most_workers(executor)
        self._initializer = internals.initializer_of(executor)
        self._prefix = internals.name_prefix_of(executor)
        self._is_shut_down = internals.is_shut_down(executor)
        self._is_broken = False
        self._backlog: deque[Work] = deque()
        self._idle: list[tuple[Identity, Context]] = []
        self._numbers = itertools.count()
        self.running = 0
        self.drained = WaitQueue(kernel.waits, "an executor's threads", Meaning.STUCK)

    def check_open(self) -> None:
        if self._is_broken:
            raise _broken()
        if self._is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def add(self, work: Work) -> None:
        self._backlog.append(work)
        self._admit()

    def shut_down(self, *, wait: bool = True, cancel: bool = False) -> None:
        self._is_shut_down = True
        for work in list(self._backlog) if cancel else ():
            work.future.cancel()
        while wait and self.running:
            self.drained.wait()
        self._end_idle_threads()

    def _admit(self) -> None:
        if self.running < self._size and self._backlog:
            self.running += 1
            work, scheduler = self._backlog.popleft(), self._kernel.scheduler
            scheduler.schedule(scheduler.now_ns, READY, work.strand.owner, self._run, work)

    def _run(self, work: Work) -> None:
        kernel, is_new = self._kernel, not self._idle
        worker = self._new_worker() if is_new else self._idle.pop()
        work.strand.identity, context = worker
        context.run(IN_EFFECT.set, work.is_outside)
        kernel.supervisor.call(work.strand, self._work, work, is_new, context=context)
        if kernel.scheduler.halted or (self._life is not None and not self._life.alive):
            return
        kernel.strands.end_turn(parks=False)
        self._idle.append(worker)
        self.running -= 1
        self._admit()
        if self._is_shut_down and not self.running:
            self._end_idle_threads()
        self.drained.wake()
        work.end()

    def _work(self, work: Work, is_new: bool) -> None:
        begins, cause = work.begin(), None
        if is_new and self._initializer is not None:
            try:
                self._initializer()
            except Exception as error:
                self._is_broken, cause = True, error
        if begins:
            try:
                if self._is_broken:
                    raise _broken() from cause
                result = work.call()
            except BaseException as error:
                if self._kernel.scheduler.closed or is_signal(error):
                    raise
                work.settle(None, error)
            else:
                work.settle(result, None)

    def _new_worker(self) -> tuple[Identity, Context]:
        context = Context()  # a thread sees none of its starter's variables
        context.run(LIFE.set, self._life)
        return self._kernel.state[Identities].new(self._life, f"{self._prefix}_{next(self._numbers)}"), context

    def _end_idle_threads(self) -> None:
        while self._idle:
            self._kernel.state[Identities].end(self._idle.pop()[0])


class Pools(dict[tuple[Incarnation | None, object], Pool]):
    """By life and executor."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.future_numbers = itertools.count()

    def __missing__(self, key: tuple[Incarnation | None, object]) -> Pool:
        return self.setdefault(key, Pool(self._kernel, *key))


class _Submitted(Work):
    def __init__(self, kernel: Kernel, life: Incarnation, call: functools.partial[Any], caller: Any) -> None:
        self._kernel, self._life, self._threads = kernel, life, kernel.state[Threads]
        self._point = kernel.state[SyncPoints].at_start(caller)
        self.strand, self.call = Thread(life, self._threads.name(life, innermost(call))), call
        self.future = PoolFuture(next(kernel.state[Pools].future_numbers), self._threads.errors_of(life, caller))
        self._threads.count(life, 1)

    def begin(self) -> bool:
        self._kernel.points.give_way(self._point, self.strand.name, None)
        return bool(self.future.set_running_or_notify_cancel())

    def settle(self, result: object, error: BaseException | None) -> None:
        if error is None:
            self.future.set_result(result)
        else:
            self.future.set_exception(error)

    def end(self) -> None:
        self._threads.count(self._life, -1)


def innermost(function: Any) -> object:
    """Return the user's function from within `partial(context.run, function)`."""
    while isinstance(function, functools.partial):
        runs_in_context = isinstance(getattr(function.func, "__self__", None), Context) and function.args
        function = function.args[0] if runs_in_context else function.func
    return function


def patches() -> list[Patch]:
    return [
        *executor_patches(),
        wrapped(ThreadPoolExecutor, "submit", _submitting),
        wrapped(ThreadPoolExecutor, "shutdown", _shutting_down),
    ]


def _submitting(real: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    def submit(executor: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        kernel = here.kernel
        if (life := threads_life(kernel)) is None or kernel is None:
            return real(executor, fn, *args, **kwargs)
        pool = kernel.state[Pools][life, executor]
        pool.check_open()
        pool.add(work := _Submitted(kernel, life, functools.partial(fn, *args, **kwargs), sys._getframe(1)))
        kernel.state[SyncPoints].after(sys._getframe(1))
        return work.future

    return submit


def _shutting_down(real: Callable[..., None]) -> Callable[..., None]:
    """A module's executor outlives a crash and a world, so it is shut down for one life only."""

    def shutdown(executor: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
        kernel = here.kernel
        if kernel is not None and not kernel.scheduler.closed:
            kernel.state[Pools][kernel.strands.life, executor].shut_down(wait=wait, cancel=cancel_futures)
        if kernel is None or (
            internals.has_real_threads(executor) and (kernel.strands.life is None or IN_EFFECT.get())
        ):
            real(executor, wait, cancel_futures=cancel_futures)

    return shutdown


def _broken() -> BrokenThreadPool:
    return BrokenThreadPool("A thread initializer failed, the thread pool is not usable anymore")
