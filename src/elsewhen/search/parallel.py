"""Running a batch of plans on an executor, in order, whatever happens to its workers."""

from __future__ import annotations

import functools
import io
import marshal
import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from importlib.machinery import PathFinder
from itertools import pairwise
from multiprocessing.process import BaseProcess
from types import CodeType, ModuleType
from typing import Any, NamedTuple, TypeAlias, TypeVar

import cloudpickle

from elsewhen.search.forking import Inherited, forking, leave_parent
from elsewhen.search.learning.novelty import Tally
from elsewhen.search.learning.situations import Situations
from elsewhen.search.likeness import Likeness, States, Teller, WithFilters
from elsewhen.search.plans import Baseline, Plan, Result
from elsewhen.search.runner import PlanRunner
from elsewhen.search.shrinking.shrinker import delete_down
from elsewhen.world.core.sites import is_users
from elsewhen.world.run import discard
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import Setup
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import Draws, FaultDraw
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import KINDS

Value = TypeVar("Value")
Answer: TypeAlias = tuple[Value, Sequence[States]]

_CHUNK_SECONDS = 0.004, 0.25
"""Less work is not worth sending. More would keep the search waiting to hear of a failure, or to end in time."""
_CHUNKS_ON_A_CLUSTER = 32
_LEAST_CHUNK = 4
_TRIES = 3
_IMPORTED = os.urandom(16)


class WorkerKilled(Exception):
    """These draws kill whichever worker runs them."""

    def __init__(self, draws: Draws) -> None:
        self.draws = draws


class _Died(Exception):
    pass


