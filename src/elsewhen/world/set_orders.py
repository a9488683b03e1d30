"""Running a world again with its sets in other orders, as other interpreters would have them. See ADR 17."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, redirect_stdout

import attrs

from elsewhen.world.core.journal import Journal
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import is_users
from elsewhen.world.run import Run, trace_of
from elsewhen.world.runner import Looking, run_world
from elsewhen.world.setup import Setup
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import Faults

REVERSED = 1
ORDERS = range(8)
"""The seed's own order, its reverse, and six shuffles."""

_DECIDES = "decides whether this fails. In production it changes with PYTHONHASHSEED; a replay gives it anywhere"


def reordered(setup: Setup, order: int, draws: Iterable[FaultDraw], looking: Looking = Looking.IN_PASSING) -> Run:
    """Quietly run some draws with sets in one of `ORDERS`, in memory."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return run_world(attrs.evolve(setup, set_order=order), Faults(draws), Journal(), looking)


def fails_whole(run: Run) -> bool:
    return run.outcome is Outcome.FAIL and not run.unapplied


def failing_order(setup: Setup, run: Run, draws: Iterable[FaultDraw]) -> int | None:
    """Return the first order in which draws fail, given a run in which they did not."""
    draws = tuple(draws)
    order = next((order for order, other in _others(setup, draws) if fails_whole(other)), None)
    if order is None:
        return None
    again = reordered(setup, setup.set_order, draws)  # a subject that keeps state may fail any second run
    return order if (again.outcome, again.draws) == (run.outcome, run.draws) else None


def note_order(setup: Setup, failing: Run) -> None:
    """Say so on a failing run if its draws do not fail in every order."""
    trace = trace_of(failing)
    if not trace.set_sites or "order" in trace.allowed:
        return
    if all(other.outcome is Outcome.FAIL for _, other in _others(setup, failing.draws)):
        return
    if fails_whole(reordered(setup, setup.set_order, failing.draws)):
        sites = [site for site in trace.set_sites if is_users(site.file)] or list(trace.set_sites)
        where = " or ".join(map(str, sites[:3])) + (" or elsewhere" if len(sites) > 3 else "")
        sighting = Sighting(f"the order of a set at {where}", None, False, problem=_DECIDES)
        trace.see(sighting, locate=False)
        setup.sightings.add([sighting])


def _others(setup: Setup, draws: tuple[FaultDraw, ...]) -> Iterator[tuple[int, Run]]:
    return ((order, reordered(setup, order, draws)) for order in ORDERS if order != setup.set_order)
