"""When two points are the same point, and two failures the same failure.

A shape is a point without its entity: "worker append order-7" and "worker append order-8" have one shape. An identity
says what broke, and a mechanism says which kinds of fault broke it, at which lines.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple, TypeAlias, TypeVar

from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.sites import Site, raising_site
from elsewhen.world.core.trace import Firing
from elsewhen.world.run import Run, trace_of
from elsewhen_invariants import Outcome, Verdict
from elsewhen_stores.faults.kinds import KINDS, Action
from elsewhen_stores.faults.points import Point

Item = TypeVar("Item")

_SERIAL = re.compile(r"[0-9a-fA-F-]{8,}(?<=\d)[a-fA-F]*|\d+")
_AFTER_STEM = re.compile(r"(?<=[^-:/])([-:/]).+", re.DOTALL)


class Shape(NamedTuple):
    process: str
    op: str
    target: str
    detail: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


Step: TypeAlias = tuple[str, Shape]
"""A kind of fault at a shape of point."""


def shape_of(point: Point) -> Shape:
    process, op, target, event, _, operation, _, row = point
    detail = row[5] if row is not None else event if operation.event_is_shape else None
    return shape_named(process, op, target, detail, operation.target_is_shape)


@functools.lru_cache(maxsize=32768)
def shape_named(process: str | None, op: str, target: str | None, detail: str | None, target_is_shape: bool) -> Shape:
    if target and not target_is_shape:
        target = _AFTER_STEM.sub(r"\1#", target)
    return Shape(_unnumbered(process), op, _unnumbered(target), _unnumbered(detail))


def _unnumbered(name: str | None) -> str:
    return _SERIAL.sub("#", name or "")


def in_turns(groups: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """Yield the first of each group, then the second of each, and so on."""
    return (item for turn in zip_longest(*groups) for item in turn if item is not None)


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
    shape, kind = shape_of(firing.point), KINDS[firing.draw.kind]
    if kind.anywhere and kind.describe and any(firing.draw.params.values()):
        # The same loss can be had at every line that follows the write.
        return Cause(kind.name, _unnumbered(kind.describe(firing.draw.params)))
    if firing.site is None:
        return Cause(firing.draw.kind, repr((firing.point.process, shape)))
    # Streams and processes may be named after entities, as in "alice" and "bob"; the source line is not.
    target = firing.point.operation.target_is_shape and shape.target
    return Cause(firing.draw.kind, repr((firing.site, shape.op, shape.detail, target)))
