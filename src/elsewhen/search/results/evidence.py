"""What the worlds of a search have shown, and whether that is enough to call it a pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from elsewhen.search.mechanisms import Shape
from elsewhen.search.plans import Fact
from elsewhen.search.results.reports import Coverage, counted
from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.sightings import Sightings
from elsewhen.world.run import Run
from elsewhen_invariants import Outcome


def verdict_facts(run: Run) -> Iterator[Fact]:
    """Yield whether each invariant was judged, was UNKNOWN or broke, and whether elsewhen itself broke."""
    for verdict in run.verdicts[run.error is not None :]:
        if verdict.outcome is not Outcome.UNKNOWN:
            yield "judged", verdict.invariant
        else:
            why = verdict.explanation or ", ".join(verdict.missing)
            yield "broke" if verdict.error else "unjudged", verdict.invariant, why
    if isinstance(run.error, WorldFailure) and run.error.invariant == "internal":
        yield "broke", run.error.invariant, str(run.error)


class Evidence:
    def __init__(self, sightings: Sightings) -> None:
        self.polling_ns: int | None = None
        self.has_brief_points = False
        self.unjudged_worlds: Counter[str] = Counter()
        self.unjudged: dict[str, str] = {}
        """For each invariant that was UNKNOWN in some world, the first explanation."""
        self.calm_visits: dict[tuple[Any, ...], int] = {}
        """How often the calm world passes each name. Each time is a point of its own."""
        self._struck_visits: dict[tuple[Any, ...], set[int]] = {}
        self._sightings = sightings
        self._points: dict[tuple[Any, ...], tuple[Shape, frozenset[str]]] = {}
        self._struck: dict[tuple[Any, ...], set[str]] = {}
        self._judged: set[str] = set()
        self._sometimes: dict[str, bool] = {}
        self._broken: dict[str, str] = {}

    def add(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            match fact:
                case "point", name, shape, kinds:
                    self._points.setdefault(name, (shape, kinds))
                case ("brief",):
                    self.has_brief_points = True
                case "struck", name, kind, nth:
                    self._struck_visits.setdefault(name, set()).add(nth)
                    self._struck.setdefault(name, set()).add(kind)
                case "judged", invariant:
                    self._judged.add(invariant)
                case "unjudged", invariant, explanation:
                    self.unjudged.setdefault(invariant, explanation)
                case "broke", invariant, explanation:
                    self._broken.setdefault(invariant, f"{invariant}: {explanation}")
                case "sometimes", label, held:
                    self._sometimes[label] = held or self._sometimes.get(label, False)
                case "sighting", sighting:
                    self._sightings.add([sighting])
                case "crashed", process:
                    self._sightings.add((), [process])
                case "polls", period_ns:
                    self.polling_ns = min(period_ns, self.polling_ns or period_ns)

    def has_points_for(self, asked: Collection[str]) -> bool:
        return any(kind in kinds for _, kinds in self._points.values() for kind in asked)

    def doubts(self, asked: Collection[str] | None = None) -> Iterator[str]:
        """Yield each reason why finding no failure would not be a pass. `asked` are the kinds that had to strike."""
        yield from self._broken.values()
        if asked is not None:
            yield from self._unstruck(asked)
        for invariant, explanation in self.unjudged.items():
            if invariant not in self._judged:
                yield f"{invariant} was UNKNOWN in every world: {explanation}"
        for label, held in self._sometimes.items():
            if not held:
                yield f"sometimes({label!r}) was never true, so the search was vacuous"

    def _unstruck(self, asked: Collection[str]) -> Iterator[str]:
        if not asked:
            yield "no fault point, because no kind of fault is turned on"
        elif not self.has_points_for(asked):
            yield (
                f"no fault point: none of {', '.join(asked)} can strike anywhere in this subject"
                if self._points
                else "no fault point: faults strike only inside a process (world.spawn, then world.run), at a store"
                " operation, an effect or a delivery"
            )
        elif not self._struck:
            yield "no fault was injected in any world; raise the budget or the rates"

    def notes(self) -> Iterator[str]:
        yield from self._sightings.notes()
        for invariant, worlds in self.unjudged_worlds.items():
            if invariant in self._judged:
                yield f"{invariant} was UNKNOWN in {counted(worlds, 'world')}"

    def coverage(self, asked: Collection[str]) -> tuple[Coverage, ...]:
        by_shape: dict[Shape, list[tuple[frozenset[str], set[str]]]] = {}
        passed, faulted = Counter[Shape](), Counter[Shape]()
        for name, (shape, kinds) in self._points.items():
            visits = self._struck_visits.get(name, set())
            passed[shape] += len(visits.union(range(self.calm_visits.get(name, 0)))) or 1
            faulted[shape] += len(visits)
            by_shape.setdefault(shape, []).append((kinds, self._struck.get(name, set())))
        rows = []
        for shape, points in by_shape.items():
            fitting = [kind for kind in asked if any(kind in kinds for kinds, _ in points)]
            struck = tuple(kind for kind in fitting if any(kind in struck for _, struck in points))
            missed = tuple(kind for kind in fitting if kind not in struck)
            rows.append(Coverage(str(shape), passed[shape], faulted[shape], struck, missed))
        return tuple(rows)
