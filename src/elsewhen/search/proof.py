"""What enumeration has covered, and so what a search may claim."""

from __future__ import annotations

from itertools import islice

from elsewhen.search.enumeration import Enumeration
from elsewhen.search.keys import KeySet, list_key
from elsewhen.search.plans import Plan
from elsewhen_stores.faults.draws import Draws


class Proof:
    """Works through the lists of one draw, then of two, and so on."""

    def __init__(self, enumeration: Enumeration, max_faults: int) -> None:
        self.exhausted = 0
        """Every list of up to this many draws has been run to a verdict."""
        self.durations_ns: set[int] = set()
        self.tried = KeySet()
        """Lists that were run out of turn."""
        self.undecided = KeySet()
        """Lists that were run out of turn and ended with no verdict."""
        self.length = 1
        self.counts = [1, 0]
        """How many lists there are of each length; the last figure is the count so far."""
        self._enumeration = enumeration
        self._max_faults = max_faults
        self._lists = enumeration.lists(1)
        self._next: Draws | None = None
        self._done = 0
        self._spoilt_at: int | None = None

    @property
    def finished(self) -> bool:
        return self.length > self._max_faults

    def take(self, count: int) -> list[Plan]:
        """Return up to `count` untried lists of the present length."""
        plans: list[Plan] = []
        while not self.finished and len(plans) < count and (draws := self._peek()) is not None:
            plans.append(Plan(draws))
            self._next = None
        return plans

    def advance(self) -> None:
        """Call this once all that was taken has been run."""
        if not self.finished and self._peek() is None:
            # With no list of this length there is no longer one either.
            self._done = self.length if self.counts[-1] else self._max_faults
            self.length = self._done + 1
            self.counts.append(0)
            self._lists = self._enumeration.lists(self.length)
        self.exhausted = self._done if self._spoilt_at is None else min(self._done, self._spoilt_at - 1)

    def spoil(self, length: int) -> None:
        """A list of this length ended with no verdict."""
        self._spoilt_at = min(length, self._spoilt_at or length)
        self.exhausted = min(self.exhausted, length - 1)

    def count_singles(self, limit: int) -> int:
        return sum(1 for _ in islice(self._enumeration.singles(), limit))

    def _peek(self) -> Draws | None:
        """Return the next list that has not been run, without taking it."""
        while True:
            if self._next is None:
                self._next = next(self._lists, None)
                if self._next is None:
                    return None
                self.counts[-1] += 1
                if self.length == 1 and "by_ns" in self._next[0].params:
                    self.durations_ns.add(self._next[0].by_ns)
            if (key := list_key(self._next)) in self.undecided:
                self.spoil(self.length)
            elif key not in self.tried:
                return self._next
            self._next = None
