"""What the built-ins say when the evidence is not all there."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import attrs

from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import BadParameter
from elsewhen_invariants.reading.fields import key_of, value_of
from elsewhen_invariants.reading.worlds import ending
from elsewhen_invariants.verdicts import Outcome, Verdict, unknown
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import FAULTS


def key_in(event: Record, field: str, offences: Offences) -> str | None:
    """Return an event's value for a field as a key. An event without one cannot be judged, which is noted."""
    if (value := value_of(event, field)) is None:
        offences.doubt(f"field:{field}", f"the {event.kind!r} event {event.id} has no {field}")
        return None
    return key_of(value)


def never_seen(kinds: Collection[str], stream: str | None = None) -> Verdict:
    place = "the store" if stream is None else f"the stream {stream!r}"
    return unknown(kinds, f"{place} has no {' or '.join(map(repr, kinds))} event")


def add_overdue(store: EventStore, overdue: Iterable[tuple[list[str], str]], offences: Offences) -> None:
    """Report what never happened: as offences if the world ran to its end, and as a doubt if it was cut short."""
    end = None
    for witness, explanation in overdue:
        end = end or ending(store)
        if end.cut_short:
            offences.doubt("end", f"{explanation}, but {end.cut_short}")
            return
        offences.add(witness, explanation)


def lacking_altogether(store: EventStore, absence: Verdict, verdict: Verdict) -> Verdict:
    """Choose the verdict when the store has no closing event of the expected kinds at all.

    Without faults, the kind is probably misspelt, so the answer is `absence`, which is UNKNOWN. With a fault, the
    event may really be lost, so a failing `verdict` stands.
    """
    if verdict.outcome is not Outcome.FAIL or not store.select(FAULTS, 0, 1):
        return absence
    return attrs.evolve(verdict, explanation=f"{verdict.explanation} ({absence.explanation})", missing=absence.missing)


def require_distinct(**kinds: Collection[str]) -> None:
    """Refuse an event kind that is given two meanings."""
    meanings: dict[str, str] = {}
    for parameter, names in kinds.items():
        for name in names:
            if meanings.setdefault(name, parameter) != parameter:
                raise BadParameter(f"{name!r} is in both {meanings[name]} and {parameter}", parameter=parameter)
