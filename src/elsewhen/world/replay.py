"""Running one list of draws."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from elsewhen.world.errors import BackendDown
from elsewhen.world.ledger import Ledger
from elsewhen.world.runner import Looking, run_world, session
from elsewhen.world.runs import Run, hand_over, sightings_of
from elsewhen.world.setup import MAX_STEPS, Setup, StoreChoice, Subject, set_up
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_stores import MemoryStore
from elsewhen_stores.draws import FaultDraw
from elsewhen_stores.faults import Faults, check_draws

_DEADLY = frozenset({"crash", "crash_after", "reject", "lost_ack"})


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
    listed = check_draws(draws)
    kinds = [draw.kind for draw in listed]
    setup = set_up(subject, seed=seed, invariants=invariants, store=store, max_steps=max_steps, kinds=kinds)
    with session():
        return replay_with(setup, listed)


def replay_with(setup: Setup, draws: Iterable[FaultDraw]) -> Run:
    """Replay inside a `session`."""
    draws = tuple(draws)
    looking = Looking.AT_MEMORY_TOO if any(draw.kind in _DEADLY for draw in draws) else Looking.AT_SOCKETS
    try:
        return _replay(setup, draws, looking)
    except BackendDown as down:
        return outage(setup, down)


def _replay(setup: Setup, draws: tuple[FaultDraw, ...], looking: Looking) -> Run:
    run = run_world(setup, Faults(draws), None, looking)
    if run.unapplied:
        stale = ", ".join(map(repr, run.unapplied))
        explanation = f"stale: {stale} never fired, because the world never reached such a point"
        run.verdicts += (Verdict("draws", Outcome.UNKNOWN, (), explanation, missing=map(repr, run.unapplied)),)
    run.verdicts += tuple(Verdict("control", Outcome.UNKNOWN, (), each) for each in sightings_of(run).escapes())
    if setup.new_store is not MemoryStore:
        hand_over(run)
    return run


def outage(setup: Setup, down: BackendDown) -> Run:
    """Return the run of a world whose backend failed before it began or after it ended."""

    def subject(world: object) -> None:
        raise down

    return run_world(attrs.evolve(setup, subject=subject, invariants=()), Faults(), Ledger())
