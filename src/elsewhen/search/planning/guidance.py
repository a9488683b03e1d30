"""What the calm world says about where to strike first."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import islice

from elsewhen.search.mechanisms import Shape, in_turns, shape_of
from elsewhen.world.core.trace import Decision, Trace
from elsewhen.world.events.decisions import plain, stamped
from elsewhen_spi import Record
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, PAUSE, Access, Action, Sort, with_action
from elsewhen_stores.faults.points import Point

_MOST_DECISIONS = 8
_MOST_EVENTS = 100
_MOST_HINTS = 20


def decision_hints(calm: Trace, kinds: Collection[str]) -> list[FaultDraw]:
    """Return draws at the events that a decision depends on, found by asking its rule about altered views."""
    if not calm.decisions or not any(
        KINDS[kind].action in (Action.DELAY, Action.DROP, Action.REPEAT) for kind in kinds
    ):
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
        fitting = [kind for kind in kinds if kind in point.kinds]
        delays, drops, repeats = (with_action(fitting, each) for each in (Action.DELAY, Action.DROP, Action.REPEAT))
        if (delays or drops) and _flips(decision, view[:at] + view[at + 1 :]):
            too_late = {"by_ns": decision.time_ns - point.time_ns + 1}
            yield from (point.draw(kind.name, {**too_late, **kind.sizes[0]}) for kind in delays)
            yield from (point.draw(kind.name, dict(kind.sizes[0])) for kind in drops)
        if repeats and _flips(decision, view[: at + 1] + view[at:]):
            yield from (point.draw(kind.name, dict(kind.sizes[0])) for kind in repeats)


def _flips(decision: Decision, view: list[Record]) -> bool:
    try:
        return bool(plain(decision.rule(view)) != decision.option)
    except Exception:
        return True  # a view that breaks the rule is worth a world too


def race_hints(calm: Trace, kinds: Collection[str]) -> list[FaultDraw]:
    """Return the briefest pause before each sort of write that another strand's call follows in the same instant.

    That lets a rival in between a read and the write. A longer pause may hide the race, since a caller times out.
    """
    if PAUSE.name not in kinds:
        return []
    concurrent = {point.process for point in calm.points if point.operation.sort in (Sort.TASK, Sort.TURN)}
    callers_later: dict[int, set[str | None]] = {}
    contended = []
    for point in reversed(calm.points):
        if point.operation.sort is Sort.CALL:
            rivals = callers_later.setdefault(point.time_ns, set())
            # A process can race itself only if it has tasks or threads.
            has_rival = any(each != point.process or each in concurrent for each in rivals)
            if has_rival and point.operation.access in (Access.WRITE, Access.COMMIT) and PAUSE.name in point.kinds:
                contended.append(point)
            rivals.add(point.process)
    firsts: dict[Shape, Point] = {}
    for point in reversed(contended):
        firsts.setdefault(shape_of(point), point)
    return [point.draw(PAUSE.name, {"by_ns": 1}) for point in firsts.values()]


def around_effects(calm: Trace) -> set[Shape]:
    """Return the shapes of effects and of what a process does next: the gap between doing and recording."""
    shapes, acted = set(), set()
    for point in calm.points:
        sort, writes = point.operation.sort, point.operation.may_write
        if sort is Sort.CALL or (writes and point.process in acted):
            shapes.add(shape_of(point))
        if sort is Sort.CALL:
            acted.add(point.process)
        elif writes or sort is Sort.MESSAGE:
            acted.discard(point.process)
    return shapes
