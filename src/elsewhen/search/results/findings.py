"""The failures of a search: each confirmed, shrunk, and kept once for each mechanism."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from elsewhen.search.mechanisms import Cause, Identity, Mechanism, Step, failures_of, is_same_race, mechanism_of
from elsewhen.search.plans import Result
from elsewhen.search.results.determinism import RecordedRun, confirm, explain, record_run
from elsewhen.search.results.reports import Failure, failure_of
from elsewhen.search.shrinking.alternatives import Trials
from elsewhen.search.shrinking.shrinker import Shrinker
from elsewhen.world.run import Run, breakage, trace_of
from elsewhen.world.set_orders import note_order
from elsewhen.world.setup import Setup
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.kinds import KINDS

# Runs that one shrinker may spend looking beyond deletion: much for the first of an identity, less for the rest.
_FIRST_EFFORT, _LATER_EFFORT = 1500, 300
_MOST_FRUITLESS = 12


class Findings:
    def __init__(self, setup: Setup, kinds: Sequence[str], calm: RecordedRun) -> None:
        self.last_found_at = 0
        self.doubts: dict[str, str] = {}
        """For invariants that seem to fail only because they await something that never happens at all."""
        self.doubted: tuple[Draws, str] | None = None
        self._setup = setup
        self._calm = calm
        self._trials = Trials(setup, kinds, trace_of(calm.run))
        self._failures: dict[tuple[Identity, Mechanism], Failure] = {}
        self.known_steps: dict[tuple[Step, ...], None] = {}
        """The steps of lists that fail in a known way, for the swarm to avoid."""
        self._known: dict[Identity, dict[Mechanism, Counter[Cause]]] = {}
        self._fruitless: Counter[Identity] = Counter()
        self._shrinking: tuple[Identity, Shrinker, int] | None = None
        if (doubted := trace_of(calm.run).doubted) is not None:
            self.doubt((), doubted)
        for identity in failures_of(calm.run):
            self._known[identity] = {(): Counter()}
            self._keep(identity, calm.run, 0)

    def __len__(self) -> int:
        return len(self._failures)

    def while_shrinking(self, action: Callable[[], object]) -> None:
        """Have something called before each of a shrinker's runs, of which there may be hundreds."""
        self._trials.on_run = lambda: self._shrinking and action()

    def consider(self, identity: Identity, result: Result, world: int) -> None:
        """Shrink a failing world, unless a known mechanism accounts for it."""
        known, present, draws = self._known.get(identity, {}), Counter(result.causes), result.draws
        if any(needed <= present for needed in known.values()):
            for step, cause in zip(result.steps, result.causes, strict=True):
                if (cause,) in known:  # the same line, perhaps for an entity with another name
                    self.known_steps[(step,)] = None
            return
        if len(draws) > 1 and self._fruitless[identity] >= _MOST_FRUITLESS:
            return
        failing = self._trials.failing(draws, identity)
        if failing is None:
            if (doubted := trace_of(record_run(self._setup, draws).run).doubted) is not None:
                self.doubt(draws, doubted)
                return
            raise explain(self._setup, self._calm, draws, f"a world failed {identity} once and then did not")
        verdict = failures_of(failing)[identity]
        if verdict.missing and any(
            (calm.invariant, calm.missing) == (verdict.invariant, verdict.missing) for calm in self._calm.run.verdicts
        ):
            missing = ", ".join(verdict.missing)
            self.doubts[verdict.invariant] = f"{verdict.invariant} awaits {missing}, which even the calm world lacks"
            return
        if trace_of(self._calm.run).has_escaped:  # what it started or opened may be at work in this world too
            self.doubt(draws, breakage(verdict))
            return
        shrinker = Shrinker(self._trials, identity, failing, _LATER_EFFORT if known else _FIRST_EFFORT)
        self._shrinking = identity, shrinker, world
        shrunk = confirm(self._setup, self._calm, identity, shrinker.shrink().draws, closely=True)
        self._shrinking = None
        self._known[identity] = known | {alias: Counter(alias) for _, alias in shrinker.aliases}
        if (doubted := trace_of(shrunk).doubted) is not None:  # only a close look showed its escape
            self.doubt(shrunk.draws, doubted)
            return
        self.known_steps |= dict.fromkeys(sorted(steps for steps, _ in shrinker.aliases))
        if not self._keep(identity, shrunk, world):
            self._fruitless[identity] += 1

    def doubt(self, draws: Draws, breakage: str) -> None:
        """Keep the shortest list that broke the subject where an escape may be to blame."""
        if self.doubted is None or len(draws) < len(self.doubted[0]):
            self.doubted = draws, breakage

    def keep_unfinished(self) -> None:
        """After an interrupt, keep the failure that was being shrunk, as far as it got."""
        if self._shrinking is not None:
            identity, shrinker, world = self._shrinking
            self._keep(identity, shrinker.best, world)

    def failures(self) -> list[Failure]:
        def rank(failure: Failure) -> tuple[int, list[int], int]:
            return len(failure.draws), sorted(list(KINDS).index(draw.kind) for draw in failure.draws), failure.found_at

        return sorted(self._failures.values(), key=rank)

    def _keep(self, identity: Identity, run: Run, world: int) -> bool:
        mechanism = mechanism_of(run)
        causes = Counter(mechanism)
        rivals = [(key, Counter(key[1])) for key in self._failures if key[0] == identity]
        if any(other <= causes or is_same_race(mechanism, key[1]) for key, other in rivals):
            return False
        # An earlier, longer list with these same faults in it was this failure, shrunk less well.
        first_seen = [self._failures.pop(key).found_at for key, other in rivals if causes <= other]
        note_order(self._setup, run)
        self._failures[identity, mechanism] = failure_of(run, failures_of(run)[identity], min([world, *first_seen]))
        self.last_found_at = world
        return True
