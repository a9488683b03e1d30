"""The decisions of one world, seen from the messages that lead to them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator

from elsewhen.genome.inquiries import Inquiry
from elsewhen.world.core.trace import Decision, Trace
from elsewhen_spi import Record
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.points import Point

# Records shown to rules, in all. Past it every message may be a correction, and worlds are run to find out.
_MOST_EFFORT = 200_000


class Decisions:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._inquiries: dict[int, Inquiry] = {}
        self._effort = 0
        self._corrections: dict[tuple[object, ...], bool] = {}
        self._made: dict[str | None, list[Decision]] = {}
        for decision in trace.decisions:
            self._made.setdefault(decision.process, []).append(decision)

    def after(self, point: Point) -> Iterator[Decision]:
        """Yield the decisions that its process makes from the instant of a delivery on, the nearest first."""
        made = self._made.get(point.process, [])
        first = bisect_left(made, point.time_ns, key=lambda decision: decision.time_ns)
        return (made[at] for at in range(first, len(made)) if made[at].known)

    def is_correction(self, point: Point) -> bool:
        if point.address not in self._corrections:
            self._corrections[point.address] = any(self._corrects(point, decision) for decision in self.after(point))
        return self._corrections[point.address]

    def depend_on(self, kind: str) -> bool:
        return any(self._inquiry(decision).depends_on(kind) for decision in self._trace.decisions)

    def _corrects(self, point: Point, decision: Decision) -> bool:
        if self._effort > _MOST_EFFORT:
            return True
        inquiry, message = self._inquiry(decision), message_at(point)
        before = inquiry.effort
        corrects = any(each.position == message.position for each in inquiry.view) and inquiry.is_corrected_by(message)
        self._effort += len(inquiry.view) + inquiry.effort - before
        return corrects

    def _inquiry(self, decision: Decision) -> Inquiry:
        if id(decision) not in self._inquiries:
            self._inquiries[id(decision)] = Inquiry(decision)
        return self._inquiries[id(decision)]


def message_at(point: Point) -> Record:
    """Return the message at a delivery's point, as a rule would see it if no fault struck."""
    assert point.row is not None
    return as_record((*point.row[:3], point.time_ns, *point.row[4:]))
