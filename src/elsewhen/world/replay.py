"""Running one list of draws."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.journal import Journal
from elsewhen.world.run import Run, discard, hand_over, keep, sightings_of, trace_of
from elsewhen.world.runner import Looking, run_world, session
from elsewhen.world.set_orders import failing_order, fails_whole, note_order, reordered
from elsewhen.world.setup import MAX_STEPS, Setup, StoreChoice, Subject, set_up
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_stores import MemoryStore
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import Faults, check_draws
from elsewhen_stores.faults.kinds import KINDS

_UNTRUSTED = "these draws may fail under another PYTHONHASHSEED, since the subject calls hash()"


def replay(
    subject: Subject,
    draws: Iterable[FaultDraw] = (),
    seed: int = 0,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    *,
    max_steps: int = MAX_STEPS,
) -> Run:
    """Run one world with exactly these faults. A draw that never fires makes it UNKNOWN, never a pass."""
    listed = tuple(check_draws(draws))
    kinds = [draw.kind for draw in listed]
    setup = set_up(subject, seed=seed, invariants=invariants, store=store, max_steps=max_steps, kinds=kinds)
    with session():
        run = replay_with(setup, listed)
        if trace_of(run).follows_set_order and not trace_of(run).has_escaped:
            run = _in_any_order(setup, listed, run)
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


def replay_with(setup: Setup, draws: Iterable[FaultDraw]) -> Run:
    """Run exactly one world, inside a `session`."""
    draws = tuple(draws)
    try:
        run = run_world(setup, Faults(draws), None, _looking(draws))
    except BackendDown as down:
        return outage(setup, down)
    if run.unapplied:
        stale = ", ".join(map(repr, run.unapplied))
        explanation = f"stale: {stale} never fired, because the world never reached such a point"
        run.verdicts += (Verdict("draws", Outcome.UNKNOWN, (), explanation, missing=map(repr, run.unapplied)),)
    run.verdicts += tuple(Verdict("control", Outcome.UNKNOWN, (), each) for each in sightings_of(run).escapes())
    return run


def _looking(draws: Iterable[FaultDraw]) -> Looking:
    return Looking.AT_MEMORY_TOO if any(KINDS[draw.kind].interrupts for draw in draws) else Looking.AT_SOCKETS


def _in_any_order(setup: Setup, draws: tuple[FaultDraw, ...], run: Run) -> Run:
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
    note_order(setup, run)
    return run


def outage(setup: Setup, down: BackendDown) -> Run:
    """Return the run of a world whose backend failed before it began or after it ended."""

    def subject(world: object) -> None:
        raise down

    return run_world(attrs.evolve(setup, subject=subject, invariants=()), Faults(), Journal())
