"""Running worlds of one subject, for any number of genomes."""

from __future__ import annotations

from collections.abc import Callable

from elsewhen.genome.deciding import Decisions
from elsewhen.genome.harms import Damage
from elsewhen.genome.repeats import Repeats
from elsewhen.genome.surveys import Survey
from elsewhen.search.determinism import check_again, explain, witness
from elsewhen.search.mechanisms import Identity, failures_of
from elsewhen.search.reports import Failure
from elsewhen.search.shrinking import Shrinker
from elsewhen.search.trials import Trials
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.run import Run, discard, trace_of
from elsewhen.world.runner import run_world
from elsewhen.world.setup import Setup
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.injector import Faults


class Lab:
    """Use it inside a `session`. Making it, and `failure`, raise `NotDeterministic` if two like worlds differ."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._witnessed = witness(setup, (), memory=True)
        self.calm = Survey(self._witnessed.run)
        self.decisions = Decisions(self.calm.trace)
        self._repeats = Repeats(self.calm, lambda draws: self.survey(draws, fully=True))
        self.check_calm()

    def check_calm(self) -> None:
        check_again(self.setup, self._witnessed)

    def survey(self, draws: Draws, *, fully: bool = False) -> Survey:
        run = run_world(self.setup, Faults(draws))
        try:
            if isinstance(run.error, BackendDown):
                raise run.error
            self.setup.sightings.add(trace_of(run).sightings.values(), trace_of(run).crashed)
            return Survey(run, fully=fully)
        finally:
            discard(run)

    def damage(self, failing: Survey) -> Damage:
        return Damage(self.calm, failing, self._repeats.suspects(failing))

    def breaks(self, draws: Draws, identity: Identity) -> bool:
        return identity in self.survey(draws).failures

    def shrunk(self, failing: Survey, identity: Identity, keeps: Callable[[Survey], bool] | None = None) -> Draws:
        """Delete draws and cut their sizes, as far as the failure lasts and `keeps` allows."""
        kinds = {draw.kind for draw in failing.run.draws}
        trials = _Keeping(self, kinds, keeps or (lambda survey: True))
        return Shrinker(trials, identity, failing.run, effort=0).shrink().draws

    def failure(self, draws: Draws, identity: Identity, found_at: int) -> Failure:
        """Make sure that the draws are to blame, and not state left over from earlier worlds."""
        self.check_calm()
        again = witness(self.setup, draws)
        verdict = failures_of(again.run).get(identity)
        if verdict is None or not draws:
            raise explain(self.setup, self._witnessed, draws, f"a world fails {identity.invariant} only at times")
        check_again(self.setup, again)
        run = again.run
        return Failure(run.draws, run.seed, verdict.invariant, verdict.witness, verdict.explanation, found_at, run)


class _Keeping(Trials):
    """To the shrinker, a list that fails by another mechanism does not fail."""

    def __init__(self, lab: Lab, kinds: set[str], keeps: Callable[[Survey], bool]) -> None:
        super().__init__(lab.setup, kinds, lab.calm.trace)
        self._lab = lab
        self._keeps = keeps

    def failing(self, draws: Draws, identity: Identity) -> Run | None:
        survey = self._lab.survey(draws)
        return survey.run if identity in survey.failures and self._keeps(survey) else None
