"""Some of a world's faults, each placed after the one before instead of by its `nth`.

Without a crash, later points are visited fewer times, so the draws that follow it would never fire as they stand.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Sequence

from elsewhen.world.core.trace import Trace
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.points import Point


class Relay:
    def __init__(self, trace: Trace, kept: Collection[FaultDraw]) -> None:
        self._legs: deque[tuple[Point, list[FaultDraw], int]] = deque()
        """A point, the draws there, and how many of its visits came between the previous fault and them."""
        since = 0
        for draw, point, place, _ in trace.firings:
            if draw in kept and self._legs and self._legs[-1][0] == point:
                self._legs[-1][1].append(draw)
            elif draw in kept:
                self._legs.append((point, [draw], sum(other.name == point.name for other in trace.points[since:place])))
            since = place + 1
        self._passed = 0

    def gap(self) -> int:
        return 0

    def choose(self, point: Point) -> Sequence[FaultDraw]:
        if not self._legs or self._legs[0][0][:4] != point.name:
            return ()
        if self._passed < self._legs[0][2]:
            self._passed += 1
            return ()
        self._passed = 0
        return [point.draw(draw.kind, draw.params) for draw in self._legs.popleft()[1]]
