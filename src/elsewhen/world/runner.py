"""Running one world from start to verdicts."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeAlias

from elsewhen.world.cleanup import clean_up
from elsewhen.world.compat.outer_loop import outer_loop_aside
from elsewhen.world.core import notes
from elsewhen.world.core.awaiting import AsyncRuntime, is_unstarted
from elsewhen.world.core.errors import Halted, WorldFailure, as_internal, is_assertion, is_internal, is_signal
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.kernel import Kernel, Settings, here
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen.world.deadlocks import describe_deadlock, judge_waits
from elsewhen.world.events.backends import BackedJournal
from elsewhen.world.events.deferred import Coroutines
from elsewhen.world.events.effects import Effects
from elsewhen.world.events.operations import UNJUDGED, History
from elsewhen.world.events.subscriptions import Subscriptions
from elsewhen.world.garbage import collect_garbage
from elsewhen.world.interrupts import interrupts_kept, raise_pending_interrupt
from elsewhen.world.run import Run, doubt, trace_of
from elsewhen.world.seam import Seam
from elsewhen.world.sessions import patched
from elsewhen.world.setup import Setup
from elsewhen.world.threads.starting import Threads
from elsewhen.world.uncontrolled.inspection import Inspector, keep_for_the_story
from elsewhen.world.watchdog import move_into, watched
from elsewhen.world.world import World, kernel_of
from elsewhen_invariants import Outcome, Verdict, judge
from elsewhen_invariants.decisions import CONSISTENT_WITH_TRUTH, consistent_with_truth
from elsewhen_invariants.verdicts import name_of
from elsewhen_spi import Event, EventStore
from elsewhen_spi.journal import FORMAT, OBSERVATIONS
from elsewhen_stores import MemoryStore
from elsewhen_stores.faults.injector import Faults

Watch: TypeAlias = Callable[[Kernel], None]
"""Called before a world begins, and not for any rerun of it."""


@contextmanager
def session(*, patches: bool = True) -> Iterator[None]:
    """Hold whatever is too dear to set up for each world. Sessions nest."""
    with interrupts_kept(), watched(), patched() if patches else nullcontext():
        yield


def new_journal(setup: Setup) -> Journal:
    return Journal() if setup.new_store is MemoryStore else BackedJournal(setup.new_store)


class Looking(enum.Enum):
    """How closely a world looks for what it does not control. Each costs more than the last, and changes no digest."""

    IN_PASSING = enum.auto()
    AT_SOCKETS = enum.auto()
    AT_MEMORY_TOO = enum.auto()


def run_world(
    setup: Setup,
    faults: Faults,
    journal: Journal | None = None,
    looking: Looking = Looking.IN_PASSING,
    watch: Watch | None = None,
) -> Run:
    """Run one world. Call it inside a `session`."""
    run = _run_apart(setup, faults, journal or new_journal(setup), looking, watch)
    trace = trace_of(run)
    if trace.sightings:
        kept = {key: each for key, each in trace.sightings.items() if not each.is_allowed(trace.allowed)}
        if run.draws or run.outcome is not Outcome.FAIL:
            kept = {key: each for key, each in kept.items() if not each.if_fails_calm}
        if unsure := {each for each in kept.values() if each.if_repeated} - setup.sightings.repeated:
            again = trace_of(_run_apart(setup, Faults(run.draws), Journal(), looking)).sightings.values()
            setup.sightings.repeated |= unsure.intersection(again)
        trace.sightings = {
            key: each for key, each in kept.items() if not each.if_repeated or each in setup.sightings.repeated
        }
        if trace.has_escaped:
            doubt(run)
    return run


def _run_apart(setup: Setup, faults: Faults, journal: Journal, looking: Looking, watch: Watch | None = None) -> Run:
    settings = Settings(
        setup.seed, setup.max_steps, setup.clock_points, setup.set_order, _start_aio, describe_deadlock, setup.kept
    )
    collect_garbage()
    kernel = Kernel(journal, faults, settings)
    if looking is not Looking.IN_PASSING and setup.is_all_ours:
        keep_for_the_story(kernel)
    elif looking is not Looking.IN_PASSING:
        kernel.state[Inspector].begin(setup.subject, memory=looking is Looking.AT_MEMORY_TOO)
    if watch is not None:
        watch(kernel)
    outer = here.kernel  # the caller may be in another world
    with outer_loop_aside():
        try:
            return _run(setup, faults, kernel)
        finally:
            move_into(outer)


def _start_aio(kernel: Kernel) -> AsyncRuntime:
    from elsewhen.world.aio.runtime import Runtime  # which imports asyncio

    return kernel.state[Runtime]


def _run(setup: Setup, faults: Faults, kernel: Kernel) -> Run:
    journal = kernel.journal
    journal.note(0, "Started", {"format": FORMAT, "seed": setup.seed})
    try:
        world, broken = World(kernel), list[Verdict]()
        finished = _play(setup, world, broken)
        for hook in kernel.on_finish:
            hook()
        error, process = kernel.scheduler.failure or (None, None)
        trace = kernel.trace
        trace.end_ns, trace.pending = kernel.scheduler.now_ns, kernel.scheduler.count_pending()
        trace.steps = setup.max_steps - kernel.scheduler.steps_left
        failure = None if error is None else {"type": type(error).__name__, "process": process}
        journal.note(
            trace.end_ns,
            "Stopped",
            {"failure": failure, "pending": trace.pending + kernel.state[Subscriptions].count_in_flight()},
        )
        verdicts = broken + _judge(setup, kernel) if finished else []
        raise_pending_interrupt()
    except BaseException:
        try:
            _close(kernel)
        finally:
            journal.discard()
        raise
    try:
        _close(kernel)
    except Exception as late:
        if is_signal(late):
            journal.discard()
            raise
        error = error or (as_internal(late) if is_internal(late) else late)
    except BaseException:
        journal.discard()
        raise
    if error is not None:
        verdicts.insert(0, _verdict_on(error, process))
    unapplied = tuple(faults.unapplied)
    return Run(tuple(verdicts), setup.seed, tuple(faults.draws), unapplied, error, process, trace, journal, setup)


def _close(kernel: Kernel) -> None:
    move_into(kernel)
    try:
        kernel.close(clean_up)
    except Halted:
        raise WorldFailure("watchdog", "the world was stuck in real time while closing", certain=False) from None


def _play(setup: Setup, world: World, broken: list[Verdict]) -> bool:
    """Run the subject. Return False if the world was cut short, which leaves nothing fit to judge."""
    kernel = kernel_of(world)
    try:
        move_into(kernel)
        result: Any = setup.subject(world)
        if result is not None and is_unstarted(result):
            result = kernel.aio().finish(result)
        if result is False:
            raise AssertionError("the subject returned False")
        move_into(None)  # invariants may look at real things, in real time
        for invariant in setup.invariants:
            if observe := getattr(invariant, "observe", None):
                try:
                    observe(_WorldVantage(world, kernel))
                except Exception as error:
                    problem = f"the invariant broke while observing: it raised {type(error).__name__}: {error}"
                    broken.append(Verdict(name_of(invariant), Outcome.UNKNOWN, (), problem, error=True))
    except Halted:
        return False
    except BaseException as error:
        if is_signal(error):
            raise
        _blame_loose_ends(kernel)
        finished = kernel.scheduler.failure is None
        kernel.scheduler.fail(error)
        return finished
    finally:
        move_into(None)
    _blame_loose_ends(kernel)
    effects = kernel.state[Seam].state(Effects)
    if effects.failed_assertion is not None:
        kernel.scheduler.fail(*effects.failed_assertion)
    if kernel.scheduler.failure is None and (forgotten := kernel.state[Seam].state(Coroutines).forgotten()):
        broken.append(Verdict("unawaited", Outcome.UNKNOWN, (), forgotten, error=True))
    if kernel.scheduler.failure is None and kernel.scheduler.queue and (unrun := _unrun_work(kernel)):
        broken.append(Verdict("unrun", Outcome.UNKNOWN, (), f"{unrun}; call world.run() after that", error=True))
    return kernel.scheduler.failure is None


def _unrun_work(kernel: Kernel) -> str | None:
    """A subject that sets work going and returns without running it has checked nothing about that work."""
    if names := kernel.supervisor.unstarted():
        return f"process {names[0]} was spawned but never ran"
    if ids := kernel.state[Subscriptions].undelivered():
        return f"event {ids[0]} was appended but never delivered"
    return None


def _blame_loose_ends(kernel: Kernel) -> None:
    """Fail on a task's lost error or on a deadlock. Either is the likely cause of whatever else went wrong."""
    if kernel.runtime is not None and (lost := kernel.runtime.lost_error()):
        kernel.scheduler.fail(*lost)
    if Threads in kernel.state and (lost := kernel.state[Threads].lost_error()):
        kernel.scheduler.fail(*lost)
    if kernel.scheduler.failure is None and (kernel.waits.blocked or kernel.runtime):
        judge_waits(kernel)


