"""Which passing worlds to run again, so that a subject that is not deterministic does not pass."""

from __future__ import annotations

from collections.abc import Hashable

from elsewhen.search.determinism import Witnessed, check_again, check_against, witness
from elsewhen.search.plans import Plan, Result
from elsewhen.world.run import trace_of
from elsewhen.world.setup import Setup

_RERUNS_WITH_ENTROPY = 20
_MOST_FIRSTS = 64
_LOOKS_AT_MEMORY = 4


class Auditor:
    """A leak on a recovery path shows when that path first runs, and may never show again."""

    def __init__(self, setup: Setup, calm: Witnessed) -> None:
        self._setup = setup
        self._seen: set[Hashable] = set()
        self._entropy = set(trace_of(calm.run).entropy.items())
        self._firsts_left = _MOST_FIRSTS
        self._looks_left = _LOOKS_AT_MEMORY
        check_again(setup, calm, _RERUNS_WITH_ENTROPY if self._entropy else 1, locate=True)

    def is_due(self, number: int) -> bool:
        """Run again worlds 1, 2, 4, 8 and so on, and many more if the subject has real randomness at hand."""
        return number & (number - 1) == 0 or (bool(self._entropy) and number % 8 == 0)

    def audit(self, plan: Plan, result: Result) -> None:
        if result.failures or result.doubted or not (plan.audited or (result.facts and not result.undecided)):
            return  # a failure is run again anyway, and a world that ran out of steps is dear and proves nothing
        entropy = {fact[1:] for fact in result.facts if fact[0] == "entropy"} - self._entropy
        is_first = self._firsts_left > 0 and not self._seen.issuperset(result.firsts)
        if not (plan.audited or entropy or is_first):
            return
        self._entropy |= entropy
        if is_first:
            self._seen.update(result.firsts)
            self._firsts_left -= 1
        if result.records:
            self._looks_left -= 1
            check_against(self._setup, result.draws, result.records, memory=self._looks_left >= 0)
        if entropy or not result.records:
            first = witness(self._setup, result.draws)
            check_again(self._setup, first, _RERUNS_WITH_ENTROPY if entropy else 1)
