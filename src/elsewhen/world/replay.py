"""Running one list of draws."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import attrs

from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.journal import Journal
from elsewhen.world.debugging.stale import explain_stale
from elsewhen.world.debugging.watching import Announce, announce_draw, watch
from elsewhen.world.draw_files import DrawList, with_seed
from elsewhen.world.run import Run, discard, hand_over, keep, sightings_of, trace_of
from elsewhen.world.runner import Looking, Watch, run_world, session
from elsewhen.world.set_orders import failing_order, fails_whole, note_order, reordered
from elsewhen.world.setup import MAX_STEPS, Setup, StoreChoice, Subject, set_up
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_stores import MemoryStore
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import KINDS

_UNTRUSTED = "these draws may fail under another PYTHONHASHSEED, since the subject calls hash()"
_OTHER_ORDER = "That world did not fail. Here are the same draws with its sets in an order that does."


def replay(
    subject: Subject,
    draws: Iterable[FaultDraw] | DrawList = (),
    seed: int | None = None,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    *,
    max_steps: int = MAX_STEPS,
    debug: bool = False,
) -> Run:
    """Run one world with exactly these faults. A draw that never fires makes it UNKNOWN, never a pass.

    `draws` may be what `load_draws` returns. With no `seed`, the seed is that file's, or else 0.
    `debug` stops in the debugger just before each fault, in the code that it strikes.
    """
    announce = announce_draw if debug else None
    return replay_announcing(announce, subject, draws, seed, invariants=invariants, store=store, max_steps=max_steps)


def replay_announcing(
    announce: Announce | None,
    subject: Subject,
    draws: Iterable[FaultDraw] | DrawList,
    seed: int | None = None,
    **keywords: Any,
) -> Run:
    """Do what `replay` does. With `announce`, which tells of each fault in the caller's own way, debug it."""
    listed, seed = with_seed(draws, seed)
    setup = set_up(subject, seed=seed, kinds=[draw.kind for draw in listed], **keywords)
    with session(patches=announce is not None or not setup.is_all_ours):
        run = replay_with(setup, listed, partial(watch, announce))
        if trace_of(run).follows_set_order and not trace_of(run).has_escaped:
            run = _in_any_order(setup, listed, run, announce)
    if listed and run.ok and trace_of(run).uses_hashes:
        run.verdicts += (Verdict("order", Outcome.UNKNOWN, (), _UNTRUSTED),)
    if setup.new_store is not MemoryStore:
        try:
            hand_over(run)
        except BackendDown as down:
            return outage(setup, down)
    return run


def replay_calm(subject: Subject, beside: Run | None, keywords: Mapping[str, Any]) -> Run:
    """Run the calm world with its sets in the order of another run's. `keywords` are those of `replay`."""
    setup = attrs.evolve(set_up(subject, **keywords), set_order=0 if beside is None else trace_of(beside).set_order)
    with session():
        return keep(replay_with(setup, ()))


def replay_with(setup: Setup, draws: Iterable[FaultDraw], watch: Watch | None = None) -> Run:
    """Run exactly one world, inside a `session`."""
    draws = tuple(draws)
    try:
        run = run_world(setup, Faults(draws), None, _looking(draws), watch)
    except BackendDown as down:
        return outage(setup, down)
    if run.unapplied:
        explanation = explain_stale(run.unapplied, trace_of(run))
        run.verdicts += (Verdict("draws", Outcome.UNKNOWN, (), explanation, missing=map(repr, run.unapplied)),)
    run.verdicts += tuple(Verdict("control", Outcome.UNKNOWN, (), each) for each in sightings_of(run).escapes())
    return run


def _looking(draws: Iterable[FaultDraw]) -> Looking:
    return Looking.AT_MEMORY_TOO if any(KINDS[draw.kind].interrupts for draw in draws) else Looking.AT_SOCKETS


def _in_any_order(setup: Setup, draws: tuple[FaultDraw, ...], run: Run, announce: Announce | None) -> Run:
    """Return the world in which the draws fail, if its sets can be in an order that makes them."""
    if run.outcome is not Outcome.FAIL:
        order = failing_order(setup, run, draws)
        if order is None:
            return run
        other = reordered(setup, order, draws, _looking(draws))
        if not fails_whole(other):
            return run
        discard(run)
        run, setup = other, attrs.evolve(setup, set_order=order)
        if announce is not None:
            print(_OTHER_ORDER, file=sys.stderr)
            discard(replay_with(setup, draws, partial(watch, announce)))
    note_order(setup, run)
    return run


def outage(setup: Setup, down: BackendDown) -> Run:
    """Return the run of a world whose backend failed before it began or after it ended."""

    def subject(world: object) -> None:
        raise down

    return run_world(attrs.evolve(setup, subject=subject, invariants=()), Faults(), Journal())
