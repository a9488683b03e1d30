"""A place where a fault could strike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from elsewhen_spi import Row
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import Operation

Name: TypeAlias = tuple[str | None, str, str | None, str | None]
"""Process, op, target and event."""
Visit: TypeAlias = tuple[Name, Operation, int, Row | None]

name_of = itemgetter(0)
_new = tuple.__new__


class Point(NamedTuple):
    """One visit to a fault point. The first five fields name it."""

    process: str | None
    op: str
    target: str | None
    event: str | None
    nth: int
    operation: Operation
    time_ns: int
    row: Row | None
    """For a delivery, the record."""

    @property
    def kinds(self) -> frozenset[str]:
        return self.operation.kinds

    @property
    def name(self) -> Name:
        """What all visits to this point share."""
        return self[:4]

    @property
    def address(self) -> tuple[object, ...]:
        """Its name and `nth`, which tell this visit from all others."""
        return self[:5]

    @property
    def channel(self) -> tuple[object, ...]:
        """Its process, op and target, which the deliveries of one stream share."""
        return self[:3]

    def draw(self, kind: str, params: Mapping[str, Any]) -> FaultDraw:
        """Return the draw that strikes here and nowhere else. It skips the checks, since a search makes so many."""
        draw, put = object.__new__(FaultDraw), object.__setattr__
        put(draw, "kind", kind)
        put(draw, "process", self.process)
        put(draw, "op", self.op)
        put(draw, "target", self.target)
        put(draw, "event", self.event)
        put(draw, "nth", self.nth)
        put(draw, "params", params)
        return draw


class Trail:
    """The visits of one run. Nothing strikes at most of them, so they are numbered only when somebody asks."""

    __slots__ = ("_counted", "_counts", "visits")

    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self._counts: Counter[Name] | None = None
        self._counted = 0

    def latest(self) -> Point:
        visits, counts = self.visits, self._counts
        name, operation, time_ns, row = visits[-1]
        if counts is None:
            counts = self._counts = Counter.__new__(Counter)
        if self._counted == len(visits) - 1:
            counts[name] = counts.get(name, 0) + 1
        elif self._counted < len(visits):
            counts.update(map(name_of, visits[self._counted :]))
        self._counted = len(visits)
        return _new(Point, (*name, counts[name] - 1, operation, time_ns, row))

    def forget(self) -> None:
        """Keep the counts and drop the visits, for a run with no end."""
        if self.visits:
            self.latest()
            self.visits.clear()
            self._counted = 0

    def points(self) -> list[Point]:
        points, counts = [], dict[Name, int]()
        for name, operation, time_ns, row in self.visits:
            nth = counts[name] = counts.get(name, -1) + 1
            points.append(_new(Point, (*name, nth, operation, time_ns, row)))
        return points
