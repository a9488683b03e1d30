"""A process, thread or task stands still, and another gets in between. What do they race over?"""

from __future__ import annotations

from elsewhen.genome.analysis.operations import doing, lasts, reads, resource_of, system_of, verb_of, writes
from elsewhen.genome.diagnosis.inquiry import Finding, Inquiry
from elsewhen.genome.diagnosis.remedies import OthersWait, RingWatch
from elsewhen_stores.faults.kinds import PAUSE, Access
from elsewhen_stores.faults.points import Point

_MOST_TRIES = 4
_DEADLOCK_DETECTED = "40P01"
_CONTROL = "The same pause does no harm if all others wait as long."


def diagnose_race(inquiry: Inquiry) -> Finding | None:
    if not inquiry.cured_by(OthersWait(inquiry.fault)):
        return None
    return _lock_order(inquiry) or _check_then_act(inquiry) or _seen_half_done(inquiry) or _plain_race(inquiry)


def _lock_order(inquiry: Inquiry) -> Finding | None:
    error, watch = inquiry.failing.run.error, RingWatch(inquiry.fault)
    if inquiry.identity.invariant == "deadlock":
        inquiry.remedied(watch)
    errors = (error, getattr(error, "__cause__", None))  # Django and SQLAlchemy wrap the driver's
    codes = {getattr(each, field, None) for each in errors for field in ("sqlstate", "pgcode")}
    if not watch.has_ring and _DEADLOCK_DETECTED not in codes:
        return None
    return Finding("lock_order", inquiry.point, f"They end up waiting for each other. {_CONTROL}")


def _check_then_act(inquiry: Inquiry) -> Finding | None:
    changed = {resource_of(point) for point in inquiry.meanwhile if writes(point)}
    outdated = [(place, point) for place, point in inquiry.done if reads(point) and resource_of(point) in changed]
    for place, read in reversed(outdated[-_MOST_TRIES:]):
        if _opens_the_race(inquiry, place):
            cause = "isolation_anomaly" if _is_in_a_transaction(inquiry, place, read) else "check_then_act"
            evidence = f"Another changes what {read.process} saw when {doing(read)}."
            act = [point for _, point in inquiry.ahead if lasts(point)][:1]
            return Finding(cause, read, f"{evidence} The same pause does no harm before that read.", act)
    return None


def _is_in_a_transaction(inquiry: Inquiry, place: int, read: Point) -> bool:
    """Whether PostgreSQL has the read and the next write in one transaction."""
    for point in (point for at, point in inquiry.own if at > place and point.target == read.target):
        if writes(point) or verb_of(point) in ("BEGIN", "COMMIT", "ROLLBACK"):
            return system_of(read) == "postgres" and point.operation.access is Access.WRITE
    return False


def _seen_half_done(inquiry: Inquiry) -> Finding | None:
    place, first = next(((at, point) for at, point in reversed(inquiry.done) if lasts(point)), (0, None))
    second = next((point for _, point in inquiry.ahead if lasts(point)), None)
    if first is None or second is None:
        return None
    touches = [point for point in inquiry.meanwhile if resource_of(point) == resource_of(second)]
    if not any(map(reads, touches)) or any(map(writes, touches)) or not _opens_the_race(inquiry, place):
        return None
    evidence = f"Another looks after {doing(first)} and before {doing(second)}."
    return Finding("seen_half_done", second, f"{evidence} The same pause does no harm before both.", [first])


def _opens_the_race(inquiry: Inquiry, place: int) -> bool:
    """Whether a pause that ends at the same time passes just before an operation, and fails just after it."""
    open_to_it = [point for at, point in inquiry.own if at >= place and PAUSE.name in point.kinds]
    if len(open_to_it) < 2 or open_to_it[0] is not inquiry.usual.trace.history[place]:
        return False
    before, after = (each.draw(PAUSE.name, {"by_ns": inquiry.end_ns - each.time_ns}) for each in open_to_it[:2])
    return inquiry.passes(inquiry.instead(before)) and inquiry.fails(inquiry.instead(after))


def _plain_race(inquiry: Inquiry) -> Finding | None:
    """The pause need only outlast something that happens anyway. If a timeout must run out, it is no mere race."""
    point = inquiry.point
    instants = list(dict.fromkeys([point.time_ns, *(each.time_ns for each in inquiry.meanwhile_in(inquiry.usual))]))
    for instant_ns in dict.fromkeys([instants[-1], *instants[:_MOST_TRIES]]):
        if inquiry.fails(inquiry.instead(point.draw(PAUSE.name, {"by_ns": instant_ns - point.time_ns + 1}))):
            return Finding("race_condition", point, f"{_CONTROL} No timeout has to run out.")
    return None
