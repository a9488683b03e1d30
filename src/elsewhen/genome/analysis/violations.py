"""What harm a failing world shows, and which terms of a genome its faults fit. Extraction and challenge share both.

They are read from the journals, so the answer does not depend on which check noticed the failure.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from elsewhen.genome.analysis.run_facts import (
    RunFacts,
    Work,
    WrongDecision,
    follows_from,
    is_during,
    names_in,
    work_at,
    writes_before,
)
from elsewhen.genome.dependencies import DependencyProbe, message_at
from elsewhen.genome.model import POINTS, Step
from elsewhen.world.core.trace import Decision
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
    """Tells harmful repeats from harmless ones by running more worlds. `run` must read even a passing journal."""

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


class FiredFault:
    """One fault of a failing world. Each term of the vocabulary is a method that says whether it applies."""

    def __init__(self, damage: Damage, index: int) -> None:
        failing = damage.failing
        self._damage, self._calm, self._failing = damage, damage.calm, failing
        self._points = failing.trace.points
        self._previous = failing.trace.firings[index - 1] if index else None
        self.draw, self.point, self._place, *_ = failing.trace.firings[index]
        self._end_ns = self.point.time_ns + self.draw.by_ns

    def fits(self, step: Step) -> bool:
        return (
            self.draw.kind in step.kinds
            and POINTS[step.point].includes(self.point.operation)
            and all(self.shows(term) for term in (step.position, step.timing, step.relation) if term is not None)
        )

    def shows(self, term: str) -> bool:
        return bool(getattr(self, term)())

    # Relations

    def dependency(self) -> bool:
        return bool(self._misled())

    def corrects_dependency(self) -> bool:
        return any(
            DependencyProbe(decision, message_at(self.point)).is_corrected_by(message_at(self.point))
            for decision in self._misled()[:3]
        )

    def between_effect_and_record(self) -> bool:
        """Whether a write made before the fault is made again, which shows that nothing had recorded it."""
        made = map(work_at, writes_before(self._points, self._place, self.draw.kind))
        return any(work is not None and work.is_in(self._damage.repeated) for work in made)

    def during_previous(self) -> bool:
        return self._previous is not None and is_during(self._previous, self.point)

    def on_recovery_path(self) -> bool:
        return self._previous is not None and follows_from(self._previous, self.point, names_in(self._calm.trace))

    def is_plainly_recovering(self) -> bool:
        """Whether it strikes after a restart, at a retry, or at a point that the calm world never reaches."""
        if self._previous is None or not self.on_recovery_path():
            return False
        earlier = self._previous.point
        return (
            earlier.name == self.point.name
            or self.point.address not in names_in(self._calm.trace)
            or self._failing.died(self.point.process, earlier.time_ns, self.point.time_ns)
        )

    # Positions

    def last(self) -> bool:
        return all(each.channel != self.point.channel for each in self._points[self._place + 1 :])

    def earlier_message(self) -> Point | None:
        return next(
            (each for each in reversed(self._points[: self._place]) if each.channel == self.point.channel), None
        )

    # Timings

    def past_decision(self) -> bool:
        return any(self.point.time_ns <= decision.time_ns <= self._end_ns for decision in self._missed())

    def past_later_message(self) -> bool:
        """It arrives just behind a later message. A longer delay would owe its harm to something else."""
        later = (each for each in self._points[self._place + 1 :] if each.process == self.point.process)
        overtaken = any(_is_message(each) and each.time_ns == self._end_ns - 1 for each in later)
        return overtaken and self._failing.received(self.point)

    def until_a_rival_writes(self) -> bool:
        """The rival writes during the pause or, with the process now lagging, does what it never otherwise does."""
        process, points = self.point.process, [*self._points, *self._calm.trace.points]
        usual = names_in(self._calm.trace)
        shared = {each.target for each in points if each.process == process and each.operation.may_write}

        def is_a_rivals(write: Point) -> bool:
            if write.process != process:
                return write.target in shared and (write.time_ns <= self._end_ns or write.address not in usual)
            # While the pause lasts, a write by the same process comes from another of its tasks.
            is_task = self.point.operation.sort is Sort.TASK
            return write.time_ns < self._end_ns and (is_task or write.target == self.point.target)

        return any(each.operation.may_write and is_a_rivals(each) for each in self._points[self._place + 1 :])

    def until_a_message_cuts_in(self) -> bool:
        """The process first parts from the calm world by taking a message where it had work of its own to do."""
        process = self.point.process
        calm, struck = (
            [
                each
                for each in points
                if each.process == process and each.operation.sort not in (Sort.CLOCK, Sort.TASK, Sort.TURN)
            ]
            for points in (self._calm.trace.points, self._points)
        )
        parting = next(((one, other) for one, other in zip(calm, struck, strict=False) if one.name != other.name), None)
        return parting is not None and not _is_message(parting[0]) and _is_message(parting[1])

    def backwards(self) -> bool:
        return self.draw.by_ns < 0

    def forwards(self) -> bool:
        return self.draw.by_ns > 0

    def _misled(self) -> list[Decision]:
        """Return the wrong decisions that blame this message."""
        return [
            wrong.decision
            for wrong in self._damage.wrong_decisions
            if wrong.decision.process == self.point.process and self.point.event in wrong.witness
        ]

    def _missed(self) -> list[Decision]:
        """Return the process's decisions that were made without this message; the wrong ones, if it is to blame."""
        made = self._misled() or [each for each in self._failing.trace.decisions if each.process == self.point.process]
        position = message_at(self.point).position
        return [each for each in made if all(sent[2] != position for sent, _, _ in each.received[: each.known])]


def _is_message(point: Point) -> bool:
    return point.operation.sort is Sort.MESSAGE
