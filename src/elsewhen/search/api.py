"""`explore` and `minimize`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import Any

import attrs

from elsewhen.search.planning.settings import Settings, rates_for
from elsewhen.search.results.reports import NOT_DETERMINISTIC, Report
from elsewhen.search.search import Hooks, Search
from elsewhen.world.draw_files import DrawList, with_seed
from elsewhen.world.replay import replay
from elsewhen.world.run import discard
from elsewhen.world.setup import MAX_STEPS, StoreChoice, Subject, set_up
from elsewhen_invariants import Invariant, Outcome
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS
from elsewhen_stores.faults.rates import FaultChoice


def explore(
    subject: Subject,
    faults: FaultChoice | None = None,
    invariants: Iterable[Invariant] | None = None,
    budget: int = 1000,
    seed: int = 0,
    strategy: str = "auto",
    max_faults: int = 40,
    max_failures: int = 5,
    max_steps: int = MAX_STEPS,
    store: StoreChoice = "memory",
    workers: int = 1,
    executor: Executor | None = None,
    *,
    time_limit: float | None = None,
    stop_after: int | None = None,
) -> Report:
    """Search up to `budget` faulted worlds for failures, and shrink each to the fewest draws that cause it.

    `faults` names kinds, or maps kinds to rates. `strategy` is `auto`, `random` or `exhaustive`. `store` is a
    backend's name, or a function that returns an empty store. The report is the same for any `workers` or `executor`.

    After `time_limit` seconds of real time no further world is searched, though a failure in hand is still shrunk. The
    report's `stopped_after` then says how far it got. Give that as `stop_after`, with the other arguments unchanged, to
    repeat exactly those worlds on any machine. A smaller `budget` would not: it changes which worlds come first.
    """
    return prepare(**locals()).run()


def prepare(
    subject: Subject,
    faults: FaultChoice | None = None,
    invariants: Iterable[Invariant] | None = None,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    store: StoreChoice = "memory",
    **settings: Any,
) -> Search:
    """Check the arguments of `explore`, and return the search for a caller that wants to run it with `Hooks`."""
    faults = list(faults) if isinstance(faults, Iterator) else faults
    rates = rates_for(subject, faults)
    setup = set_up(subject, seed=seed, invariants=invariants, store=store, max_steps=max_steps, kinds=rates)
    return Search(setup, Settings(rates=rates, possible_rates=rates_for(subject, faults, KINDS), **settings))


def minimize(
    subject: Subject,
    draws: Iterable[FaultDraw] | DrawList,
    *,
    seed: int | None = None,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    max_steps: int = MAX_STEPS,
) -> Report:
    """Shrink a failing list of draws, using only its own kinds of fault. If it does not fail, the report is UNKNOWN."""
    listed, seed = with_seed(draws, seed)
    invariants = None if invariants is None else list(invariants)
    search = prepare(subject, {draw.kind for draw in listed}, invariants, seed=seed, max_steps=max_steps, store=store)
    report = search.run(Hooks(first=[listed], only_first=True))
    if report.failures or any(cause.startswith(NOT_DETERMINISTIC) for cause in report.causes):
        return report
    run = replay(subject, listed, seed, invariants, store, max_steps=max_steps)
    discard(run)
    doubts = [verdict.explanation for verdict in run.verdicts if verdict.outcome is Outcome.UNKNOWN]
    return attrs.evolve(
        report, outcome=Outcome.UNKNOWN, causes=("these draws do not fail, so there is nothing to shrink", *doubts)
    )
