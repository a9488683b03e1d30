"""The class of a violation, read off the journals, so that it is the same whichever check noticed it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from elsewhen.genome.analysis.run_facts import RunFacts, Work, WrongDecision, work_at, writes_before
from elsewhen_invariants import Verdict
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.kinds import CRASH_AFTER, KINDS, Action, Sort
from elsewhen_stores.faults.points import Point


class Damage:
    """What a failing world did that the calm one did not. `repeated` is the work whose repeat may be the harm."""

    def __init__(self, calm: RunFacts, failing: RunFacts, repeated: set[Work]) -> None:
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
            Counter((wrong.decision.process, wrong.id) for wrong in facts.wrong_decisions)
            for facts in (self.calm, self.failing)
        )
        fresh = made - excused
        return [wrong for wrong in self.failing.wrong_decisions if (wrong.decision.process, wrong.id) in fresh]


class Repeats:
    """`run` runs a list of draws, and reads the journal even if the world passes."""

    def __init__(self, calm: RunFacts, run: Callable[[Draws], RunFacts]) -> None:
        self._calm = calm
        self._run = run
        self._tolerated: dict[tuple[object, ...], bool] = {}

    def suspects(self, failing: RunFacts) -> set[Work]:
        """Return what a world did more often than the calm one, less what a world that passes repeats too."""
        surplus = failing.work_beyond(self._calm)
        *earlier, last = failing.trace.firings
        if not surplus:
            return surplus
        if earlier:
            before = self._run(tuple(firing.draw for firing in earlier))
            return surplus & failing.work_beyond(before) if self._passes(before) else surplus
        if not KINDS[last.draw.kind].interrupts:
            return surplus
        latest: dict[Work | None, Point] = {}
        for write in writes_before(failing.trace.points, last.place, last.draw.kind):
            latest.setdefault(work_at(write), write)
        harmless = {work for work, write in latest.items() if work and work.is_in(surplus) and self._tolerates(write)}
        return surplus - harmless - {work.whole for work in harmless}

    def _tolerates(self, write: Point) -> bool:
        """Whether a crash just after a write has it made again, and breaks nothing."""
        if write.address not in self._tolerated and CRASH_AFTER.name in write.kinds:
            world, work = self._run((write.draw(CRASH_AFTER.name, {}),)), work_at(write)
            is_repeated = work is not None and work.is_in(world.work_beyond(self._calm))
            self._tolerated[write.address] = is_repeated and self._passes(world)
        return self._tolerated.get(write.address, False)

    def _passes(self, world: RunFacts) -> bool:
        return world.failures.keys() <= self._calm.failures.keys()
