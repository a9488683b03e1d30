"""Choosing the few moments that explain a failure, largely by what differs from the calm world."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from elsewhen.report.comparison import Comparison, leaves_a_mark, repeats
from elsewhen.report.timeline import DEEDS, Moment, answered
from elsewhen_invariants.reading.journal import Decided, Statement
from elsewhen_stores.faults.kinds import KINDS, Action, Duration, Phase, Sort

MOST_MOMENTS = 12

_ACTS = (*DEEDS, "statement", "message", "link", "file")
_MOST_STATEMENTS = 3


class Highlight(NamedTuple):
    moment: Moment
    again: bool = False
    """The same thing has been shown above, and the calm world does it less often."""
    remark: str = ""
    """What else is to be said of it, beside the calm world."""


def highlights(
    failing: Sequence[Moment],
    compared: Comparison | None = None,
    witness: Collection[str] = (),
    *,
    most: int = MOST_MOMENTS,
) -> list[Highlight]:
    """Return at most `most` moments, in order."""
    again = repeats(failing) if compared is None else compared.again
    extra = set() if compared is None else {at for at in compared.extra if leaves_a_mark(failing[at])}
    claimed = [] if compared is None else [claim.moment for claim in compared.claims()]
    faults = [at for at, moment in enumerate(failing) if moment.sort == "fault"]
    # What is done twice says more than what is merely new.
    new = extra.union(() if compared is None else compared.changed) - again
    deeds = [at for at in [*sorted(again), *sorted(new)] if failing[at].sort in DEEDS]
    ranked = chain(
        faults[: most // 2],
        islice((at for at, moment in enumerate(failing) if moment.sort == "loss"), most // 4),
        islice(_witnessed(failing, set(witness)), most // 2),
        chain.from_iterable(_around(failing, at) for at in faults[: most // 2]),
        chain.from_iterable(_repeated(failing, at) for at in deeds[:2]),
        chain.from_iterable(_meanwhile(failing, at) for at in faults[: most // 2]),
        chain.from_iterable(_repeated(failing, at) for at, moment in enumerate(failing) if moment in claimed),
        chain.from_iterable(_cause(failing, at) for at in [*deeds[:1], *faults[:1]]),
        () if faults or witness else range(max(len(failing) - most // 2, 0), len(failing)),
    )
    chosen, shown = [], set()
    for at in sorted(list(dict.fromkeys(ranked))[:most]):
        if at in again and failing[at].deed in shown:
            chosen.append(Highlight(failing[at], again=True))
        else:
            remark = " (extra)" if at in extra else "" if compared is None else compared.remark(at)
            chosen.append(Highlight(failing[at], remark=remark))
        shown.add(failing[at].deed)
    return chosen


def _witnessed(moments: Sequence[Moment], witness: Collection[str]) -> Iterator[int]:
    """Wrong decisions, the witness as it was written, and the witness as the parties concerned received it."""
    concerned = set()
    for at, moment in enumerate(moments):
        if moment.sort == "fault":
            concerned.add(moment.process)
        elif moment.sort == "decide" and any(each in witness for each in Decided(moment.record).witness):
            concerned.add(moment.process)
            yield at
    named = [at for at, moment in enumerate(moments) if moment.record.id in witness]
    yield from (at for at in named if moments[at].sort != "receive")
    yield from (at for at in named if moments[at].sort == "receive" and moments[at].process in concerned)


def _around(moments: Sequence[Moment], at: int) -> Iterator[int]:
    """What a fault interrupted, and how its victim went on."""
    fault = moments[at]
    assert fault.firing is not None
    point = fault.firing.point
    if point.operation.sort is Sort.MESSAGE and KINDS[fault.firing.draw.kind].phase is not Phase.BEFORE:
        yield from _fate(moments, at, point.event)
        return
    for earlier in islice((i for i in _by(moments, at, -1) if moments[i].sort in _ACTS), 1):
        yield from _transaction(moments, earlier, -1)
    if at and moments[at - 1].sort == "exchange":
        yield at - 1
    for later in _by(moments, at, 1):
        if moments[later].sort != "receive" and not _gets_past(moments[later], fault):
            yield from _transaction(moments, later, 1)
            if moments[later].sort != "life":
                return


def _gets_past(moment: Moment, fault: Moment) -> bool:
    """Whether it is, or may be, the work of another strand than the one that a pause holds at an operation."""
    assert fault.firing is not None
    is_held = KINDS[fault.firing.draw.kind].action is Action.HOLD
    is_held &= fault.firing.point.operation.sort in (Sort.STORE, Sort.CALL)
    return is_held and moment.sort in _ACTS and moment.sort != "exchange" and moment.strand != fault.strand


def _transaction(moments: Sequence[Moment], at: int, step: int) -> Iterator[int]:
    """A moment and, if it is a statement, the nearest ones of the same transaction."""
    yield at
    own = (other for other in _by(moments, at, step) if moments[other].strand in (None, moments[at].strand))
    for other in islice(own, _MOST_STATEMENTS - 1):
        are_statements = moments[at].sort == moments[other].sort == "statement"
        if not are_statements or Statement(moments[min(at, other)].record).commits:
            return
        yield (at := other)


def _fate(moments: Sequence[Moment], at: int, event: str | None) -> Iterator[int]:
    """How an event that was tampered with was sent, each time that it arrived, and what it led to at once."""
    yield from islice(
        (i for i in range(at, -1, -1) if moments[i].sort == "append" and moments[i].record.id == event), 1
    )
    receipts = (i for i in _by(moments, at, 1) if moments[i].sort == "receive" and moments[i].record.id == event)
    for receipt in islice(receipts, 2):
        yield receipt
        for then in islice(_by(moments, receipt, 1), 1):
            if moments[then].sort in _ACTS and moments[then].record.time_ns == moments[receipt].record.time_ns:
                yield from _transaction(moments, then, 1)
    yield from islice((i for i in _by(moments, at, 1) if answered(moments[i]) == event), 2)


def _repeated(moments: Sequence[Moment], at: int) -> Iterator[int]:
    """A surplus deed, with the first time that it was done."""
    yield at
    yield next(first for first, moment in enumerate(moments) if moment.deed == moments[at].deed)


def _meanwhile(moments: Sequence[Moment], at: int) -> Iterator[int]:
    """What overtook a late delivery, a late commit or a process that stood still."""
    fault = moments[at]
    assert fault.firing is not None
    draw = fault.firing.draw
    if KINDS[draw.kind].duration is not Duration.HOLD:
        return
    awaits_receipt = KINDS[draw.kind].action is Action.DELAY
    end_ns, between = fault.record.time_ns + draw.by_ns, []
    for later in range(at + 1, len(moments)):
        moment = moments[later]
        is_victim = moment.process == fault.process and not _gets_past(moment, fault)
        is_over = is_victim and moment.record.time_ns >= end_ns and (not awaits_receipt or moment.sort == "receive")
        if is_over or moment.record.time_ns > end_ns:
            break
        if moment.process is not None and (moment.sort in _ACTS or (is_victim and moment.sort == "receive")):
            between.append(later)
    target = fault.firing.point.target
    rivals = [i for i in between if moments[i].sort == "statement" and Statement(moments[i].record).database == target]
    yield from (rivals or between)[:3]


def _cause(moments: Sequence[Moment], at: int) -> Iterator[int]:
    """The delivery that a process was handling."""
    firing = moments[at].firing
    if firing is None or firing.point.operation.sort is not Sort.MESSAGE:
        earlier = (i for i in _by(moments, at, -1) if moments[i].sort in ("receive", "life"))
        yield from (i for i in islice(earlier, 1) if moments[i].record.time_ns == moments[at].record.time_ns)


def _by(moments: Sequence[Moment], at: int, step: int) -> Iterator[int]:
    """The places of the same process's moments, going forwards or backwards from here."""
    places = range(at + step, len(moments) if step > 0 else -1, step)
    return (other for other in places if moments[other].process == moments[at].process)
