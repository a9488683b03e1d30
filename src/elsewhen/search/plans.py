"""One world of a search: what to run, and the little that is kept of it. Both can cross to another process."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from elsewhen.search.keys import prefix_keys
from elsewhen.search.mechanisms import Cause, Identity, causes_of, failures_of, steps_of
from elsewhen.search.shapes import Step, shape_of
from elsewhen.search.storms import Storm, StormSpec, Terrain
from elsewhen.world.core.errors import BackendDown, WorldFailure
from elsewhen.world.run import Run, discard, keep, trace_of
from elsewhen.world.runner import run_world
from elsewhen.world.set_orders import REVERSED, reordered
from elsewhen.world.setup import Setup
from elsewhen_invariants import Outcome
from elsewhen_spi import Record
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.points import Point, name_of
from elsewhen_stores.faults.rates import Odds, RateChooser

KEYED_DRAWS = 12
"""Lists up to this long are remembered whole, so that enumeration can skip them."""
OPENING_DRAWS = 4

_BRANCH_POINTS = 100

Fact: TypeAlias = tuple[Any, ...]
"""Something that a world showed, as a tag and its details. `Evidence` reads them."""


class Plan(NamedTuple):
    listed: Draws = ()
    rest: StormSpec | int | None = None
    """What follows the listed draws: a storm, plain random faults from this seed, or nothing."""
    audited: bool = False
    """Whether to keep the records, to compare with a second run."""
    branches: bool = False
    """Whether to keep the points that follow each of the first few draws."""


class Branch(NamedTuple):
    """Draws that have been seen to fire, and the points that come next."""

    draws: Draws
    points: Sequence[Point]


class Result(NamedTuple):
    failures: tuple[Identity, ...] = ()
    undecided: bool = False
    """It ran out of steps during a pause or delay, so it proves nothing."""
    applied: bool = True
    openings: Sequence[int] = ()
    """For a swarm world, the keys of its first few prefixes."""
    key: int | None = None
    """For a swarm world, the key of its whole list, if that is short."""
    facts: Sequence[Fact] = ()
    draws: Draws = ()
    """Kept only if the world failed, is audited or showed a new fact."""
    steps: tuple[Step, ...] = ()
    """These and `causes` are kept only if it failed."""
    causes: tuple[Cause, ...] = ()
    firsts: Sequence[Hashable] = ()
    """With a new fact: its steps, and the shapes that it reached and the calm world does not."""
    records: Sequence[Record] = ()
    """Kept if it passed, and is audited or may be the first on some path."""
    branches: Sequence[Branch] = ()
    unjudged: Sequence[str] = ()
    """The invariants that were UNKNOWN."""
    doubted: str | None = None
    """What broke, if an escape keeps that from being a failure."""
    reordered: Draws | None = None
    """If it passed, those of its draws that fail with its sets in reverse."""


class Prober:
    """Runs plans. It reports each fact once, so a passing world leaves almost nothing behind."""

    def __init__(self, setup: Setup, terrain: Terrain, max_faults: int, watch: Callable[[Run], object] | None = None):
        self._setup = setup
        self._terrain = terrain
        self._max_faults = max_faults
        self._watch = watch
        self._odds = Odds(terrain.rates, terrain.sizes.pick)
        self._told: set[Fact] = set()
        self._names: set[tuple[Any, ...]] = set()
        self._shapes = set(terrain.shapes)

    def take_over(self, other: Prober) -> None:
        """Keep quiet about all that another has reported."""
        self._told |= other._told
        self._names |= other._names
        self._shapes |= other._shapes

    def probe(self, plan: Plan) -> Result:
        run = run_world(self._setup, self.faults_for(plan))
        try:
            if isinstance(run.error, BackendDown):
                raise run.error
            if self._watch is not None:
                self._watch(run)
            return self._with_sets_reversed(run, self.summarise(run, plan))
        finally:
            discard(run)

    def faults_for(self, plan: Plan) -> Faults:
        if isinstance(plan.rest, StormSpec):
            return Faults(plan.listed, Storm(self._terrain, plan.rest, plan.listed), plan.rest.most)
        return Faults(plan.listed, None if plan.rest is None else RateChooser(plan.rest, self._odds), self._max_faults)

    def summarise(self, run: Run, plan: Plan) -> Result:
        failures = tuple(failures_of(run)) if run.verdicts else ()
        doubted = trace_of(run).doubted
        facts = [fact for fact in self._facts(run) if fact not in self._told]
        self._told.update(facts)
        short = len(run.draws) <= KEYED_DRAWS
        shapes = {fact[2] for fact in facts if fact[0] == "point"} - self._shapes
        self._shapes |= shapes
        keys = (
            prefix_keys(run.draws if short else run.draws[:OPENING_DRAWS]) if isinstance(plan.rest, StormSpec) else []
        )
        return Result(
            failures,
            isinstance(run.error, WorldFailure) and not run.error.certain,
            not run.unapplied,
            keys[:OPENING_DRAWS],
            keys[-1] if keys and short else None,
            facts,
            run.draws if failures or doubted or plan.audited or facts else (),
            steps_of(run) if failures else (),
            causes_of(run) if failures else (),
            [*steps_of(run), *shapes] if facts else (),
            keep(run).store.read_all()[:-1] if (plan.audited or shapes) and not failures else (),
            list(_branches(run)) if plan.branches and not failures else (),
            [each.invariant for each in run.verdicts[run.error is not None :] if each.outcome is Outcome.UNKNOWN],
            doubted,
        )

    def _with_sets_reversed(self, run: Run, result: Result) -> Result:
        """Between them, an order and its reverse put each element both before and after each other one."""
        if self._setup.set_order or not trace_of(run).follows_set_order or run.error is not None or result.failures:
            return result
        other = reordered(self._setup, REVERSED, run.draws)
        return result._replace(reordered=other.draws) if other.outcome is Outcome.FAIL else result

    def _facts(self, run: Run) -> Iterator[Fact]:
        trace, names = trace_of(run), self._names
        if not names.issuperset(map(name_of, trace.trail.visits)):
            for point in trace.points:
                if point[:4] not in names:
                    names.add(point[:4])
                    yield "point", point[:4], shape_of(point), point.kinds
        for firing in trace.firings:
            yield "struck", firing.point[:4], firing.draw.kind
        for verdict in run.verdicts[run.error is not None :]:
            if verdict.outcome is not Outcome.UNKNOWN:
                yield "judged", verdict.invariant
            elif (heading := ("broke" if verdict.error else "unjudged", verdict.invariant)) not in self._told:
                self._told.add(heading)  # explanations can differ in every world; the first will do
                yield *heading, verdict.explanation or ", ".join(verdict.missing)
        for label, held in trace.sometimes.items():
            yield "sometimes", label, held
        for what, site in trace.entropy.items():
            yield "entropy", what, site
        for sighting in trace.sightings.values():
            yield "sighting", sighting
        for process in sorted(trace.crashed) if trace.crashed else ():
            yield "crashed", process
        if isinstance(run.error, WorldFailure) and run.error.invariant == "internal":
            yield "broke", run.error.invariant, str(run.error)
        if period_ns := self._terrain.sizes.polling_period(trace):
            yield "polls", 1 << period_ns.bit_length()


def _branches(run: Run) -> Iterator[Branch]:
    trace = trace_of(run)
    places = [firing.place for firing in trace.firings[:OPENING_DRAWS]] + [len(trace.points)]
    for count in range(1, min(len(places), OPENING_DRAWS)):
        if points := trace.points[places[count - 1] + 1 : places[count] + 1][:_BRANCH_POINTS]:
            yield Branch(run.draws[:count], points)
