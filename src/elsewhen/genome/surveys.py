"""One world, as its journal tells it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from functools import cached_property
from typing import NamedTuple

from elsewhen.search.mechanisms import failures_of
from elsewhen.world.core.trace import Decision
from elsewhen.world.run import Run, keep, trace_of
from elsewhen_spi import Record
from elsewhen_spi.journal import DECISIONS, EFFECTS, VIEW_PREFIX, WORLD, is_journal
from elsewhen_stores.faults.kinds import KINDS, Access, Phase, Sort
from elsewhen_stores.faults.points import Point


class Work(NamedTuple):
    """Something that a world did: a call that went through, or a record that was written."""

    is_call: bool
    sort: str
    """The call's target, or the record's kind."""
    item: str | None = None
    """The call's key, or the record's stream. None stands for all work of this sort."""

    @property
    def whole(self) -> Work:
        """All work of its sort."""
        return self._replace(item=None)

    def is_in(self, works: Container[Work]) -> bool:
        return self in works or self.whole in works


class WrongDecision(NamedTuple):
    decision: Decision
    id: str
    witness: list[str]


class Survey:
    """Make it while the run's store is open. The journal of a faulted world that passes is read only if `fully`."""

    def __init__(self, run: Run, *, fully: bool = False) -> None:
        self.run = run
        self.trace = trace_of(run)
        self.failures = failures_of(run)
        self._records = list(keep(run).store.scan()) if fully or self.failures or not run.draws else []

    @cached_property
    def truth(self) -> list[Record]:
        return [record for record in self._records if not is_journal(record.stream)]

    @cached_property
    def work(self) -> Counter[Work]:
        """How often each piece of work was done, and each sort of work. An idempotent effect counts once a key."""
        pieces = [Work(False, record.kind, record.stream) for record in self.truth]
        calls = [record.payload for record in self._stream(EFFECTS) if record.payload["ran"]]
        pieces += [Work(True, call["name"], call["key"]) for call in calls if not call["idempotent"]]
        pieces += {Work(True, call["name"], call["key"]) for call in calls if call["idempotent"]}
        pieces += filter(None, map(work_at, self._adapter_calls()))
        sorts = Counter(piece.whole for piece in pieces)
        return sorts + Counter(piece for piece in pieces if piece.item is not None)

    def work_beyond(self, other: Survey) -> set[Work]:
        """Return what was done more than once, and more often than in another world."""
        return {
            work
            for work, count in self.work.items()
            if count > max(other.work[work], 1) and (work.item is not None or other.work[work])
        }

    @cached_property
    def wrong_decisions(self) -> list[WrongDecision]:
        return [
            WrongDecision(decision, record.id, record.payload["witness"])
            for decision, record in zip(self.trace.decisions, self._stream(DECISIONS), strict=False)
            if record.payload["option"] != record.payload["truth_option"]
        ]

    @property
    def was_cut_short(self) -> bool:
        """Whether an error in a process ended the world, so that work is missing for that reason alone."""
        failure = next(record for record in self._stream(WORLD) if record.kind == "Stopped").payload["failure"]
        return failure is not None and failure["process"] is not None

    def received(self, point: Point) -> bool:
        """Whether the message at a point reached its process, then or later."""
        return any(
            record.id == point.event and record.time_ns >= point.time_ns
            for record in self._stream(f"{VIEW_PREFIX}{point.process}")
        )

    def died(self, process: str | None, since_ns: int, before_ns: int) -> bool:
        return any(
            record.kind == "Crashed" and record.payload["process"] == process and since_ns <= record.time_ns < before_ns
            for record in self._stream(WORLD)
        )

    def _adapter_calls(self) -> list[Point]:
        """Return commits and requests. A statement inside a transaction does not last, so it is no work yet."""
        effects = {record.payload["name"] for record in self._stream(EFFECTS)}
        fired = ((firing.place, KINDS[firing.draw.kind]) for firing in self.trace.firings)
        stopped = {place for place, kind in fired if kind.interrupts and kind.phase is Phase.BEFORE}
        return [
            point
            for place, point in enumerate(self.trace.points)
            if point.operation.sort is Sort.CALL and point.operation.access is Access.COMMIT
            if point.target not in effects and place not in stopped
        ]

    def _stream(self, name: str) -> list[Record]:
        return [record for record in self._records if record.stream == name]


def work_at(point: Point) -> Work | None:
    if point.operation.sort is Sort.CALL:
        return Work(True, point.target or "", point.event)
    return Work(False, point.event or "", point.target) if point.operation.may_write else None
