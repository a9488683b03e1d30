"""What the calm world says about where to strike first."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import islice

from elsewhen.search.shapes import Shape, in_turns, shape_of
from elsewhen.world.core.trace import Decision, Trace
from elsewhen.world.events.decisions import plain, stamped
from elsewhen_spi import Record
from elsewhen_stores.faults.draws import FaultDraw

_MOST_DECISIONS = 8
_MOST_EVENTS = 100
_MOST_HINTS = 20


def decision_hints(calm: Trace, kinds: Collection[str]) -> list[FaultDraw]:
    """Return draws at the events that a decision depends on, found by asking its rule about altered views."""
    if not calm.decisions or not {"delay", "drop", "duplicate"} & set(kinds):
        return []
    decisions = list({(decision.process, decision.name): decision for decision in calm.decisions}.values())
    hints = in_turns(_hints_for(decision, calm, kinds) for decision in decisions[:_MOST_DECISIONS])
    return list(dict.fromkeys(islice(hints, _MOST_HINTS)))


def _hints_for(decision: Decision, calm: Trace, kinds: Collection[str]) -> Iterator[FaultDraw]:
    points = {point.row[2]: point for point in calm.points if point.row and point.process == decision.process}
    view = stamped(decision.received[: decision.known])
    for at in islice(reversed(range(len(view))), _MOST_EVENTS):
        point = points.get(view[at].position)
        if point is None:
            continue
        if ("delay" in kinds or "drop" in kinds) and _flips(decision, view[:at] + view[at + 1 :]):
            if "delay" in kinds:
                yield point.draw("delay", {"by_ns": decision.time_ns - point.time_ns + 1})
            if "drop" in kinds:
                yield point.draw("drop", {})
        if "duplicate" in kinds and _flips(decision, view[: at + 1] + view[at:]):
            yield point.draw("duplicate", {})


def _flips(decision: Decision, view: list[Record]) -> bool:
    try:
        return bool(plain(decision.rule(view)) != decision.option)
    except Exception:
        return True  # a view that breaks the rule is worth a world too


def around_effects(calm: Trace) -> set[Shape]:
    """Return the shapes of effects and of what a process does next: the gap between doing and recording."""
    shapes, acted = set(), set()
    for point in calm.points:
        if point.op == "call" or (point.op == "append" and point.process in acted):
            shapes.add(shape_of(point))
        if point.op == "call":
            acted.add(point.process)
        elif point.op in ("append", "deliver"):
            acted.discard(point.process)
    return shapes
