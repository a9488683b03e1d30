"""Running worlds of one subject, and trying one genome on it: every binding of its steps, the likeliest first."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

import attrs

from elsewhen.genome.analysis.run_facts import RunFacts
from elsewhen.genome.analysis.violations import Damage, FiredFault, Repeats
from elsewhen.genome.challenges.candidates import Candidate, Selector
from elsewhen.genome.dependencies import Decisions
from elsewhen.genome.diagnosis.api import diagnose_run
from elsewhen.genome.diagnosis.causes import NO_REPEATS, REPEATS
from elsewhen.genome.model import Genome, Step, orders_of
from elsewhen.search.mechanisms import Identity, Mechanism, failures_of, mechanism_of
from elsewhen.search.plans import Fact
from elsewhen.search.results.determinism import check_again, confirm, record_run, running
from elsewhen.search.results.evidence import Evidence, verdict_facts
from elsewhen.search.results.reports import NOT_DETERMINISTIC, Failure, failure_of
from elsewhen.search.shrinking.alternatives import Trials
from elsewhen.search.shrinking.shrinker import Shrinker
from elsewhen.world.core.sightings import Sightings
from elsewhen.world.run import Run, trace_of
from elsewhen.world.setup import Setup
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.draws import Draws, FaultDraw
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import KINDS

Wanted: TypeAlias = Callable[[int, FaultDraw], bool]
"""Whether to try a draw for the step with this index."""


class Experiments:
    """Use it inside a `session`. Making it, and `failure`, raise `NotDeterministic` if two like worlds differ."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._recorded = record_run(setup, (), memory=True)
        self.calm = RunFacts(self._recorded.run)
        self.decisions = Decisions(self.calm.trace)
        self._repeats = Repeats(self.calm, lambda draws: self.run(draws, fully=True))
        self._causes: dict[tuple[Identity, Mechanism], str | None] = {}
        self.passed: dict[str, list[Fact]] = {}
        """By their draws, what passing worlds have shown. Many genomes of a scan have the same bindings."""
        self.check_calm()

    def check_calm(self) -> None:
        check_again(self.setup, self._recorded)

    def run(self, draws: Draws, *, fully: bool = False) -> RunFacts:
        with running(self.setup, Faults(draws)) as run:
            self.setup.sightings.add(trace_of(run).sightings.values(), trace_of(run).crashed)
            return RunFacts(run, fully=fully)

    def damage(self, failing: RunFacts) -> Damage:
        """Where something is repeated, a diagnosis has the last word on whether that is the harm."""
        suspects, surplus = self._repeats.suspects(failing), failing.work_beyond(self.calm)
        identity = next((each for each in failing.failures if each not in self.calm.failures), None)
        if surplus and identity is not None and KINDS[failing.run.draws[-1].kind].interrupts:
            cause = self.cause_of(failing, identity)
            suspects = set() if cause in NO_REPEATS else (suspects or surplus) if cause in REPEATS else suspects
        return Damage(self.calm, failing, suspects)

    def cause_of(self, failing: RunFacts, identity: Identity) -> str | None:
        """Return a failure's diagnosis. The same faults at the same lines are taken to get the same one."""
        key = identity, mechanism_of(failing.run)
        if key not in self._causes:
            diagnosis = diagnose_run(failing.run, identity)
            self._causes[key] = None if diagnosis is None else diagnosis.name
        return self._causes[key]

    def breaks(self, draws: Draws, identity: Identity) -> bool:
        return identity in self.run(draws).failures

    def shrunk(self, failing: RunFacts, identity: Identity, keeps: Callable[[RunFacts], bool] | None = None) -> Draws:
        """Delete draws and cut their sizes, as far as the failure lasts and `keeps` allows."""
        kinds = {draw.kind for draw in failing.run.draws}
        trials = _SameMechanismTrials(self, kinds, keeps or (lambda facts: True))
        return Shrinker(trials, identity, failing.run, effort=0).shrink().draws

    def failure(self, draws: Draws, identity: Identity, found_at: int) -> Failure:
        run = confirm(self.setup, self._recorded, identity, draws)
        return failure_of(run, failures_of(run)[identity], found_at)


