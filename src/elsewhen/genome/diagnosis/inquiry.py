"""One failure under test: its last fault, the world without that fault, and the running of further worlds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from elsewhen.genome.analysis.run_facts import RunFacts
from elsewhen.genome.diagnosis.remedies import Remedy
from elsewhen.search.mechanisms import Identity
from elsewhen.search.results.determinism import running
from elsewhen.world.setup import Setup
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.draws import Draws, FaultDraw
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import KINDS, Phase
from elsewhen_stores.faults.points import Point

MOST_WORLDS = 60
_STEP_BY_STEP = 8


class Finding(NamedTuple):
    cause: str
    at: Point
    """The operation that the advice is about."""
    evidence: str
    other_steps: Sequence[Point] = ()
    """The operations that belong with it, where they are known."""
    mended_as: str | None = None
    """The cause whose fix it needs, if not its own."""


class OutOfWorlds(Exception):
    pass


class Worlds:
    """Use it inside a `session`."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._left = MOST_WORLDS
        self._seen: dict[str, RunFacts] = {}

    def run(self, draws: Draws, remedy: Remedy | None = None) -> RunFacts:
        key = repr(draws)
        if remedy is None and key in self._seen:
            return self._seen[key]
        if not self._left:
            raise OutOfWorlds
        self._left -= 1
        with running(self._setup, Faults(draws, remedy)) as run:
            facts = RunFacts(run, fully=True)
        return facts if remedy else self._seen.setdefault(key, facts)


class Position(NamedTuple):
    """Just before or just after an operation of the world without the fault."""

    place: int
    is_after: bool
    draw: FaultDraw


class Window(NamedTuple):
    """How a stretch in which the fault does harm begins."""

    safe: Position | None
    """The nearest earlier position at which the same fault does none."""
    openers: list[Point]
    """What the process does between there and the first position that fails."""


class Inquiry:
    def __init__(self, worlds: Worlds, draws: Draws, identity: Identity) -> None:
        self.worlds, self.identity, self.earlier = worlds, identity, draws[:-1]
        self.failing, self.usual = worlds.run(draws), worlds.run(self.earlier)
        self.fault = self.failing.trace.firings[-1]
        self.draw, self.point, self.place = self.fault[:3]
        self.end_ns = self.point.time_ns + self.draw.by_ns

    def instead(self, *draws: FaultDraw) -> RunFacts:
        """Run the world with other faults in place of this one."""
        return self.worlds.run((*self.earlier, *draws))

    def swapped(self, draw: FaultDraw) -> Inquiry | None:
        """Return the inquiry into another fault in place of this one, if that breaks the same check."""
        world = self.instead(draw)
        return Inquiry(self.worlds, world.run.draws, self.identity) if self.fails(world) else None

    def remedied(self, remedy: Remedy) -> RunFacts:
        return self.worlds.run(self.earlier, remedy)

    def fails(self, world: RunFacts) -> bool:
        return self.identity in world.failures and not world.run.unapplied

    def passes(self, world: RunFacts) -> bool:
        """Whether it was judged, and is as good as the world without the fault."""
        usual = {(each.invariant, each.outcome) for each in self.usual.run.verdicts}
        troubles = {(each.invariant, each.outcome) for each in world.run.verdicts if each.outcome is not Outcome.PASS}
        return troubles <= usual and world.failures.keys() <= self.usual.failures.keys() and not world.run.unapplied

    def cured_by(self, remedy: Remedy) -> bool:
        return self.passes(self.remedied(remedy)) and remedy.has_begun

    @cached_property
    def own(self) -> list[tuple[int, Point]]:
        """The points of the struck process, with their places, in the world without the fault."""
        return [each for each in enumerate(self.usual.trace.history) if each[1].process == self.point.process]

    @cached_property
    def done(self) -> list[tuple[int, Point]]:
        """Those that it has carried out when the fault takes effect."""
        limit = self.place + (KINDS[self.draw.kind].phase is Phase.AFTER)
        return [(place, point) for place, point in self.own if place < limit]

    @property
    def ahead(self) -> list[tuple[int, Point]]:
        return self.own[len(self.done) :]

    @property
    def afterwards(self) -> list[Point]:
        """The points of all processes that follow the fault, in the failing world."""
        return self.failing.trace.history[self.place + 1 :]

    @property
    def meanwhile(self) -> list[Point]:
        return self.meanwhile_in(self.failing)

    def meanwhile_in(self, world: RunFacts) -> list[Point]:
        return [point for point in world.trace.history[self.place + 1 :] if point.time_ns < self.end_ns]

    def positions(self, kinds: Sequence[str]) -> list[Position]:
        """Return, in order, each way in which one of these kinds can strike the process."""
        first = self.usual.trace.firings[-1].place + 1 if self.earlier else 0
        return [
            Position(place, KINDS[kind].phase is Phase.AFTER, point.draw(kind, self._params(kind)))
            for place, point in self.own
            for kind in kinds
            if kind in point.kinds and first <= place < len(self.usual.trace.points)
        ]

    def later_positions(self, kinds: Sequence[str]) -> list[Position]:
        return [each for each in self.positions(kinds) if each[:2] > self._position]

    def window(self, kinds: Sequence[str]) -> Window:
        """Move the fault earlier until it does no harm."""
        earlier = [each for each in reversed(self.positions(kinds)) if each[:2] < self._position]
        failing = -1
        for safe in _probes(len(earlier)):
            if self.passes(self.instead(earlier[safe].draw)):
                break
            failing = safe
        else:
            return Window(None, [])
        while safe - failing > 1:
            middle = (safe + failing) // 2
            failing, safe = (failing, middle) if self.passes(self.instead(earlier[middle].draw)) else (middle, safe)
        start, end = sum(earlier[safe][:2]), sum(earlier[failing][:2] if failing >= 0 else self._position)
        return Window(earlier[safe], [point for place, point in self.own if start <= place < end])

    @property
    def _position(self) -> tuple[int, bool]:
        return self.place, KINDS[self.draw.kind].phase is Phase.AFTER

    def _params(self, kind: str) -> dict[str, int]:
        return {"by_ns": self.draw.by_ns} if kind == self.draw.kind and "by_ns" in self.draw.params else {}


def _probes(count: int) -> Iterator[int]:
    """Yield 0, 1, 2 and so on, then in ever longer strides, and last the final index."""
    at = 0
    while at < count - 1:
        yield at
        at = at + 1 if at < _STEP_BY_STEP else at * 3 // 2
    if count:
        yield count - 1
