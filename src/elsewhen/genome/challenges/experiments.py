"""Running worlds of one subject, for any number of genomes."""

from __future__ import annotations

from collections.abc import Callable

from elsewhen.genome.analysis.run_facts import RunFacts
from elsewhen.genome.analysis.violations import Damage, Repeats
from elsewhen.genome.dependencies import Decisions
from elsewhen.search.mechanisms import Identity, failures_of
from elsewhen.search.results.determinism import check_again, confirm, record_run, running
from elsewhen.search.results.reports import Failure, failure_of
from elsewhen.search.shrinking.alternatives import Trials
from elsewhen.search.shrinking.shrinker import Shrinker
from elsewhen.world.run import Run, trace_of
from elsewhen.world.setup import Setup
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.injector import Faults


class Experiments:
    """Use it inside a `session`. Making it, and `failure`, raise `NotDeterministic` if two like worlds differ."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._recorded = record_run(setup, (), memory=True)
        self.calm = RunFacts(self._recorded.run)
        self.decisions = Decisions(self.calm.trace)
        self._repeats = Repeats(self.calm, lambda draws: self.run(draws, fully=True))
        self.check_calm()

    def check_calm(self) -> None:
        check_again(self.setup, self._recorded)

    def run(self, draws: Draws, *, fully: bool = False) -> RunFacts:
        with running(self.setup, Faults(draws)) as run:
            self.setup.sightings.add(trace_of(run).sightings.values(), trace_of(run).crashed)
            return RunFacts(run, fully=fully)

    def damage(self, failing: RunFacts) -> Damage:
        return Damage(self.calm, failing, self._repeats.suspects(failing))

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