class _SameMechanismTrials(Trials):
    """To the shrinker, a list that fails by another mechanism does not fail."""

    def __init__(self, experiments: Experiments, kinds: set[str], keeps: Callable[[RunFacts], bool]) -> None:
        super().__init__(experiments.setup, kinds, experiments.calm.trace)
        self._experiments = experiments
        self._keeps = keeps

    def failing(self, draws: Draws, identity: Identity) -> Run | None:
        facts = self._experiments.run(draws)
        return facts.run if identity in facts.failures and self._keeps(facts) else None


class _Branch(NamedTuple):
    """The draws that are still to be tried after some earlier ones."""

    order: Genome
    cost: int
    before: Draws
    candidates: Iterator[Candidate]


class Attempt:
    def __init__(self, genome: Genome, experiments: Experiments, *, trusting: bool = False) -> None:
        """If `trusting`, harm at a call with no key counts as work done twice, since the journal cannot tell."""
        self._trusting = trusting
        self.bindings = 0
        self.worlds = 0
        self.bounded = False
        """Whether the budget ran out with bindings left."""
        self.unjudged = 0
        self.unchecked_decisions = 0
        """Bindings that changed a decision, and yet broke no check."""
        self.others: dict[Identity, RunFacts] = {}
        """The first world to fail each check by some other mechanism."""
        self._genome = genome
        self._orders = orders_of(genome)
        self._experiments = experiments
        self._evidence = Evidence(Sightings())
        self._unfired: FaultDraw | None = None

    def run(self, budget: int, wanted: Wanted | None = None) -> tuple[RunFacts, Identity] | None:
        """Return the first world that fails by the genome's mechanism. `wanted` narrows the draws to try."""
        experiments, tickets = self._experiments, count()
        queue: list[tuple[int, int, FaultDraw, _Branch]] = []

        def offer(branch: _Branch) -> None:
            allowed = (each for each in branch.candidates if wanted is None or wanted(len(branch.before), each.draw))
            if (candidate := next(allowed, None)) is not None:
                # Among equals the newest comes first, so that whole bindings come early.
                heapq.heappush(queue, (branch.cost * candidate.cost, -next(tickets), candidate.draw, branch))

        def grow(order: Genome, cost: int, facts: RunFacts, decisions: Decisions) -> None:
            candidates = Selector(order, facts.trace, experiments.calm.trace, decisions).candidates()
            offer(_Branch(order, cost, facts.run.draws, candidates))

        self._observe(experiments.calm.run)
        for order in self._orders:
            grow(order, 1, experiments.calm, experiments.decisions)
        while queue and self.worlds < budget:
            cost, _, draw, branch = heapq.heappop(queue)
            offer(branch)
            draws = (*branch.before, draw)
            self.worlds += 1
            if len(draws) == len(self._genome.mechanism) and (shown := experiments.passed.get(repr(draws))):
                self.bindings += 1
                self._evidence.add(shown)
                continue
            facts = experiments.run(draws)
            if facts.run.ok and not facts.run.unapplied and not facts.trace.decisions:
                experiments.passed[repr(draws)] = [*verdict_facts(facts.run), ("judged", "max_steps")]
            if identity := self._judge(facts):
                return facts, identity
            run = facts.run
            if len(run.draws) < len(self._genome.mechanism) and run.error is None and not run.unapplied:
                grow(branch.order, cost, facts, Decisions(facts.trace))
        self.bounded = bool(queue)
        return None

    def is_mechanism(self, facts: RunFacts, identity: Identity) -> bool:
        """Whether a world fails as the genome says: by its steps, all of them needed, and with its class of harm.

        WORLDLINE asks only that the world fails, so some of the steps of its genomes are enough.
        """
        draws = facts.run.draws
        if len(draws) != len(self._genome.mechanism) and not self._genome.has_literals:
            return False
        if self._genome.cause is not None:
            return self._experiments.cause_of(facts, identity) == self._genome.cause
        damage = self._experiments.damage(facts)
        if not self._is_its_harm(damage, identity):
            return False
        faults = [FiredFault(damage, index) for index in range(len(draws))]
        return any(
            all(fired.fits(step) for fired, step in zip(faults, steps, strict=True))
            and not any(self._experiments.breaks(miss, identity) for miss in _near_misses(steps, faults))
            for steps in dict.fromkeys(order.mechanism[: len(draws)] for order in self._orders)
        )

    def doubts(self) -> list[str]:
        """Return each reason why finding nothing would mean nothing."""
        doubts = list(self._evidence.doubts())
        if self._unfired is not None:
            doubts.append(
                f"{self._unfired!r} never fired, though an earlier run reached its point: {NOT_DETERMINISTIC}"
            )
        if self.bindings and self.unjudged >= self.bindings and not doubts:
            doubts.append(f"no binding could be judged: {'; '.join(self._evidence.unjudged.values())}")
        return doubts

    def _judge(self, facts: RunFacts) -> Identity | None:
        calm, run = self._experiments.calm, facts.run
        self._observe(run)
        fresh = [identity for identity in facts.failures if identity not in calm.failures]
        is_whole = len(run.draws) == len(self._genome.mechanism) or run.error is not None
        if is_whole:
            self.bindings += 1
            self.unjudged += any(verdict.outcome is Outcome.UNKNOWN for verdict in run.verdicts)
            if self._genome.violates == "wrong_decision" and not facts.failures:
                self.unchecked_decisions += _options(facts) != _options(calm)
        # A decision's own check names the cause better than an assertion about its consequences does.
        for identity in sorted(fresh, key=lambda identity: not facts.failures[identity].witness):
            if self.is_mechanism(facts, identity):
                self.bindings += not is_whole
                return identity
        for identity in fresh:
            self.others.setdefault(identity, facts)
        return None

    def _observe(self, run: Run) -> None:
        self._evidence.add(verdict_facts(run))
        self._unfired = self._unfired or next(iter(run.unapplied), None)
        if run.error is None:
            self._evidence.add([("judged", "max_steps")])
        elif (ending := run.verdicts[0]).outcome is Outcome.UNKNOWN:
            self._evidence.add([("unjudged", ending.invariant, ending.explanation)])

    def _is_its_harm(self, damage: Damage, identity: Identity) -> bool:
        genome, calm = self._genome, self._experiments.calm
        if genome.invariant is not None:
            declared = any(verdict.invariant == genome.invariant for verdict in calm.run.verdicts)
            return identity.invariant == genome.invariant or not declared
        classes = damage.classes(damage.failing.failures[identity])
        return genome.violates in classes or (self._trusting and "wrong_outcome" in classes and damage.may_hide_repeat)


def _near_misses(steps: Sequence[Step], faults: Sequence[FiredFault]) -> Iterator[Draws]:
    """Yield lists that lack something which the steps call essential, and so must not fail."""
    draws = tuple(fired.draw for fired in faults)
    for at, (step, fired) in enumerate(zip(steps, faults, strict=True)):
        before, after = draws[:at], draws[at + 1 :]
        if len(draws) > 1:
            yield (*before, *after)
        if step.position is not None and (earlier := fired.earlier_message()) is not None:
            yield (*before, earlier.draw(fired.draw.kind, fired.draw.params), *after)
        if step.timing == "past_later_message":
            yield (*before, attrs.evolve(fired.draw, params={"by_ns": fired.draw.by_ns - 1}), *after)


def _options(facts: RunFacts) -> Counter[tuple[str, str, str]]:
    return Counter((decision.process, decision.name, repr(decision.option)) for decision in facts.trace.decisions)
