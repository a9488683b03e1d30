"""What the story, the page, the records and genomes all ask of a failure."""

from __future__ import annotations

from typing import Any

from elsewhen.search.reports import Failure
from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.sites import Site, raising_site
from elsewhen.world.run import Run
from elsewhen_invariants import Outcome, Verdict

RAISED = ("assertion", "exception")
"""The names under which an error of the subject's own fails a world."""


def failure_in(run: Run, invariant: str | None = None) -> Failure | None:
    """Return a run's first failing verdict, or that of one invariant, as a failure."""
    for verdict in run.verdicts:
        if verdict.outcome is Outcome.FAIL and invariant in (None, verdict.invariant):
            return Failure(run.draws, run.seed, verdict.invariant, verdict.witness, verdict.explanation, 0, run)
    return None


def first_line(failure: Failure | Verdict) -> str:
    """An assertion's later lines are pytest's own detail."""
    return failure.explanation.strip().split("\n")[0]


def headline(failure: Failure | Verdict) -> str:
    """Say in one line what broke. An error names itself, and anything else is put under its invariant."""
    said = first_line(failure)
    return said if failure.invariant in RAISED else f"{failure.invariant}: {said}"


def failure_json(failure: Failure) -> dict[str, Any]:
    """Return the fields that a failure has in every JSON output."""
    fields = {name: getattr(failure, name) for name in ("seed", "invariant", "witness", "explanation")}
    return {"draws": [draw.to_json() for draw in failure.draws], **fields}


def raised_at(failure: Failure) -> Site | None:
    """Return the user's line that raised, if the failure is an error of theirs."""
    error = None if failure.run is None else failure.run.error
    if error is None or isinstance(error, WorldFailure) or failure.invariant not in RAISED:
        return None
    return raising_site(error)
