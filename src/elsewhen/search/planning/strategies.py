"""Which worlds to run next.

Worlds go out in batches, and a batch is planned from the results of earlier batches alone. So a search is the same
however many workers run it.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from elsewhen.search.learning.polls import without_idle_polls
from elsewhen.search.learning.scripts import Script
from elsewhen.search.mechanisms import Step
from elsewhen.search.planning.deep import Deep
from elsewhen.search.planning.enumeration import ExhaustiveProgress, draws_at
from elsewhen.search.planning.guidance import decision_hints, race_hints
from elsewhen.search.planning.settings import Settings
from elsewhen.search.planning.swarm import Swarm
from elsewhen.search.plans import Baseline, Calm, KeySet, Plan, Result, Watch, list_key, prefix_keys
from elsewhen.world.core.trace import Trace
from elsewhen_stores.faults.draws import FaultDraw

_FIRST_SWARM = 30
_BRANCHING_WORLDS, _BRANCHING_EVERY = 64, 8
_CAUTION = 1.5
_SWARM_SHARE = 0.17
_ATTEMPTS = 10
_RACE_SHARE = 0.2


class Strategy:
    def __init__(
        self,
        settings: Settings,
        seed: int,
        calm: Trace,
        baseline: Baseline,
        progress: ExhaustiveProgress,
        watch_calm: Callable[[], Calm],
    ) -> None:
        self._settings = settings
        self._calm = calm
        self._baseline = baseline
        self._exhaustive = progress
        self._chance = random.Random(f"random {seed}").random
        self._swarm = Swarm(calm, baseline, seed, settings.max_faults) if settings.strategy == "auto" else None
        self._hints = [] if self._swarm is None else decision_hints(calm, settings.rates)
        self._start_deep: Callable[[], Deep] = lambda: Deep(watch_calm(), baseline, seed, settings.max_faults)
        self._deep: Deep | None = None
        self._ran, self._scripts = KeySet(), KeySet()
        self._ran.add(list_key(()))
        self._repeats_left = settings.budget // 10
        self._singles = 0
        self._busy_singles: list[FaultDraw] | None = None
        """In a subject that mostly polls, the single faults at its other points, in place of them all."""
        self._enumerated_last = False

    def is_enumerating_singles(self, worlds: int) -> bool:
        return bool(self._busy_singles) or (self._exhaustive.length == 1 and self._slack(worlds) >= 0)

    def _slack(self, worlds: int) -> float:
        """Return the budget that would be left after the present length. Below 0, swarm worlds use it better."""
        progress, left = self._exhaustive, self._settings.budget - worlds
        if progress.finished or self._busy_singles is not None:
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
        if self._deep is None and worlds >= _FIRST_SWARM and self._settings.max_faults > 1:
            self._deep, self._busy_singles = self._start_deep(), self._singles_without_polls(worlds)
            self._hints += race_hints(self._calm, self._settings.rates)[: int(self._settings.budget * _RACE_SHARE)]
        if self._deep is not None:
            self._deep.begin_batch()
        plans = self._singly(self._hints, size)
        if not plans and (worlds >= _FIRST_SWARM or self._settings.max_faults == 1):
            plans = self._enumerated_in_turn(worlds, size)
        plans = plans or list(islice(self._swarmed(self._swarm, known, polling_ns), size)) or self._enumerated(size)
        for plan in plans:
            if plan.rest is None:
                self._swarm.avoid(prefix_keys(plan.listed))
        if self._deep is not None:
            plans = [plan._replace(watch=Watch.POINTS if known else self._deep.tracing.next()) for plan in plans]
        return [
            plan._replace(branches=True) if number < _BRANCHING_WORLDS or number % _BRANCHING_EVERY == 0 else plan
            for number, plan in enumerate(plans, worlds)
        ]

    def learn(self, plan: Plan, result: Result) -> bool:
        """Take in a result. Return False if its list has been run before, so that it is no new world."""
        if self._deep is not None and result.reached is not None:
            self._deep.learn(result.draws, result.reached)
        if plan.is_swarmed and self.has_run(result.key):
            self._repeats_left -= 1
            return False
        if self._swarm is not None:
            self._swarm.learn(result.branches)
            self._swarm.avoid(result.openings)
            if (key := result.key if plan.is_swarmed else list_key(plan.listed)) is not None:
                self._ran.add(key)
        if plan.is_swarmed:
            if result.key is not None:
                (self._exhaustive.undecided if result.undecided else self._exhaustive.tried).add(result.key)
        elif plan.rest is None and result.undecided:
            self._exhaustive.spoil(len(plan.listed))
        return True

    def has_run(self, key: int | None) -> bool:
        return self._swarm is not None and key is not None and key in self._ran

    def end_batch(self) -> None:
        if self._settings.strategy != "random":
            self._exhaustive.advance()

    def _singles_without_polls(self, worlds: int) -> list[FaultDraw] | None:
        """Return the single faults apart from idle polls, if the budget can finish those and cannot finish them all."""
        work = without_idle_polls(self._calm.points)
        if len(work) == len(self._calm.points) or self._exhaustive.length > 1 or self._slack(worlds) >= 0:
            return None
        left = self._settings.budget - worlds
        busy = list(islice(draws_at(work, self._settings.rates, self._baseline.sizes), max(left, 0) + 1))
        return busy if len(busy) <= left else None

    def _singly(self, draws: list[FaultDraw], size: int) -> list[Plan]:
        """Take plans of one draw off the front of a list."""
        plans: list[Plan] = []
        while draws and len(plans) < size:
            if (key := list_key(listed := (draws.pop(0),))) not in self._ran:
                self._exhaustive.tried.add(key)
                plans.append(Plan(listed))
        return plans

    def _enumerated_in_turn(self, worlds: int, size: int) -> list[Plan]:
        """Enumeration and the other worlds take turns, as far as the budget can afford it."""
        busy = self._busy_singles
        slack = self._settings.budget - worlds - len(busy) if busy else self._slack(worlds)
        self._enumerated_last = (slack >= 0 or bool(busy)) and (
            0 <= slack <= size or not self._enumerated_last or self._settings.max_faults == 1
        )
        if not self._enumerated_last:
            return []
        return self._singly(busy, size) if busy else self._exhaustive.take(size)

    def _enumerated(self, size: int) -> list[Plan]:
        while not (plans := self._exhaustive.take(size)) and not self._exhaustive.finished:
            self._exhaustive.advance()
        return plans

    def _swarmed(self, swarm: Swarm, known: Sequence[Sequence[Step]], polling_ns: int | None) -> Iterator[Plan]:
        while True:
            banned = swarm.ban(known)
            if not (plan := self._deep_plan(swarm, banned, polling_ns) or swarm.plan(banned, polling_ns)):
                return
            yield plan

    def _deep_plan(self, swarm: Swarm, banned: frozenset[Step], polling_ns: int | None) -> Plan | None:
        if self._deep is None or self._chance() < _SWARM_SHARE:
            return None
        for _ in range(_ATTEMPTS):
            plan = self._deep.plan(banned, polling_ns)
            if plan and (swarm.claim(plan.listed) or self._is_worth_a_repeat(plan)):
                return plan
        return None

    def _is_worth_a_repeat(self, plan: Plan) -> bool:
        """Whether to risk an opening that another world had. What follows it will probably differ."""
        rest = plan.rest
        if self._repeats_left <= 0 or rest is None or isinstance(rest, int) or rest.most <= len(plan.listed):
            return False
        if not isinstance(rest, Script):
            return True
        key = list_key((*plan.listed, *(cue.draw for cue in rest.cues)))
        is_new = key not in self._ran and key not in self._scripts
        self._scripts.add(key)
        return is_new
