"""When two failures are the same failure."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from elsewhen.search.shapes import Step, shape_of
from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.sites import Site, raising_site
from elsewhen.world.core.trace import Firing
from elsewhen.world.run import Run, trace_of
from elsewhen_invariants import Outcome, Verdict
from elsewhen_stores.faults.kinds import KINDS, Action


class Identity(NamedTuple):
    """What broke: an invariant, or an error of one type at one line. Shrinking keeps it."""

    invariant: str
    error: str | None = None
    site: Site | None = None

    def __str__(self) -> str:
        return f"{self.invariant} at {self.site}" if self.site else self.invariant


class Cause(NamedTuple):
    """A kind of fault, and where in the code it struck."""

    kind: str
    place: str


Mechanism: TypeAlias = tuple[Cause, ...]


def failures_of(run: Run) -> dict[Identity, Verdict]:
    failures = {}
    for order, verdict in enumerate(run.verdicts):
        if verdict.outcome is Outcome.FAIL:
            if order == 0 and run.error is not None and not isinstance(run.error, WorldFailure):
                failures[Identity(verdict.invariant, type(run.error).__name__, raising_site(run.error))] = verdict
            else:
                failures.setdefault(Identity(verdict.invariant), verdict)
    return failures


def steps_of(run: Run) -> tuple[Step, ...]:
    return tuple((firing.draw.kind, shape_of(firing.point)) for firing in trace_of(run).firings)


def causes_of(run: Run) -> tuple[Cause, ...]:
    return tuple(map(_cause, trace_of(run).firings))


def mechanism_of(run: Run) -> Mechanism:
    """How it broke: which kinds of fault, at which lines. Ten orders that fail one way are one mechanism."""
    return tuple(sorted(causes_of(run)))


def is_same_race(one: Mechanism, other: Mechanism) -> bool:
    """Whether two lists of several faults differ only in where they pause. Many lines lead to one interleaving."""

    def blurred(mechanism: Mechanism) -> list[Cause]:
        return [Cause(each.kind, "") if KINDS[each.kind].action is Action.HOLD else each for each in mechanism]

    return len(one) > 1 and blurred(one) == blurred(other)


def _cause(firing: Firing) -> Cause:
    shape = shape_of(firing.point)
    if firing.site is None:
        return Cause(firing.draw.kind, repr((firing.point.process, shape)))
    # Streams and processes may be named after entities, as in "alice" and "bob"; the source line is not.
    target = firing.point.operation.target_is_shape and shape.target
    return Cause(firing.draw.kind, repr((firing.site, shape.op, shape.detail, target)))