class Workers:
    def __init__(self, setup: Setup, count: int, executor: Executor | None, *, forks: bool = False) -> None:
        """Without `forks`, each worker is a new interpreter, which gets the subject pickled. Call it in no session."""
        self._setup = pack(Inherited(setup) if forks else WithFilters(setup) if executor is None else setup)
        self._forks = forks
        self._likeness = None if forks else Likeness(executor)
        self._told: list[Sequence[States]] = []
        """What workers have said of themselves, until this process has run the calm world too."""
        self._state: Parcel | None = None
        self._max_faults = 0
        self._sent = 0
        self._count = count
        self._world_seconds = 1.0
        self._tally, self._news = Tally(), Tally()
        """How common each feature is, and the part of that which this batch has changed."""
        self._given = executor
        self._pool: ProcessPoolExecutor | None = None

    def check_calm(self) -> None:
        """Run the calm world out there first, in case it would kill this process."""
        futures = [self._submit(try_calm if self._forks else greet) for _ in range(self._count)]  # it starts them all
        try:
            for future in futures:
                self._wait(future)
        except _Died:
            if self._kills(()):
                raise WorkerKilled(()) from None

    def prepare(self, baseline: Baseline, max_faults: int) -> None:
        self._state, self._max_faults = pack(WorkerState(baseline, max_faults)), max_faults
        self._check_likeness()

    def run(self, plans: Sequence[Plan]) -> Iterator[Result]:
        began, news, self._news = time.perf_counter(), pickle.dumps(self._news), Tally()
        chunks = [Chunk(self._sent + start, plans[start:end], news) for start, end in pairwise(self._cuts(len(plans)))]
        self._sent += len(plans)
        futures = [self._submit(run_plans, chunk) for chunk in chunks]
        try:
            for at, chunk in enumerate(chunks):
                try:
                    yield from map(self._count_features, self._wait(futures[at]))
                except _Died:
                    yield from self._one_by_one(chunk)
                    for later in range(at + 1, len(chunks)):
                        if _was_lost(futures[later]):
                            futures[later] = self._submit(run_plans, chunks[later])
            self._world_seconds = (time.perf_counter() - began) * self._count / len(plans)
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

    def _cuts(self, plans: int) -> Iterator[int]:
        """Our own workers get ever smaller chunks, so that they end a batch together. No result depends on it."""
        least, most = (math.ceil(seconds / max(self._world_seconds, 1e-6)) for seconds in _CHUNK_SECONDS)
        least, start = min(least, math.ceil(plans / self._count)), 0
        while start < plans:
            yield start
            if self._given is None:
                start += max(min(math.ceil((plans - start) / (2 * self._count)), most), least)
            else:
                start += max(math.ceil(plans / _CHUNKS_ON_A_CLUSTER), min(_LEAST_CHUNK, plans // self._count))
        yield plans

    def _count_features(self, result: Result) -> Result:
        """A worker would otherwise take for rare, and so run twice, what only the others have met."""
        if result.reached is not None:
            for feature, place in result.reached.features.items():
                if self._tally.count(feature, bisect_left(result.reached.struck, place)):
                    self._news.seen[feature] = self._tally.seen[feature]
        return result

    def _one_by_one(self, chunk: Chunk) -> Iterator[Result]:
        for start, plan in enumerate(chunk.plans, chunk.start):
            try:
                yield from self._retrying(run_plans, Chunk(start, [plan], chunk.news))
            except _Died:
                raise WorkerKilled(self._fatal_draws(plan)) from None

    def _fatal_draws(self, plan: Plan) -> Draws:
        """Learn a dead world's draws by stopping it ever later, then delete those that it does not need."""
        draws = plan.listed
        with suppress(_Died):
            while plan.rest is not None and len(draws) < self._max_faults:
                longer = self._wait(self._submit(first_draws, plan, len(draws) + 1))
                if len(longer) <= len(draws):
                    break
                draws = longer
        return delete_down(draws, lambda some: some if self._kills(some, tries=1) else None)

    def _kills(self, draws: Draws, tries: int = _TRIES) -> bool:
        try:
            self._retrying(try_list, draws, tries=tries)
        except _Died:
            return True
        return False

    def _retrying(self, function: Callable[..., Value], *args: Any, tries: int = _TRIES) -> Value:
        for _ in range(tries - 1):
            with suppress(_Died):
                return self._wait(self._submit(function, *args))
        return self._wait(self._submit(function, *args))

    def _submit(self, function: Callable[..., Value], *args: Any) -> Future[Answer[Value]]:
        """Call one of the functions that run in a worker. Each takes the setup and the state first."""
        args = self._setup, self._state, *args
        answer: Callable[..., Answer[Value]]
        answer = _answer_as_a_copy if self._forks else functools.partial(_answer, is_ours=True)
        try:
            if self._given:
                return self._given.submit(functools.partial(_answer, function), *args)
            return self._submit_to_own(answer, function, *args)
        except BrokenExecutor:
            self._given = None  # a broken pool stays broken, so carry on in one of our own
            self.close()
            return self._submit_to_own(answer, function, *args)

    def _submit_to_own(self, function: Callable[..., Value], *args: Any) -> Future[Value]:
        if self._pool is None:
            context = multiprocessing.get_context("fork" if self._forks else "spawn")
            self._pool = ProcessPoolExecutor(self._count, context, _start_copy if self._forks else _start_worker)
        if self._forks:
            with forking():
                return self._pool.submit(function, *args)
        # A spawned process runs the main script again unless there seems to be none. The subject is pickled anyway.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            return self._pool.submit(function, *args)
        finally:
            sys.modules["__main__"] = main

    def _wait(self, future: Future[Answer[Value]]) -> Value:
        try:
            value, told = future.result()
        except Exception as error:
            if _is_death(error):
                raise _Died from None
            raise
        self._told.append(told)
        if self._state is not None:
            self._check_likeness()
        return value

    def _check_likeness(self) -> None:
        while self._told:
            if (told := self._told.pop()) and self._likeness is not None:
                self._likeness.check(told)


def _start_copy() -> None:
    leave_parent()
    _start_worker()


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


def _answer(function: Callable[..., Value], setup: Parcel, *args: Any, is_ours: bool = False) -> Answer[Value]:
    """A worker begins each search with the calm world, as the search itself does, so that the two can be compared."""
    if setup.sender == (os.getpid(), _IMPORTED):
        return function(setup, *args), ()
    told, teller = [], _teller(setup)
    if not teller.has_told:
        _unpack(setup)  # the subject's modules are imported before any patch
        told.append(Teller().new_states())
        if is_ours:  # it does nothing else, so its patches stay
            _lasting_session()
        try_list(setup, None, ())
        told.append(teller.new_states())
    return function(setup, *args), [*told, teller.new_states()]


def _answer_as_a_copy(function: Callable[..., Value], *args: Any) -> Answer[Value]:
    _lasting_session()
    return function(*args), ()


@functools.lru_cache(maxsize=4)
def _teller(setup: Parcel) -> Teller:
    return Teller()


@functools.cache
def _lasting_session() -> ExitStack:
    stack = ExitStack()
    stack.enter_context(session())
    return stack


def _exit_after(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _is_death(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"  # the second is Dask's


def _was_lost(future: Future[Any]) -> bool:
    return future.done() and (future.cancelled() or _is_death(future.exception()))


class Parcel(NamedTuple):
    """A pickled value, with the import path that unpickling it needs."""

    path: tuple[str, ...]
    pickled: bytes
    sender: tuple[int, bytes]
    """Which process packed it."""
    mark: bytes
    """Workers keep what they have unpacked, and two searches must not share that."""


class Chunk(NamedTuple):
    start: int
    """How many plans of the search come before these."""
    plans: Sequence[Plan]
    news: bytes
    """A pickled `Tally` of what the last batch has changed. A worker that misses one only reports more."""


class WorkerState:
    """What each worker keeps for the length of one search."""

    def __init__(self, baseline: Baseline, max_faults: int) -> None:
        self._baseline = baseline
        self._max_faults = max_faults
        self._kinds = [KINDS[kind] for kind in baseline.rates]
        self._idle: dict[PlanRunner, Chunk] = {}
        """Each with the last chunk that it ran."""

    def declare_kinds(self) -> None:
        """A worker may never import the file that declared a kind, such as the main script."""
        for kind in self._kinds:
            KINDS.setdefault(kind.name, kind)

    def new_runner(self, setup: Setup) -> PlanRunner:
        self.declare_kinds()
        return PlanRunner(setup, self._baseline, self._max_faults)

    def run(self, setup: Setup, chunk: Chunk) -> list[Result]:
        """A runner leaves out what it has reported, so it may go on only to plans that the search reads later."""
        for runner in reversed(list(self._idle)):
            if (last := self._idle.pop(runner, None)) is not None:  # or another thread has it
                if last.start + len(last.plans) <= chunk.start:
                    break
                self._idle[runner] = last
        else:
            runner, last = self.new_runner(setup), None
        if last is None or last.news != chunk.news:
            runner.take_over(pickle.loads(chunk.news))
        results = [runner.run(plan) for plan in chunk.plans]
        self._idle[runner] = chunk
        return results


def pack(value: object) -> Parcel:
    """Pickle closures too, and by value whatever lives in a module that a worker could not import."""
    registered = cloudpickle.list_registry_pickle_by_value()
    unimportable = [
        module
        for name, module in list(sys.modules.items())
        if name not in registered and _is_unimportable(name, module)
    ]
    for module in unimportable:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
        return Parcel(tuple(sys.path), buffer.getvalue(), (os.getpid(), _IMPORTED), os.urandom(16))
    except Exception as error:
        raise InputError(
            f"the subject cannot be sent to a worker ({error}); build that inside it, or use one worker"
        ) from error
    finally:
        for module in unimportable:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: object) -> Any:
        # cloudpickle drops a code object's file name, which is part of a failure's identity.
        return (marshal.loads, (marshal.dumps(obj),)) if isinstance(obj, CodeType) else super().reducer_override(obj)


def _is_unimportable(name: str, module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    if (
        not isinstance(file, str)
        or vars(module).get("__name__") != name
        or not file.endswith(".py")
        or not is_users(file)
    ):
        return False
    spec = None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()) if spec else None)
        if spec is None:
            return True
    return spec is None or spec.origin != file


@functools.lru_cache(maxsize=4)
def _unpack(parcel: Parcel) -> Any:
    sys.path.extend(entry for entry in parcel.path if entry not in sys.path)
    try:
        return pickle.loads(parcel.pickled)
    except Exception as error:
        raise InputError(f"a worker could not load the subject: {type(error).__name__}: {error}") from None


# These run in a worker.


def try_calm(setup: Parcel, state: Parcel | None) -> None:
    try_list(setup, state, ())


def greet(setup: Parcel, state: Parcel | None) -> None:
    """Do only what `_answer` does before a worker's first job."""


def try_list(setup: Parcel, state: Parcel | None, draws: Draws) -> None:
    if state is not None:
        _unpack(state).declare_kinds()
    with session():
        discard(run_world(_unpack(setup), Faults(draws)))


def run_plans(setup: Parcel, state: Parcel, chunk: Chunk) -> list[Result]:
    worker: WorkerState = _unpack(state)
    unpacked = _unpack(setup)
    with session():
        return worker.run(unpacked, chunk)


def first_draws(setup: Parcel, state: Parcel, plan: Plan, count: int) -> Draws:
    """Return a plan's first draws, stopping its world before the last of them takes effect."""
    unpacked: Setup = _unpack(setup)
    faults = _unpack(state).new_runner(unpacked).faults_for(plan, Situations())
    faults.draws = _Tripwire(count)
    with suppress(_Tripped), session():
        discard(run_world(unpacked, faults))
    return tuple(faults.draws)


class _Tripped(KeyboardInterrupt):
    """It is a `KeyboardInterrupt` because no world catches one."""


class _Tripwire(list[FaultDraw]):
    def __init__(self, count: int) -> None:
        self._count = count

    def extend(self, draws: Any) -> None:
        super().extend(draws)
        if len(self) >= self._count:
            raise _Tripped