def _judge(setup: Setup, kernel: Kernel) -> list[Verdict]:
    verdicts = judge(kernel.journal.store(), setup.invariants) if setup.invariants else []
    if not setup.invariants and History in kernel.state:
        kernel.trace.see(UNJUDGED, locate=False)
    unchecked = setup.checks_decisions and kernel.trace.decisions
    if unchecked and all(verdict.invariant != CONSISTENT_WITH_TRUTH for verdict in verdicts):
        verdicts += judge(kernel.journal.store(), [consistent_with_truth])
    return verdicts


def _verdict_on(error: BaseException, process: str | None) -> Verdict:
    if isinstance(error, WorldFailure):
        return Verdict(error.invariant, Outcome.FAIL if error.certain else Outcome.UNKNOWN, (), str(error))
    name = type(error).__name__
    try:
        message = str(error)
    except Exception:
        message = ""
    explanation = (f"{name}: {message}" if message else name) + (f" (in process {process})" if process else "")
    return Verdict("assertion" if is_assertion(error) else "exception", Outcome.FAIL, (), explanation)


class _WorldVantage:
    def __init__(self, world: World, kernel: Kernel) -> None:
        self.store: EventStore = world.store
        self.time = world.time
        self._kernel = kernel

    def sleep(self, seconds: float) -> None:
        move_into(self._kernel)
        try:
            self._kernel.sleep(nanoseconds(seconds))
        finally:
            move_into(None)

    def record(self, event: Event) -> None:
        self._kernel.journal.entries.append((notes.written, OBSERVATIONS, self._kernel.scheduler.now_ns, *event))
