"""Why a draw never fired, and the nearest one that would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from elsewhen.world.core.trace import Trace
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS
from elsewhen_stores.faults.points import Name, Point

_FIELDS = ("process", "op", "target", "event")
_MOST_COMPARED = 200  # characters


def explain_stale(draws: Sequence[FaultDraw], trace: Trace) -> str:
    return "stale: " + "; ".join(f"{draw!r} never fired, because {_cause(draw, trace)}" for draw in draws)


def _can_strike(kind: str, point: Point) -> bool:
    return kind in point.kinds or KINDS[kind].anywhere


def _cause(draw: FaultDraw, trace: Trace) -> str:
    open_points = [point for point in trace.points if _can_strike(draw.kind, point)]
    named = [point for point in open_points if _is_named(draw, point)]
    if due := _due(draw, named):
        first = next((each.draw for each in trace.firings if each.point.address == due.address), None)
        return f"{first!r} struck its point, and the two cannot strike together"
    if _due(draw, [point for point in trace.history if _can_strike(draw.kind, point) and _is_named(draw, point)]):
        return "its point comes after world.settle(), when no fault strikes"
    unreached = "the world never reached such a point"
    if named:
        most = max(sum(each.process == process for each in named) for process in {point.process for point in named})
        times = {1: "once", 2: "twice"}.get(most, f"{most:,} times")
        return f"{unreached}: it came there {times}, so the nearest is {attrs.evolve(draw, nth=most - 1)!r}"
    if other := next((point for point in trace.points if _is_named(draw, point) and _names_any(draw)), None):
        unreached = (
            f"{draw.kind} cannot strike at that point, only {', '.join(filter(other.kinds.__contains__, KINDS))}"
        )
    if not open_points:
        return f"{unreached}; no point in it is open to {draw.kind}"
    return f"{unreached}; the nearest is {_nearest(draw, open_points).draw(draw.kind, draw.params)!r}"


def _names_any(draw: FaultDraw) -> bool:
    return (draw.op, draw.target, draw.event) != (None, None, None)


def _is_named(draw: FaultDraw, point: Point) -> bool:
    if draw.op is None and not point.operation.matches_unnamed:
        return False
    return all(getattr(draw, field) in (None, getattr(point, field)) for field in _FIELDS)


def _due(draw: FaultDraw, named: Sequence[Point]) -> Point | None:
    seen: dict[str | None, int] = {}
    for point in named:
        seen[point.process] = seen.get(point.process, -1) + 1
        if seen[point.process] == draw.nth:
            return point
    return None


def _nearest(draw: FaultDraw, points: Sequence[Point]) -> Point:
    from difflib import SequenceMatcher  # only needed on the way to an error

    known: dict[tuple[str, str], float] = {}

    def likeness(given: str, real: str) -> float:
        if (given, real) not in known:
            one, other = (each[:_MOST_COMPARED].casefold() for each in (given, real))
            known[given, real] = 1.0 if given == real else 0.9 * SequenceMatcher(None, one, other).ratio()
        return known[given, real]

    def score(point: Point) -> float:
        given = [(field, value) for field in _FIELDS if (value := getattr(draw, field)) is not None]
        return sum(max(likeness(value, real) for real in _spellings(point, field)) for field, value in given)

    visits: dict[Name, Point] = {}
    for point in points:
        if point.nth <= draw.nth or point.name not in visits:
            visits[point.name] = point
    return max(visits.values(), key=score)


def _spellings(point: Point, field: str) -> Iterator[str]:
    """A delivery is named by its event's id, for which a user may well write the event's kind."""
    yield getattr(point, field) or ""
    if field == "event" and point.row is not None:
        yield as_record(point.row).kind
