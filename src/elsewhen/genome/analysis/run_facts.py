"""One world, as its journal tells it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from elsewhen.genome.analysis.operations import is_same_twice
from elsewhen.search.mechanisms import failures_of
from elsewhen.world.core.trace import Decision, Firing, Trace
from elsewhen.world.run import Run, keep, trace_of
from elsewhen_invariants.reading.journal import Crashed, Decided, Effect, entries, failing_process, received_by
from elsewhen_invariants.reading.rows import truth
from elsewhen_spi import Record
from elsewhen_stores import MemoryStore
from elsewhen_stores.faults.kinds import KINDS, Access, Duration, Phase, Sort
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


class RunFacts:
    """Make it while the run's store is open. The journal of a faulted world that passes is read only if `fully`."""

    def __init__(self, run: Run, *, fully: bool = False) -> None:
        self.run = run
        self.trace = trace_of(run)
        self.failures = failures_of(run)
        self._store = keep(run).store if fully or self.failures or not run.draws else MemoryStore()

    @cached_property
    def truth(self) -> list[Record]:
        return list(truth(self._store))

    @cached_property
    def work(self) -> Counter[Work]:
        """How often each piece of work was done, and each sort of work. An idempotent effect counts once a key."""
        pieces = [Work(False, record.kind, record.stream) for record in self.truth]
        calls = [call for call in entries(self._store, Effect) if call.ran]
        pieces += [Work(True, call.name, call.key) for call in calls if not call.idempotent]
        pieces += {Work(True, call.name, call.key) for call in calls if call.idempotent}
        pieces += filter(None, map(work_at, self._adapter_calls()))
        sorts = Counter(piece.whole for piece in pieces)
        return sorts + Counter(piece for piece in pieces if piece.item is not None)

    def work_beyond(self, other: RunFacts) -> set[Work]:
        """Return what was done more than once, and more often than in another world."""
        return {
            work
            for work, count in self.work.items()
            if count > max(other.work[work], 1) and (work.item is not None or other.work[work])
        }

    @cached_property
    def wrong_decisions(self) -> list[WrongDecision]:
        made = zip(self.trace.decisions, entries(self._store, Decided), strict=False)
        return [WrongDecision(decision, entry.record.id, entry.witness) for decision, entry in made if entry.is_wrong]

    @property
    def was_cut_short(self) -> bool:
        """Whether an error in a process ended the world, so that work is missing for that reason alone."""
        return failing_process(self._store) is not None

    def received(self, point: Point) -> bool:
        """Whether the message at a point reached its process, then or later."""
        received = (each.record for each in received_by(self._store, point.process or ""))
        return any(record.id == point.event and record.time_ns >= point.time_ns for record in received)

    def died(self, process: str | None, since_ns: int, before_ns: int) -> bool:
        crashes = entries(self._store, Crashed)
        return any(each.process == process and since_ns <= each.record.time_ns < before_ns for each in crashes)

    def _adapter_calls(self) -> list[Point]:
        """Return commits and requests. A statement inside a transaction does not last, so it is no work yet."""
        effects = {call.name for call in entries(self._store, Effect)}
        fired = ((firing.place, KINDS[firing.draw.kind]) for firing in self.trace.firings)
        stopped = {place for place, kind in fired if kind.interrupts and kind.phase is Phase.BEFORE}
        return [
            point
            for place, point in enumerate(self.trace.history)
            if point.operation.sort is Sort.CALL and point.operation.access is Access.COMMIT
            if point.target not in effects and place not in stopped and not is_same_twice(point)
        ]


def work_at(point: Point) -> Work | None:
    if point.operation.sort is Sort.CALL:
        return Work(True, point.target or "", point.event)
    return Work(False, point.event or "", point.target) if point.operation.may_write else None


def names_in(trace: Trace) -> set[tuple[object, ...]]:
    return {point.address for point in trace.points}


def writes_before(points: Sequence[Point], place: int, kind: str) -> Iterator[Point]:
    """Yield, the latest first, the writes that a process has made when such a fault strikes it."""
    process = points[place].process
    made = (points[at] for at in reversed(range(place + (KINDS[kind].phase is Phase.AFTER))))
    return (point for point in made if point.process == process and point.operation.may_write)


def is_during(earlier: Firing, point: Point) -> bool:
    lasts = KINDS[earlier.draw.kind].duration is Duration.HOLD
    return lasts and point.time_ns <= earlier.point.time_ns + earlier.draw.by_ns


def follows_from(earlier: Firing, point: Point, calm_names: Container[tuple[object, ...]]) -> bool:
    """Whether a later point is in a process that the fault set back, or is one that the calm world never reaches."""
    set_back = KINDS[earlier.draw.kind].interrupts and earlier.point.process == point.process
    return set_back or point.address not in calm_names
