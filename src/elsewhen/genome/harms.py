"""The class of a violation, read off the journals, so that it is the same whichever check noticed it."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from elsewhen.genome.surveys import Survey, Work, WrongDecision, work_at
from elsewhen_invariants import Verdict
from elsewhen_stores.faults.kinds import KINDS, Action, Sort


class Damage:
    """What a failing world did that the calm one did not. `repeated` is the work whose repeat may be the harm."""

    def __init__(self, calm: Survey, failing: Survey, repeated: set[Work]) -> None:
        self.calm, self.failing, self.repeated = calm, failing, repeated

    def classes(self, verdict: Verdict) -> tuple[str, ...]:
        """Return the classes of violation that the journals bear out, the plainest first."""
        for wrong in self.wrong_decisions:
            if not verdict.witness or not {wrong.id, *wrong.witness}.isdisjoint(verdict.witness):
                return ("wrong_decision",)
        failing, firings = self.failing, self.failing.trace.firings
        copied = any(KINDS[firing.draw.kind].action is Action.REPEAT for firing in firings)
        if not copied and not self.repeated:
            return ("wrong_outcome",)
        if not any(work.item is None for work in self.calm.work - failing.work):
            return ("done_twice",)
        # Work is missing too. A repeat may then be mere bookkeeping, or part of a recovery that did no harm by itself.
        struck = {work_at(firing.point) for firing in firings}
        pointed = copied or any(work in struck or work.is_call for work in self.repeated)
        is_the_harm = pointed and (len(firings) == 1 or failing.was_cut_short)
        return ("done_twice", "wrong_outcome") if is_the_harm else ("wrong_outcome", "done_twice")

    @property
    def may_hide_repeat(self) -> bool:
        """Whether a call with no key was struck. Nothing tells a repeat of it from the next piece of work."""
        struck = (firing.point for firing in self.failing.trace.firings)
        return any(point.operation.sort is Sort.CALL and point.event is None for point in struck)

    @cached_property
    def wrong_decisions(self) -> list[WrongDecision]:
        """The wrong decisions, less as many of each name as the calm world gets wrong."""
        excused, made = (
            Counter((wrong.decision.process, wrong.id) for wrong in survey.wrong_decisions)
            for survey in (self.calm, self.failing)
        )
        fresh = made - excused
        return [wrong for wrong in self.failing.wrong_decisions if (wrong.decision.process, wrong.id) in fresh]
