"""Facts about a point's place in a trace. Names are compared with each other, and never read."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from elsewhen.world.core.trace import Firing, Trace
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, Duration, Phase
from elsewhen_stores.faults.points import Point


def names_in(trace: Trace) -> set[tuple[object, ...]]:
    return {point.address for point in trace.points}


def name_of(draw: FaultDraw) -> tuple[object, ...]:
    """Return the name of the point at which a draw is aimed."""
    return draw.process, draw.op, draw.target, draw.event, draw.nth


def writes_before(points: Sequence[Point], place: int, kind: str) -> Iterator[Point]:
    """Yield, the latest first, the writes that a process has made when such a fault strikes it."""
    process = points[place].process
    made = (points[at] for at in reversed(range(place + (KINDS[kind].phase is Phase.AFTER))))
    return (point for point in made if point.process == process and point.operation.may_write)


def is_during(earlier: Firing, point: Point) -> bool:
    lasts = KINDS[earlier.draw.kind].duration is Duration.HOLD
    return lasts and point.time_ns <= earlier.point.time_ns + earlier.draw.by_ns


def follows_from(earlier: Firing, point: Point, calm_names: Container[tuple[object, ...]]) -> bool:
    """Whether a later point is in a process that the fault set back, or is one that the calm world never reaches."""
    set_back = KINDS[earlier.draw.kind].interrupts and earlier.point.process == point.process
    return set_back or point.address not in calm_names


def is_last_of_stream(points: Sequence[Point], place: int) -> bool:
    return all(points[at].channel != points[place].channel for at in range(place + 1, len(points)))
