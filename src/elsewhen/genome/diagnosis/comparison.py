"""The work that a failing world lacks or repeats, beside worlds that pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from elsewhen.genome.analysis.operations import Name, lasts, name_of, sort_of
from elsewhen.genome.analysis.run_facts import RunFacts
from elsewhen_stores.faults.kinds import KINDS, Phase
from elsewhen_stores.faults.points import Point

LEAST_POLLS = 3


class Tally:
    """The operations that one world carried out."""

    def __init__(self, world: RunFacts) -> None:
        fired = ((firing.place, KINDS[firing.draw.kind]) for firing in world.trace.firings)
        stopped = {place for place, kind in fired if kind.interrupts and kind.phase is Phase.BEFORE}
        self.done = [point for place, point in enumerate(world.trace.history) if place not in stopped]
        self.names = Counter(map(name_of, self.done))
        self.sorts = Counter(map(sort_of, self.done))
        self.end_ns = world.trace.end_ns

    @cached_property
    def polled(self) -> set[Name]:
        """The operations that were still being repeated when the world ended."""
        times: dict[Name, dict[int, None]] = defaultdict(dict)
        for point in self.done:
            times[name_of(point)][point.time_ns] = None
        return {
            name
            for name, instants in times.items()
            if len(instants) >= LEAST_POLLS
            and self.end_ns - max(instants) <= max(later - earlier for earlier, later in pairwise(instants))
        }


class Comparison:
    def __init__(self, failing: RunFacts, passing: Sequence[RunFacts]) -> None:
        """The first of `passing` is the world without the fault."""
        self.failing, self.passing = Tally(failing), [Tally(each) for each in passing]
        self.usual = self.passing[0]
        # How often a poller comes round depends on the time that it has, and is no harm.
        self._polled = self.usual.polled if self.usual.end_ns == self.failing.end_ns else set()
        self._new_sorts = {sort_of(each) for each in self.failing.done if name_of(each) not in self.usual.names}

    def is_repeated(self, point: Point) -> bool:
        """Whether it is done more often than in any passing world, perhaps under a key that is made up afresh."""
        name, sort = name_of(point), sort_of(point)
        if name in self._polled:
            return False
        if sort in self._new_sorts and self.failing.sorts[sort] > max(1, *(each.sorts[sort] for each in self.passing)):
            return True
        return self.failing.names[name] > max(1, *(each.names[name] for each in self.passing))

    def is_missing(self, point: Point) -> bool:
        name, sort = name_of(point), sort_of(point)
        if name in self._polled:
            return False
        if sort in self._new_sorts:
            return self.failing.sorts[sort] < min(each.sorts[sort] for each in self.passing)
        return self.failing.names[name] < min(each.names[name] for each in self.passing)

    @cached_property
    def missing(self) -> list[Point]:
        return [point for point in self.usual.done if lasts(point) and self.is_missing(point)]

    @cached_property
    def repeated(self) -> list[Point]:
        return [point for point in self.failing.done if lasts(point) and self.is_repeated(point)]
