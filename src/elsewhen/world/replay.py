"""Running one list of draws."""

from __future__ import annotations

from collections.abc import Iterable

from elsewhen.world.runner import run_world, session
from elsewhen.world.runs import Run, trace_of
from elsewhen.world.setup import MAX_STEPS, Setup, StoreChoice, Subject, set_up
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_stores import MemoryStore
from elsewhen_stores.draws import FaultDraw
from elsewhen_stores.faults import Faults, check_draws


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
    run = run_world(setup, Faults(draws))
    if run.unapplied:
        stale = ", ".join(map(repr, run.unapplied))
        explanation = f"stale: {stale} never fired, because the world never reached such a point"
        run.verdicts += (Verdict("draws", Outcome.UNKNOWN, (), explanation, missing=map(repr, run.unapplied)),)
    for what, site in trace_of(run).uncontrolled.items():
        run.verdicts += (Verdict("control", Outcome.UNKNOWN, (), uncontrolled_cause(what, site)),)
    if setup.new_store is not MemoryStore:
        run.store  # noqa: B018  # the caller may hold this store itself, so it cannot wait to be sealed
    return run


def uncontrolled_cause(what: str, site: object) -> str:
    return f"{what}{f' at {site}' if site else ''} is outside the world's control"
