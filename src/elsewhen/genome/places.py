"""Facts about a point's place in a trace. Names are compared with each other, and never read."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from elsewhen.world.core.trace import Firing, Trace
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.points import Point

WRITES = ("append", "call")
SETBACKS = ("crash", "crash_after", "reject", "lost_ack")

_LASTING = ("pause", "delay", "late_commit")


def names_in(trace: Trace) -> set[tuple[object, ...]]:
    return {point[:5] for point in trace.points}


def name_of(draw: FaultDraw) -> tuple[object, ...]:
    """Return the name of the point at which a draw is aimed."""
    return draw.process, draw.op, draw.target, draw.event, draw.nth


def writes_before(points: Sequence[Point], place: int, kind: str) -> Iterator[Point]:
    """Yield, the latest first, the writes that a process has made when such a fault strikes it."""
    process = points[place].process
    made = (points[at] for at in reversed(range(place + (kind in ("crash_after", "lost_ack")))))
    return (point for point in made if point.process == process and point.op in WRITES)


def is_during(earlier: Firing, point: Point) -> bool:
    return earlier.draw.kind in _LASTING and point.time_ns <= earlier.point.time_ns + earlier.draw.by_ns


def follows_from(earlier: Firing, point: Point, calm_names: Container[tuple[object, ...]]) -> bool:
    """Whether a later point is in a process that the fault set back, or is one that the calm world never reaches."""
    return (earlier.draw.kind in SETBACKS and earlier.point.process == point.process) or point[:5] not in calm_names


def is_last_of_stream(points: Sequence[Point], place: int) -> bool:
    return all(points[at][:3] != points[place][:3] for at in range(place + 1, len(points)))
