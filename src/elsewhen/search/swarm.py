"""Planning swarm worlds: an opening that no earlier list began with, then a storm."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from elsewhen.search.guidance import around_effects
from elsewhen.search.keys import KeySet, list_key
from elsewhen.search.plans import OPENING_DRAWS, Branch, Plan
from elsewhen.search.shapes import Shape, Step, shape_of
from elsewhen.search.storms import StormSpec, Terrain
from elsewhen.world.core.trace import Trace
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.kinds import KINDS
from elsewhen_stores.faults.points import Point

Item = TypeVar("Item")
_Candidate: TypeAlias = tuple[Draws, Step, Point]
"""Draws to begin with, and where to add one."""

_MOST_BRANCHES = 200
_ATTEMPTS = 30
_RIVALS = 4
_LIGHT_WORLDS, _LIGHT_SHARE, _LIGHT_STORMS = 2, 0.4, (2, 4, 6, 10)


class Swarm:
    def __init__(self, calm: Trace, terrain: Terrain, seed: int, max_faults: int) -> None:
        self._terrain = terrain
        self._max_faults = max_faults
        self._chance = random.Random(f"swarm {seed}").random
        self._planned = 0
        self._openings = KeySet()
        self._branches: list[Branch] = []
        self._uses: Counter[Step] = Counter()
        self._telling = around_effects(calm)
        self._points: dict[Step, list[Point]] = {}
        alike: dict[tuple[Shape, frozenset[str]], list[Point]] = {}
        for point in calm.points:
            alike.setdefault((shape_of(point), point.kinds), []).append(point)
        for (shape, _), points in alike.items():
            for kind in self._kinds_at(points[0]):
                self._points.setdefault((kind, shape), []).extend(points)
        self._steps = list(self._points)

    def plan(self, known: Sequence[Sequence[Step]], polling_ns: int | None) -> Plan | None:
        """Return a world that is certain to be new and avoids each `known` failure, or None if none was found."""
        banned = frozenset(self._any(steps) for steps in known if steps)
        for before, step, point in self._candidates(banned):
            self._uses[step] += 1
            if step in banned:
                continue
            opening = (
                *before,
                point.draw(step[0], self._terrain.sizes.venture(step[0], point, self._chance, polling_ns)),
            )
            if (key := list_key(opening)) not in self._openings:
                self._openings.add(key)
                self._planned += 1
                # A light world is cheap to run and to shrink, and is enough for most bugs. So those come first.
                light = self._planned <= _LIGHT_WORLDS or self._chance() < _LIGHT_SHARE
                most = min(len(opening) + self._any(_LIGHT_STORMS), self._max_faults) if light else self._max_faults
                return Plan(opening, StormSpec(int(self._chance() * 2**53), most, banned, polling_ns))
        return None

    def avoid(self, keys: Iterable[int]) -> None:
        """Never open with these, the keys of a tried list's prefixes."""
        for key, _ in zip(keys, range(OPENING_DRAWS), strict=False):
            self._openings.add(key)

    def learn(self, branches: Iterable[Branch]) -> None:
        for branch in branches:
            if len(branch.draws) >= self._max_faults:
                continue
            if len(self._branches) < _MOST_BRANCHES:
                self._branches.append(branch)
            else:
                self._branches[int(self._chance() * _MOST_BRANCHES)] = branch

    def _candidates(self, banned: frozenset[Step]) -> Iterator[_Candidate]:
        for attempt in range(_ATTEMPTS):
            if not (self._branches and self._chance() < (0.3 if attempt < 2 else 0.8)):
                yield self._calm_candidate(self._steps)
            elif candidate := self._deep_candidate():
                yield candidate
        # A small subject runs out of points, but never out of durations.
        if timed := [step for step in self._steps if KINDS[step[0]].duration is not None and step not in banned]:
            yield from (self._calm_candidate(timed) for _ in range(_ATTEMPTS))

    def _calm_candidate(self, steps: Sequence[Step]) -> _Candidate:
        step = min((self._any(steps) for _ in range(_RIVALS)), key=self._staleness)
        points = self._points[step]
        # Mostly early, which leaves the storm room; but the last one is special too, with nothing after it to heal it.
        return (), step, points[-1] if self._chance() < 0.15 else points[int(len(points) * self._chance() ** 2)]

    def _deep_candidate(self) -> _Candidate | None:
        branch = self._any(self._branches)
        points = [branch.points[int(len(branch.points) * self._chance() ** 2)] for _ in range(_RIVALS)]
        rivals = [((self._any(kinds), shape_of(point)), point) for point in points if (kinds := self._kinds_at(point))]
        return (branch.draws, *min(rivals, key=lambda rival: self._staleness(rival[0]))) if rivals else None

    def _staleness(self, step: Step) -> float:
        """Lower for what has been tried least, for the gap after an effect, and for recovery paths."""
        favoured = step[1] in self._telling or step[1] not in self._terrain.shapes
        return (self._uses[step] + 1) / (2 if favoured else 1)

    def _kinds_at(self, point: Point) -> list[str]:
        return [kind for kind in self._terrain.rates if kind in point.kinds]

    def _any(self, items: Sequence[Item]) -> Item:
        return items[int(self._chance() * len(items))]
