"""What the story and the page both ask of a failure."""

from __future__ import annotations

from elsewhen.search.reports import Failure
from elsewhen.world.errors import WorldFailure
from elsewhen.world.runs import Run
from elsewhen.world.sites import Site, raising_site
from elsewhen_invariants import Outcome

RAISED = ("assertion", "exception")
"""The names under which an error of the subject's own fails a world."""


def failure_in(run: Run, invariant: str | None = None) -> Failure | None:
    """Return a run's first failing verdict, or that of one invariant, as a failure."""
    for verdict in run.verdicts:
        if verdict.outcome is Outcome.FAIL and invariant in (None, verdict.invariant):
            return Failure(run.draws, run.seed, verdict.invariant, verdict.witness, verdict.explanation, 0, run)
    return None


def first_line(failure: Failure) -> str:
    """An assertion's later lines are pytest's own detail."""
    return failure.explanation.strip().split("\n")[0]


def raised_at(failure: Failure) -> Site | None:
    """Return the user's line that raised, if the failure is an error of theirs."""
    error = None if failure.run is None else failure.run.error
    if error is None or isinstance(error, WorldFailure) or failure.invariant not in RAISED:
        return None
    return raising_site(error)
