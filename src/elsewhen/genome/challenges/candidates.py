"""The draws that could carry out one step in one world, the likeliest first."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from elsewhen.genome.analysis.run_facts import follows_from, is_during, names_in
from elsewhen.genome.dependencies import Decisions
from elsewhen.genome.model import POINTS, Genome, Step
from elsewhen.search.mechanisms import shape_of
from elsewhen.search.planning.enumeration import partners
from elsewhen.search.planning.sizes import Sizes
from elsewhen.world.core.trace import Trace
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, Duration, Params, Phase, Sort
from elsewhen_stores.faults.points import Point


class Candidate(NamedTuple):
    cost: int
    """1 for the first point of a shape at its likeliest size. It orders candidates, and never rules one out."""
    draw: FaultDraw


class Selector:
    """The next step of a genome, in the world that the steps before it have made."""

    def __init__(self, genome: Genome, trace: Trace, calm: Trace, decisions: Decisions) -> None:
        index = len(trace.firings)
        self._step: Step = genome.mechanism[index]
        self._trace, self._decisions, self._sizes = trace, decisions, Sizes(trace)
        self._calm_names = names_in(calm)
        self._last_of_stream = {point.channel: place for place, point in enumerate(trace.points)}
        earlier = zip(genome.mechanism, trace.firings, strict=False)
        self._processes = {firing.point.process for step, firing in earlier if step.role == self._step.role}
        if self._step.relation == "on_recovery_path":
            self._processes.clear()  # another process may take the role over
        self._hints = [draw.params for draw in genome.origin.draws if draw.kind == self._step.fault and draw.params]

    def candidates(self) -> Iterator[Candidate]:
        seen: Counter[object] = Counter()
        rows = []
        for place, kind in self._openings():
            if self._allows(place, kind):
                point = self._trace.points[place]
                seen[kind, shape_of(point)] += 1
                rows.append(self._sized(place, kind, seen[kind, shape_of(point)]))
        return heapq.merge(*rows, key=lambda candidate: candidate.cost)

    def _openings(self) -> Iterator[tuple[int, str]]:
        """Yield each place and kind at which a further draw could fire."""
        trace, kinds = self._trace, self._step.kinds
        last = trace.firings[-1] if trace.firings else None
        if last is not None:
            yield from ((last.place, kind) for kind in partners(trace, last, kinds))
        places = range(0 if last is None else last.place + 1, len(trace.points))
        for kind in kinds:
            for place in reversed(places) if self._step.is_about_a_decision else places:
                if kind in trace.points[place].kinds:
                    yield place, kind

    def _allows(self, place: int, kind: str) -> bool:
        step, trace = self._step, self._trace
        point = trace.points[place]
        if (
            not POINTS[step.point].includes(point.operation)
            or (self._processes and point.process not in self._processes)
            or (step.event_kind is not None and point.row is not None and point.row[5] != step.event_kind)
            or (step.position is not None and self._last_of_stream[point.channel] != place)
        ):
            return False
        match step.relation:
            case "corrects_dependency":
                return self._decisions.is_correction(point)
            case "dependency":
                return any(self._decisions.after(point))
            case "between_effect_and_record":
                return KINDS[kind].phase is Phase.AFTER or self._first_writes.get(point.process, place) < place
            case "during_previous":
                return is_during(trace.firings[-1], point)
            case "on_recovery_path":
                return follows_from(trace.firings[-1], point, self._calm_names)
        return True

    @cached_property
    def _first_writes(self) -> dict[str | None, int]:
        points = reversed(list(enumerate(self._trace.points)))
        return {point.process: place for place, point in points if point.operation.may_write}

    def _sized(self, place: int, kind: str, rank: int) -> Iterator[Candidate]:
        point, tried = self._trace.points[place], []
        for params in self._parameters(place, kind):
            if params not in tried:
                tried.append(params)
                yield Candidate(rank * len(tried), point.draw(kind, params))

    def _parameters(self, place: int, kind: str) -> Iterable[Params]:
        point = self._trace.points[place]
        timing, options = self._step.timing, self._sizes.options(kind, point)
        if timing == "past_decision":
            return _just_past(point, (decision.time_ns for decision in self._decisions.after(point)))
        if timing == "past_later_message":
            return _just_past(point, self._later_messages(place))
        if KINDS[kind].duration is Duration.JUMP:
            sized = [*reversed(options), *self._hints]
            return [each for each in sized if timing is None or (each["by_ns"] < 0) == (timing == "backwards")]
        if KINDS[kind].duration is Duration.HOLD:
            # The longest outlasts everything, which most mechanisms want.
            far = ({**options[-1], **each} for each in _just_past(point, self._far_timers(point)))
            return [options[-1], *options, *far, *self._hints]
        return [*options, *self._hints]

    def _later_messages(self, place: int) -> Iterator[int]:
        points = self._trace.points
        later = (points[at] for at in range(place + 1, len(points)) if points[at].operation.sort is Sort.MESSAGE)
        return (each.time_ns for each in later if each.process == points[place].process)

    def _far_timers(self, point: Point) -> Sequence[int]:
        """Return the 4th, 8th, 16th and so on, since `Sizes` has the nearest."""
        first = bisect_left(self._dues, point.time_ns)
        return [self._dues[first + 2**power - 1] for power in range(2, (len(self._dues) - first).bit_length())]

    @cached_property
    def _dues(self) -> list[int]:
        return sorted({due_ns for _, due_ns in self._trace.timers})


def _just_past(point: Point, instants: Iterable[int]) -> Iterator[dict[str, int]]:
    return ({"by_ns": instant_ns - point.time_ns + 1} for instant_ns in instants)
