"""Other lists that may fail in the same way, for when deleting draws gets no further, and the runner of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, islice

import attrs

from elsewhen.search.learning.situations import Situations
from elsewhen.search.mechanisms import Identity, failures_of, shape_of
from elsewhen.search.planning.enumeration import draws_at, extensions
from elsewhen.search.planning.sizes import Sizes
from elsewhen.search.plans import list_key
from elsewhen.search.results.determinism import running
from elsewhen.world.core.trace import Firing, Trace
from elsewhen.world.run import Run, trace_of
from elsewhen.world.setup import Setup
from elsewhen_stores.faults.draws import MAX_DURATION_NS, Draws
from elsewhen_stores.faults.injector import Chooser, Faults
from elsewhen_stores.faults.kinds import KINDS, Action, with_action
from elsewhen_stores.faults.points import Point

_WIDTH = 3
_EARLIER_LISTS = 40
_SUBSETS = 12
_SINGLES, _PAIRS = 150, 600
_TIMERS_IN_A_RUN = 100
"""A long world, as of a cluster that polls, counts as several runs. Time would not be the same on every machine."""


class Trials:
    """Remembers what each list broke, so that none is run twice for the same answer."""

    def __init__(self, setup: Setup, kinds: Collection[str], calm: Trace) -> None:
        self.kinds = kinds
        self.calm = calm
        self.runs = 0
        self.on_run: Callable[[], object] = bool
        self._setup = setup
        self._broke: dict[int, tuple[Identity, ...]] = {}

    def run(self, draws: Draws, chooser: Chooser | None = None, situations: Situations | None = None) -> Run:
        self.on_run()
        faults = Faults(draws, chooser)
        if situations is not None:
            situations.watch(faults)
        with running(self._setup, faults) as run:
            self.runs += 1 + len(trace_of(run).timers) // _TIMERS_IN_A_RUN
            self._broke[list_key(draws if chooser is None else run.draws)] = tuple(failures_of(run))
        return run

    def failing(self, draws: Draws, identity: Identity) -> Run | None:
        if identity not in self._broke.get(list_key(draws), (identity,)):
            return None
        run = self.run(draws)
        return run if identity in failures_of(run) else None


def shorter_lists(trials: Trials, trace: Trace) -> Iterator[Draws]:
    """Yield lists shorter than the one that made a trace, the likeliest first."""
    firings = trace.firings
    draws = tuple(firing.draw for firing in firings)
    steps = {(firing.draw.kind, shape_of(firing.point)) for firing in firings}

    def is_alike(kind: str, point: Point) -> bool:
        return (kind, shape_of(point)) in steps

    for gone in range(len(draws)):
        yield tuple(attrs.evolve(draw, nth=0) for draw in draws[:gone] + draws[gone + 1 :])
    yield from islice(_late_by_as_much(trials, trace), _SINGLES)
    yield from _with_one_more(trials, (), is_alike)
    # A run of faults that keeps one process down can often give way to one or two that take its message away.
    clusters = _clusters(firings)
    for process, rest in clusters:
        yield from islice(_with_one_more(trials, rest, _in_process(process)), _SINGLES)
        yield from islice(_with_one_more(trials, rest), _SINGLES)
    for length in range(2, min(len(draws), 5)):
        for chosen in islice(combinations(firings, length), _SUBSETS):
            yield from _rebound(trials, (), trials.calm, chosen, _WIDTH)
    for process, rest in clusters:
        if len(rest) + 2 < len(draws):
            yield from islice(_with_two_more(trials, rest, process), _PAIRS)
    yield from _with_one_more(trials, ())
    subsets = [kept for length in range(1, len(draws) - 1) for kept in islice(combinations(draws, length), _SUBSETS)]
    for kept in subsets:
        yield from _with_one_more(trials, kept, is_alike)
    for kept in [rest for _, rest in clusters] + subsets:
        yield from _with_one_more(trials, kept)


def earlier_lists(trials: Trials, firings: Sequence[Firing]) -> Iterator[Draws]:
    """Yield the same faults at earlier points, the earliest first."""
    draws = tuple(firing.draw for firing in firings)
    width = _EARLIER_LISTS if len(draws) == 1 else _WIDTH
    for candidate in islice(_rebound(trials, (), trials.calm, firings, width, draws), _EARLIER_LISTS):
        if candidate != draws:
            yield candidate


def earlier_namesakes(trace: Trace, at: int) -> Iterator[Draws]:
    """Move one fault to earlier points that may be the same line for another entity, as "alice" is to "bob"."""
    draws = tuple(firing.draw for firing in trace.firings)
    draw, shape = draws[at], shape_of(trace.firings[at].point)
    namesakes = (
        (*draws[:at], point.draw(draw.kind, draw.params), *draws[at + 1 :])
        for point in trace.points[trace.firings[at - 1].place + 1 if at else 0 : trace.firings[at].place]
        if draw.kind in point.kinds
        and (other := shape_of(point)) != shape
        and (other.op, other.detail) == (shape.op, shape.detail)
    )
    return islice(namesakes, _EARLIER_LISTS if len(draws) == 1 else _WIDTH)


def _late_by_as_much(trials: Trials, trace: Trace) -> Iterator[Draws]:
    """Several faults may only add up to making one thing late. Yield single draws that do that, the latest first."""
    calm = {point.name: point for point in reversed(trials.calm.points)}
    kinds = [*with_action(trials.kinds, Action.DELAY), *with_action(trials.kinds, Action.HOLD)]
    held_ns: Counter[int] = Counter()
    for firing in trace.firings:
        held_ns[firing.place] += firing.draw.by_ns if KINDS[firing.draw.kind].postpones else 0
    for place, point in reversed(list(enumerate(trace.points))):
        on_time = calm.get(point.name)
        if on_time is not None and (late_ns := point.time_ns + held_ns[place] - on_time.time_ns) > 0:
            for kind in kinds:
                if kind.name in point.kinds:
                    yield (on_time.draw(kind.name, {"by_ns": min(late_ns, MAX_DURATION_NS), **kind.sizes[0]}),)


def _clusters(firings: Sequence[Firing]) -> list[tuple[str | None, Draws]]:
    """For each shape or process with several faults: its process, and the draws that are left without them."""
    groups: dict[object, list[Firing]] = {}
    for firing in firings:
        groups.setdefault(shape_of(firing.point), []).append(firing)
        groups.setdefault(firing.point.process, []).append(firing)
    clusters = (
        (group[0].point.process, tuple(firing.draw for firing in firings if firing not in group))
        for group in groups.values()
        if len(group) > 1
    )
    return list(dict.fromkeys(clusters))


def _in_process(process: str | None) -> Callable[[str, Point], bool]:
    return lambda kind, point: point.process == process


def _with_one_more(trials: Trials, kept: Draws, wanted: Callable[[str, Point], bool] | None = None) -> Iterator[Draws]:
    trace = trace_of(trials.run(kept)) if kept else trials.calm
    return ((*kept, draw) for draw in draws_at(trace.points, trials.kinds, Sizes(trace), wanted))


def _with_two_more(trials: Trials, kept: Draws, process: str | None) -> Iterator[Draws]:
    for longer in _with_one_more(trials, kept, _in_process(process)):
        trace = trace_of(trials.run(longer))
        added = [firing for firing in trace.firings if firing.draw == longer[-1]]
        for draw in extensions(trace, trials.kinds, added[0]) if added else ():
            if draw.process == process:
                yield (*longer, draw)


def _rebound(
    trials: Trials, before: Draws, trace: Trace, model: Sequence[Firing], width: int, last: Draws = ()
) -> Iterator[Draws]:
    """Yield lists with the model's kinds, shapes and sizes at the earliest points, going no later than `last`."""
    draw, shape = model[0].draw, shape_of(model[0].point)
    start = trace.firings[-1].place + (not KINDS[before[-1].kind].precedes(KINDS[draw.kind])) if before else 0
    fitting = (point for point in trace.points[start:] if draw.kind in point.kinds and shape_of(point) == shape)
    for point in islice(fitting, width):
        bound = (*before, point.draw(draw.kind, draw.params))
        if len(model) == 1:
            yield bound
        elif (run := trials.run(bound)).draws == bound:
            yield from _rebound(trials, bound, trace_of(run), model[1:], width if len(bound) < 3 else 1, last)
        if bound == last[: len(bound)]:
            return
