"""Running a batch of plans on an executor, in order, whatever happens to its workers."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any, TypeVar

from elsewhen.search.deletion import delete_down
from elsewhen.search.plans import Plan, Result
from elsewhen.search.shipping import Ground, Parcel, first_draws, pack, probe_all, try_list
from elsewhen.search.storms import Terrain
from elsewhen.world.setup import Setup
from elsewhen_stores.faults.draws import Draws

Value = TypeVar("Value")

_CHUNKS_PER_WORKER = 8
_CHUNKS_ON_A_CLUSTER = 32
_LEAST_CHUNK = 4
_TRIES = 3


class WorkerKilled(Exception):
    """These draws kill whichever worker runs them."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws


class _Died(Exception):
    pass


class Workers:
    def __init__(self, setup: Setup, count: int, executor: Executor | None) -> None:
        self._setup = pack(setup)
        self._ground: Parcel | None = None
        self._max_faults = 0
        self._batch = 0
        self._count = count
        self._chunks = count * _CHUNKS_PER_WORKER if executor is None else _CHUNKS_ON_A_CLUSTER
        self._given = executor
        self._pool: ProcessPoolExecutor | None = None

    def check_calm(self) -> None:
        """Run the calm world out there first, in case it would kill this process."""
        scouts = [
            self._submit(try_list, self._setup, self._ground, ()) for _ in range(self._count)
        ]  # this also starts them all
        try:
            for scout in scouts:
                self._wait(scout)
        except _Died:
            if self._kills(try_list, self._setup, self._ground, ()):
                raise WorkerKilled(()) from None

    def prepare(self, terrain: Terrain, max_faults: int) -> None:
        self._ground, self._max_faults = pack(Ground(terrain, max_faults)), max_faults

    def probe(self, plans: Sequence[Plan]) -> Iterator[Result]:
        self._batch += 1
        size = max(-(-len(plans) // self._chunks), min(_LEAST_CHUNK, len(plans) // self._count), 1)
        chunks = [plans[start : start + size] for start in range(0, len(plans), size)]
        futures = [self._submit(probe_all, self._setup, self._ground, self._batch, chunk) for chunk in chunks]
        try:
            for at, chunk in enumerate(chunks):
                try:
                    yield from self._wait(futures[at])
                except _Died:
                    yield from self._one_by_one(chunk)
                    for later in range(at + 1, len(chunks)):
                        if _was_lost(futures[later]):
                            futures[later] = self._submit(
                                probe_all, self._setup, self._ground, self._batch, chunks[later]
                            )
        finally:
            for future in futures:
                future.cancel()

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            # Shutting down would wait for worlds whose results nobody wants. Python 3.14 has a public way to do this.
            for process in list(pool._processes.values()):
                process.terminate()
            pool.shutdown(cancel_futures=True)

    def _one_by_one(self, plans: Sequence[Plan]) -> Iterator[Result]:
        for plan in plans:
            try:
                yield from self._insist(probe_all, self._setup, self._ground, self._batch, [plan])
            except _Died:
                raise WorkerKilled(self._fatal_draws(plan)) from None

    def _fatal_draws(self, plan: Plan) -> Draws:
        """Learn a dead world's draws by stopping it ever later, then delete those that it does not need."""
        draws = plan.listed
        try:
            while plan.rest is not None and len(draws) < self._max_faults:
                longer = self._wait(self._submit(first_draws, self._setup, self._ground, plan, len(draws) + 1))
                if len(longer) <= len(draws):
                    break
                draws = longer
        except _Died:
            pass
        return delete_down(
            draws, lambda some: some if self._kills(try_list, self._setup, self._ground, some, tries=1) else None
        )

    def _kills(self, function: Callable[..., object], *args: Any, tries: int = _TRIES) -> bool:
        try:
            self._insist(function, *args, tries=tries)
        except _Died:
            return True
        return False

    def _insist(self, function: Callable[..., Value], *args: Any, tries: int = _TRIES) -> Value:
        for _ in range(tries - 1):
            try:
                return self._wait(self._submit(function, *args))
            except _Died:
                continue
        return self._wait(self._submit(function, *args))

    def _submit(self, function: Callable[..., Value], *args: Any) -> Future[Value]:
        try:
            return self._given.submit(function, *args) if self._given else self._submit_to_own(function, *args)
        except BrokenExecutor:
            self._given = None  # a broken pool stays broken, so carry on in one of our own
            self.close()
            return self._submit_to_own(function, *args)

    def _submit_to_own(self, function: Callable[..., Value], *args: Any) -> Future[Value]:
        if self._pool is None:
            spawn = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._count, spawn, _start_worker)
        # A spawned process runs the main script again unless there seems to be none. The subject is pickled anyway.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            return self._pool.submit(function, *args)
        finally:
            sys.modules["__main__"] = main

    def _wait(self, future: Future[Value]) -> Value:
        try:
            return future.result()
        except Exception as error:
            if _is_death(error):
                raise _Died from None
            raise


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end when it does. The resource tracker ends once both have."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        import fcntl

        # The kernel sends the signal when the parent's end of this pipe closes, so it needs no Python to be running.
        # PR_SET_PDEATHSIG would not do: it fires when the thread that started the worker ends.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, fcntl.fcntl(parent.sentinel, fcntl.F_GETFL) | os.O_ASYNC)
        if not parent.is_alive():
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), name="elsewhen-parent", daemon=True).start()


def _exit_after(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _is_death(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"  # the second is Dask's


def _was_lost(future: Future[Any]) -> bool:
    return future.done() and (future.cancelled() or _is_death(future.exception()))
