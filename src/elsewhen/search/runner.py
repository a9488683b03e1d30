"""Running one plan, and keeping the little of its world that the search needs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from typing import Any

from elsewhen.search.learning.branches import Branches
from elsewhen.search.learning.novelty import Tally, features_of, rare_among
from elsewhen.search.learning.situations import Situations
from elsewhen.search.mechanisms import Step, causes_of, failures_of, shape_of, steps_of
from elsewhen.search.plans import (
    KEYED_DRAWS,
    OPENING_DRAWS,
    Baseline,
    Branch,
    Calm,
    Fact,
    Plan,
    Result,
    Watch,
    prefix_keys,
)
from elsewhen.search.results.determinism import running
from elsewhen.search.results.evidence import verdict_facts
from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.trace import Trace
from elsewhen.world.run import Run, keep, trace_of
from elsewhen.world.set_orders import REVERSED, reordered
from elsewhen.world.setup import Setup
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.points import name_of
from elsewhen_stores.faults.rates import Odds, RateChooser

_BRANCH_POINTS = 100


class PlanRunner:
    """Runs plans. It reports each fact once, so a passing world leaves almost nothing behind."""

    def __init__(self, setup: Setup, baseline: Baseline, max_faults: int, watch: Callable[[Run], object] | None = None):
        self._setup = setup
        self._baseline = baseline
        self._max_faults = max_faults
        self._watch = watch
        self._odds = Odds(baseline.rates, baseline.sizes.pick)
        self._told: set[Fact] = set()
        self._names: set[tuple[Any, ...]] = set()
        self._shapes = set(baseline.shapes)
        self._steps: set[Step] = set()
        self._tally = Tally()

    def take_over(self, tally: Tally) -> None:
        """Do not report what other runners have shown to be common."""
        self._tally.take_over(tally)

    def run(self, plan: Plan) -> Result:
        situations = Situations()
        faults = self.faults_for(plan, situations)
        branches = Branches(faults.trail.visits, may_monitor=True)
        with ExitStack() as stack:
            with branches if plan.watch is Watch.BRANCHES else nullcontext():
                run = stack.enter_context(running(self._setup, faults))
            if self._watch is not None:
                self._watch(run)
            result = self._with_sets_reversed(run, self.summarise(run, plan))
        if not plan.watch or not result.applied or result.failures or result.doubted or result.undecided:
            return result
        trace = trace_of(run)
        inherited = trace.firings[len(plan.listed) - 1].place if plan.listed else -1
        struck, taken = [firing.place for firing in trace.firings], branches.taken.items()
        if any(place > inherited and self._tally.is_rare(each, bisect_left(struck, place)) for each, place in taken):
            # A cache takes other branches when it is cold, and whether it was depends on the worker.
            branches = self._traced(Faults(run.draws), may_monitor=True)[1]
        features = features_of(trace, situations) | branches.taken
        own = {each: place for each, place in features.items() if place > inherited}
        return result._replace(draws=run.draws, reached=rare_among(own, trace, situations, self._tally))

    def watch_calm(self) -> Calm:
        situations, faults = Situations(), Faults()
        situations.watch(faults)
        trace, branches = self._traced(faults)
        reached = rare_among(features_of(trace, situations) | branches.taken, trace, situations, Tally())
        return Calm(trace.points, reached, branches.instructions)

    def _traced(self, faults: Faults, *, may_monitor: bool = False) -> tuple[Trace, Branches]:
        with Branches(faults.trail.visits, may_monitor=may_monitor) as branches, running(self._setup, faults) as run:
            return trace_of(run), branches

    def faults_for(self, plan: Plan, situations: Situations) -> Faults:
        if plan.rest is None or isinstance(plan.rest, int):
            chooser = None if plan.rest is None else RateChooser(plan.rest, self._odds)
            faults = Faults(plan.listed, chooser, self._max_faults)
        else:
            faults = Faults(plan.listed, plan.rest.chooser(self._baseline, plan.listed, situations), plan.rest.most)
        if plan.watch:
            situations.watch(faults)
        return faults

    def summarise(self, run: Run, plan: Plan) -> Result:
        failures = tuple(failures_of(run)) if run.verdicts else ()
        doubted, checks = trace_of(run).doubted, run.verdicts[run.error is not None :]
        facts = [fact for fact in self._facts(run) if fact not in self._told]
        self._told.update(facts)
        shapes = {fact[2] for fact in facts if fact[0] == "point"} - self._shapes
        self._shapes |= shapes
        steps = steps_of(run) if facts or failures else ()
        has_new_step = not self._steps.issuperset(steps)
        self._steps.update(steps)
        keys = prefix_keys(run.draws) if plan.is_swarmed else []
        return Result(
            failures=failures,
            undecided=isinstance(run.error, WorldFailure) and not run.error.certain,
            applied=not run.unapplied,
            openings=keys[:KEYED_DRAWS],
            key=(keys or [0])[-1] if plan.is_swarmed else None,
            facts=facts,
            draws=run.draws if failures or doubted or plan.audited or facts else (),
            steps=steps if failures else (),
            causes=causes_of(run) if failures else (),
            firsts=[*steps, *shapes] if facts else (),
            records=keep(run).store.read_all()[:-1] if (plan.audited or shapes) and not failures else (),
            digest=keep(run).digest if has_new_step and not failures else None,
            branches=list(_branches(run)) if plan.branches and not failures else (),
            unjudged=[each.invariant for each in checks if each.outcome is Outcome.UNKNOWN],
            doubted=doubted,
        )

    def _with_sets_reversed(self, run: Run, result: Result) -> Result:
        """Run a passing world again with its sets reversed, so that each pair of elements is tried in both orders."""
        if self._setup.set_order or not trace_of(run).follows_set_order or run.error is not None or result.failures:
            return result
        other = reordered(self._setup, REVERSED, run.draws)
        return result._replace(reordered=other.draws) if other.outcome is Outcome.FAIL else result

    def _facts(self, run: Run) -> Iterator[Fact]:
        trace, names = trace_of(run), self._names
        if not names.issuperset(map(name_of, trace.trail.visits)):
            for point in trace.points:
                if point.name not in names:
                    names.add(point.name)
                    yield "point", point.name, shape_of(point), point.kinds
                    if point.operation.is_brief:
                        yield ("brief",)
        for firing in trace.firings:
            yield "struck", firing.point.name, firing.draw.kind, firing.point.nth
        for fact in verdict_facts(run):
            if fact[:2] not in self._told:  # explanations can differ in every world; the first will do
                yield fact
                self._told.add(fact[:2])
        for label, held in trace.sometimes.items():
            yield "sometimes", label, held
        for what, site in trace.entropy.items():
            yield "entropy", what, site
        for sighting in trace.sightings.values():
            yield "sighting", sighting
        for process in sorted(trace.crashed) if trace.crashed else ():
            yield "crashed", process
        if period_ns := self._baseline.sizes.polling_period(trace):
            yield "polls", 1 << period_ns.bit_length()


def _branches(run: Run) -> Iterator[Branch]:
    trace = trace_of(run)
    places = [firing.place for firing in trace.firings[:OPENING_DRAWS]] + [len(trace.points)]
    for count in range(1, min(len(places), OPENING_DRAWS)):
        if points := trace.points[places[count - 1] + 1 : places[count] + 1][:_BRANCH_POINTS]:
            yield Branch(run.draws[:count], points)
