"""Numbers that a subject writes into its own events: sequence numbers and fencing tokens."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeAlias

from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Field, Name, Names, configurable
from elsewhen_invariants.reading.fields import is_number, value_of
from elsewhen_invariants.reading.rows import truth
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.structural.evidence import key_in, never_seen
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore

_Rule: TypeAlias = Callable[[float | None, float], str]
"""Says what is wrong with a number, given the one before it."""


@configurable
def gapless_sequence(
    *,
    field: Field = "payload.seq",
    per: Field = "stream",
    start: int = 1,
    kind: Names | None = None,
    stream: Name | None = None,
) -> Invariant:
    """Sequence numbers run from `start` with no gap and no repeat, for each value of `per`."""

    def rule(previous: float | None, number: float) -> str:
        due = start if previous is None else previous + 1
        return "" if number == due else f"where {due} was due"

    return _counter(rule, field, per, kind, stream)


@configurable
def tokens_never_decrease(
    *, field: Field = "payload.token", per: Field = "stream", kind: Names | None = None, stream: Name | None = None
) -> Invariant:
    """No event carries a lower fencing token than an earlier one, for each value of `per`."""

    def rule(previous: float | None, token: float) -> str:
        return "" if previous is None or token >= previous else f"after {previous}"

    return _counter(rule, field, per, kind, stream)


def _counter(rule: _Rule, field: str, per: str, kinds: Collection[str] | None, stream: str | None) -> Invariant:
    def check(store: EventStore) -> Verdict:
        offences, carried = Offences(), False
        latest: SpillingDict[str, tuple[float, str]] = SpillingDict()
        closed: SpillingDict[str, bool] = SpillingDict()  # after one bad number, the rest of a group would only echo it
        for event in truth(store, kinds, stream):
            if (number := value_of(event, field)) is None and kinds is None:
                continue
            carried = True
            if (group := key_in(event, per, offences)) is None or group in closed:
                continue
            previous = latest.get(group)
            if not is_number(number):
                offences.doubt(f"field:{field}", f"the {event.kind!r} event {event.id} has no number in {field}")
                closed[group] = True
            elif cause := rule(previous[0] if previous else None, number):
                witness = [previous[1], event.id] if previous else [event.id]
                offences.add(witness, f"{event.id} has {field} = {number} {cause}, for the {per} {group}")
                closed[group] = True
            else:
                latest[group] = number, event.id
        if carried:
            return offences.verdict()
        if kinds is not None:
            return never_seen(kinds, stream)
        events = "event" if stream is None else f"event in the stream {stream!r}"
        return unknown(f"field:{field}", f"no {events} carries {field}")

    return check
