"""From a failing world to the fewest, earliest and shortest faults that fail in the same way."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations, islice

import attrs

from elsewhen.search.deletion import delete_down
from elsewhen.search.enumeration import Draws, draws_at
from elsewhen.search.keys import list_key
from elsewhen.search.mechanisms import Identity, failures_of, steps_of
from elsewhen.search.shapes import Step, shape_of
from elsewhen.search.sizes import Sizes
from elsewhen.world.runner import run_world
from elsewhen.world.runs import Run, discard, trace_of
from elsewhen.world.setup import Setup
from elsewhen.world.trace import Firing, Trace
from elsewhen_stores.draws import TIMED_KINDS, FaultDraw
from elsewhen_stores.faults import Faults

_REBINDING_RUNS = 40
_REBINDING_WIDTH = 3
_MOST_ROUNDS = 20


class Trials:
    """Runs lists for every shrinker of one search, and remembers what each one broke."""

    def __init__(self, setup: Setup, kinds: Collection[str], calm: Trace) -> None:
        self.kinds = kinds
        self.calm = calm
        self.runs = 0
        self._setup = setup
        self._broke: dict[int, tuple[Identity, ...]] = {}

    def run(self, draws: Draws) -> Run:
        self.runs += 1
        run = run_world(self._setup, Faults(draws))
        discard(run)
        self._broke[list_key(draws)] = tuple(failures_of(run))
        return run

    def failing(self, draws: Draws, identity: Identity) -> Run | None:
        if identity not in self._broke.get(list_key(draws), (identity,)):
            return None
        run = self.run(draws)
        return run if identity in failures_of(run) else None


class Shrinker:
    """Deleting and cutting always run to their end. The passes that look further afield share `effort` runs."""

    def __init__(self, trials: Trials, identity: Identity, failing: Run, effort: int) -> None:
        self.best = failing
        self.aliases: set[tuple[Step, ...]] = set()
        """The steps of each 1-minimal list that was passed on the way."""
        self._trials = trials
        self._identity = identity
        self._effort = effort

    def shrink(self) -> Run:
        self._delete()
        while len(self.best.draws) > 1 and self._adopt_first(self._shorter_lists()):
            self._delete()
        for _ in range(_MOST_ROUNDS):
            before = self.best.draws
            self._adopt_first(self._earlier_lists())
            for at in range(len(before)):
                self._simplify(at)
            self._delete()
            if self.best.draws == before:
                break
        return self.best

    def _adopt(self, draws: Draws) -> Draws | None:
        run = self._trials.failing(draws, self._identity)
        if run is None:
            return None
        self.best = run
        return run.draws

    def _adopt_first(self, lists: Iterable[Draws]) -> bool:
        stop, start = self._trials.runs + self._effort, self._trials.runs
        adopted = False
        for draws in lists:
            if self._trials.runs >= stop:
                break
            if adopted := self._adopt(draws) is not None:
                break
        self._effort = max(self._effort - (self._trials.runs - start), _REBINDING_RUNS)
        return adopted

    def _delete(self) -> None:
        delete_down(self.best.draws, self._adopt)
        self.aliases.add(steps_of(self.best))

    # Shorter lists that deletion cannot reach

    def _shorter_lists(self) -> Iterator[Draws]:
        draws, firings = self.best.draws, trace_of(self.best).firings
        for gone in range(len(draws)):
            # Without this draw a point may be visited fewer times, so the others may need a lower `nth`.
            rest = draws[:gone] + draws[gone + 1 :]
            yield tuple(attrs.evolve(draw, nth=max(draw.nth - (at >= gone), 0)) for at, draw in enumerate(rest))
            yield tuple(attrs.evolve(draw, nth=0) for draw in rest)
        yield from self._with_one_more((), set(steps_of(self.best)))
        for length in range(2, len(draws)):
            for chosen in islice(combinations(firings, length), 10):
                yield from islice(self._rebound((), self._trials.calm, chosen), _REBINDING_WIDTH**length)
        yield from self._with_one_more((), None)
        for wanted in (set(steps_of(self.best)), None):
            for length in range(1, len(draws) - 1):
                for kept in islice(combinations(draws, length), 20):
                    yield from self._with_one_more(kept, wanted)

    def _with_one_more(self, kept: Draws, wanted: set[Step] | None) -> Iterator[Draws]:
        trace = trace_of(self._trials.run(kept)) if kept else self._trials.calm
        sizes, kinds = Sizes(trace), self._trials.kinds
        if wanted is None:
            return ((*kept, draw) for draw in draws_at(trace.points, kinds, sizes))
        return (
            (*kept, point.draw(kind, params))
            for point in trace.points
            for kind in kinds
            if kind in point.kinds and (kind, shape_of(point)) in wanted
            for params in sizes.options(kind, point)
        )

    # The same faults at earlier points

    def _earlier_lists(self) -> Iterator[Draws]:
        draws, firings = self.best.draws, trace_of(self.best).firings
        for candidate in islice(self._rebound((), self._trials.calm, firings, draws), _REBINDING_RUNS):
            if candidate == draws:
                return
            yield candidate

    def _rebound(self, before: Draws, trace: Trace, model: Sequence[Firing], last: Draws = ()) -> Iterator[Draws]:
        """Yield lists with the model's kinds, shapes and sizes at the earliest points, going no later than `last`."""
        draw, shape = model[0].draw, shape_of(model[0].point)
        later = trace.points[trace.firings[-1].place + (trace.firings[-1].draw.kind != "pause") if before else 0 :]
        fitting = (point for point in later if draw.kind in point.kinds and shape_of(point) == shape)
        for point in islice(fitting, _REBINDING_RUNS if len(model) == 1 and not before and last else _REBINDING_WIDTH):
            bound = (*before, point.draw(draw.kind, draw.params))
            if len(model) == 1:
                yield bound
            elif (run := self._trials.run(bound)).draws == bound:
                yield from self._rebound(bound, trace_of(run), model[1:], last)
            if bound == last[: len(bound)]:
                return

    # Simpler faults

    def _simplify(self, at: int) -> None:
        trace = trace_of(self.best)
        if at >= len(trace.firings):
            return
        draw, point, place, _ = trace.firings[at]
        if draw.kind == "crash" and "crash_after" in self._trials.kinds:
            # Dying before one operation is often dying after the one before, which says more.
            earlier = next((other for other in reversed(trace.points[:place]) if other.process == point.process), None)
            if earlier is not None and "crash_after" in earlier.kinds:
                self._swap(at, earlier.draw("crash_after", {}))
        elif draw.kind == "stale" and draw.params and not self._swap(at, point.draw("stale", {})):
            self._cut(at, "count", 1, [])
        elif draw.kind == "duplicate" and (not draw.params or self._swap(at, point.draw("duplicate", {}))):
            return
        elif draw.kind in TIMED_KINDS:
            options = Sizes(self._trials.calm).options(draw.kind, point)
            self._cut(at, "by_ns", 0, [abs(option.get("by_ns", 0)) for option in options])

    def _cut(self, at: int, name: str, harmless: int, landmarks: Iterable[int]) -> None:
        """Cut a size to where one less no longer fails. Landmarks come first, since failing need not be monotonic."""
        draws = self.best.draws
        draw = draws[at]
        size = draw.by_ns if name == "by_ns" else draw.params[name]
        sign, failing = -1 if size < 0 else 1, abs(size)

        def fails_at(amount: int) -> bool:
            return self._swap(at, attrs.evolve(draw, params={name: sign * amount}), draws)

        for landmark in sorted({1, *landmarks, failing}):
            if harmless < landmark < failing:
                harmless, failing = (harmless, landmark) if fails_at(landmark) else (landmark, failing)
        probe = failing - 1  # a landmark is often the threshold itself
        while failing - harmless > 1 and len(self.best.draws) == len(draws):
            harmless, failing = (harmless, probe) if fails_at(probe) else (probe, failing)
            probe = (harmless + failing) // 2

    def _swap(self, at: int, draw: FaultDraw, draws: Draws | None = None) -> bool:
        draws = draws or self.best.draws
        return self._adopt((*draws[:at], draw, *draws[at + 1 :])) is not None
