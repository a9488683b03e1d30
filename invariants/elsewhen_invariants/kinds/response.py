"""Every trigger that a role receives is answered in time."""

from __future__ import annotations

from elsewhen_invariants.parameters import Count, Name, configurable
from elsewhen_invariants.reading.fields import link_of
from elsewhen_invariants.reading.rows import records
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.reading.worlds import ending, has_view, no_view, roles
from elsewhen_invariants.verdicts import Invariant, Verdict, failed, passed, unknown
from elsewhen_spi import EventStore
from elsewhen_spi.journal import VIEW_PREFIX


@configurable
def response(
    *, role: Name, trigger_kind: Name, response_kind: Name, within_ns: Count, link_field: Name = "acks"
) -> Invariant:
    """Within `within_ns` of receiving a trigger, the role has a response that names it in `payload.<link_field>`."""
    view = VIEW_PREFIX + role

    def check(store: EventStore) -> Verdict:
        deadlines: SpillingDict[str, int] = SpillingDict()
        answers: SpillingDict[str, int] = SpillingDict()
        for delivery in records(store, view, (trigger_kind, response_kind)):
            if delivery.kind == trigger_kind and delivery.id not in deadlines:
                deadlines[delivery.id] = delivery.time_ns + within_ns
            answered = link_of(delivery, link_field) if delivery.kind == response_kind else None
            if answered is not None and answered not in answers:
                answers[answered] = delivery.time_ns
        trigger = None
        for trigger, deadline in deadlines.items():
            if (answered_ns := answers.get(trigger)) is None or answered_ns > deadline:
                return unanswered(store, trigger, deadline)
        if trigger is not None:
            return passed()
        return unknown(trigger_kind, f"{role} received no {trigger_kind!r}") if has_view(store, role) else no_view(role)

    def unanswered(store: EventStore, trigger: str, deadline: int) -> Verdict:
        end = ending(store)
        # A scenario's horizon is final. Any other world might have gone on to deliver the response.
        if deadline >= end.time_ns and end.cut_short and role not in roles(store):
            return unknown(response_kind, f"{trigger} could still have been answered, but {end.cut_short}")
        witness = [trigger]
        for delivery in records(store, view):
            if delivery.time_ns <= deadline and delivery.id != trigger:
                witness[1:] = [delivery.id]
        answer = f"{response_kind!r} with payload.{link_field} = {trigger!r}"
        return failed(witness, f"{role} received no {answer} within {within_ns} ns of receiving it")

    return check
