"""Which relations and timings the faults of a failing world bear out. Extraction and challenge share these tests."""

from __future__ import annotations

from elsewhen.genome.analysis.run_facts import (
    follows_from,
    is_during,
    is_last_of_stream,
    names_in,
    work_at,
    writes_before,
)
from elsewhen.genome.analysis.violations import Damage
from elsewhen.genome.dependencies import DependencyProbe, message_at
from elsewhen.genome.model import POINTS, Step
from elsewhen.world.core.trace import Decision
from elsewhen_stores.faults.kinds import Sort
from elsewhen_stores.faults.points import Point


class FiredFault:
    """One fault of a failing world. Each term of the vocabulary is a method that says whether it applies."""

    def __init__(self, damage: Damage, index: int) -> None:
        failing = damage.failing
        self._damage, self._calm, self._failing = damage, damage.calm, failing
        self._points = failing.trace.points
        self._previous = failing.trace.firings[index - 1] if index else None
        self.draw, self.point, self._place, _ = failing.trace.firings[index]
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
        """That the effect is made again shows that nothing had recorded it, wherever the record is kept."""
        made = map(work_at, writes_before(self._points, self._place, self.draw.kind))
        return any(work is not None and work.is_in(self._damage.repeated) for work in made)

    def during_previous(self) -> bool:
        return self._previous is not None and is_during(self._previous, self.point)

    def on_recovery_path(self) -> bool:
        return self._previous is not None and follows_from(self._previous, self.point, names_in(self._calm.trace))

    def is_plainly_recovering(self) -> bool:
        """More than merely later: after a restart, at a retry, or where the calm world never goes."""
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
        return is_last_of_stream(self._points, self._place)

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
            [each for each in points if each.process == process and each.operation.sort not in (Sort.CLOCK, Sort.TASK)]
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
