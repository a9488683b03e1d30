"""Which worlds to run next.

Worlds go out in batches, and a batch is planned from the results of earlier batches alone. So a search is the same
however many workers run it.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import islice

from elsewhen.search.mechanisms import Step
from elsewhen.search.planning.enumeration import ExhaustiveProgress
from elsewhen.search.planning.guidance import decision_hints
from elsewhen.search.planning.settings import Settings
from elsewhen.search.planning.swarm import Baseline, Swarm
from elsewhen.search.plans import Plan, Result, SwarmSpec, list_key, prefix_keys
from elsewhen.world.core.trace import Trace

_FIRST_SWARM = 30
_BRANCHING_WORLDS, _BRANCHING_EVERY = 64, 8
_CAUTION = 1.5


class Strategy:
    def __init__(
        self, settings: Settings, seed: int, calm: Trace, baseline: Baseline, progress: ExhaustiveProgress
    ) -> None:
        self._settings = settings
        self._exhaustive = progress
        self._chance = random.Random(f"random {seed}").random
        self._swarm = Swarm(calm, baseline, seed, settings.max_faults) if settings.strategy == "auto" else None
        self._hints = [] if self._swarm is None else decision_hints(calm, settings.rates)
        self._singles = 0
        self._enumerated_last = False

    def is_enumerating_singles(self, worlds: int) -> bool:
        return self._exhaustive.length == 1 and self._slack(worlds) >= 0

    def _slack(self, worlds: int) -> float:
        """Return the budget that would be left after the present length. Below 0, swarm worlds use it better."""
        progress, left = self._exhaustive, self._settings.budget - worlds
        if progress.finished:
            return -1
        if progress.length == 1:
            self._singles = self._singles or progress.enumeration.count_singles(self._settings.budget + 1)
            return left - (self._singles - progress.counts[1])
        # Recovery paths add points, so leave room for this estimate to be low.
        estimate = _CAUTION * progress.counts[-2] * progress.counts[1] / progress.length
        return left - max(estimate - progress.counts[-1], 0) if progress.counts[-1] < 2 * estimate else -1

    def batch(self, worlds: int, size: int, known: Sequence[Sequence[Step]], polling_ns: int | None) -> list[Plan]:
        """Return the next worlds, or none when there is no list left to try."""
        if self._settings.strategy == "random":
            return [Plan((), int(self._chance() * 2**53)) for _ in range(size)]
        if self._swarm is None:
            return self._enumerated(size)
        hints, self._hints = self._hints[:size], self._hints[size:]
        plans = [Plan((hint,)) for hint in hints]
        for plan in plans:
            self._exhaustive.tried.add(list_key(plan.listed))
        if not plans and (worlds >= _FIRST_SWARM or self._settings.max_faults == 1):
            # The two take turns, as far as the budget can afford it.
            slack = self._slack(worlds)
            self._enumerated_last = slack >= 0 and (
                slack < size or not self._enumerated_last or self._settings.max_faults == 1
            )
            plans = self._exhaustive.take(size) if self._enumerated_last else []
        plans = plans or list(islice(self._swarmed(self._swarm, known, polling_ns), size)) or self._enumerated(size)
        for plan in plans:
            if plan.rest is None:
                self._swarm.avoid(prefix_keys(plan.listed))
        return [
            plan._replace(branches=True) if number < _BRANCHING_WORLDS or number % _BRANCHING_EVERY == 0 else plan
            for number, plan in enumerate(plans, worlds)
        ]

    def learn(self, plan: Plan, result: Result) -> None:
        if self._swarm is not None:
            self._swarm.learn(result.branches)
            self._swarm.avoid(result.openings)
        if isinstance(plan.rest, SwarmSpec):
            if result.key is not None:
                (self._exhaustive.undecided if result.undecided else self._exhaustive.tried).add(result.key)
        elif plan.rest is None and result.undecided:
            self._exhaustive.spoil(len(plan.listed))

    def end_batch(self) -> None:
        if self._settings.strategy != "random":
            self._exhaustive.advance()

    def _enumerated(self, size: int) -> list[Plan]:
        while not (plans := self._exhaustive.take(size)) and not self._exhaustive.finished:
            self._exhaustive.advance()
        return plans

    def _swarmed(self, swarm: Swarm, known: Sequence[Sequence[Step]], polling_ns: int | None) -> Iterator[Plan]:
        while plan := swarm.plan(known, polling_ns):
            yield plan
