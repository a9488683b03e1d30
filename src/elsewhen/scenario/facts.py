"""An event as a predicate sees it."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import attrs

from elsewhen.scenario.predicates import PAYLOAD
from elsewhen_spi import Event, Record


@attrs.frozen(eq=False)
class Fact:
    """The fields that a filter can name, less the time of receipt, and the ids that the event links to."""

    id: str
    kind: str
    payload: Any
    event_time_ns: int
    source_id: Any
    priority: Any
    quality: Any
    unit: Any
    corrects: str | None
    acknowledges: str | None


def fact_of(event: Event | Record, event_time_ns: int, *, corrupted: bool = False) -> Fact:
    """Decode an inject, or a delivery of one that has been changed on the way."""
    payload, meta = event.payload, event.meta if isinstance(event.meta, dict) else {}
    links = payload if isinstance(payload, dict) else {}
    corrects, acknowledges = links.get("corrects"), links.get("acknowledges")
    return Fact(
        id=str(event.id),
        kind=event.kind,
        payload=payload,
        event_time_ns=sent_ns if type(sent_ns := meta.get("event_time_ns")) is int else event_time_ns,
        source_id=meta.get("source_id"),
        priority=meta.get("priority"),
        quality=meta.get("quality", 0.0 if corrupted else None),
        unit=meta.get("unit"),
        corrects=str(corrects) if corrects is not None and event.kind == "correction" else None,
        acknowledges=None if acknowledges is None else str(acknowledges),
    )


def field_reader(field: str) -> Callable[[Fact], Any]:
    """Return a function that reads one field. What is absent reads as None."""
    if not field.startswith(PAYLOAD):
        return attrgetter(field)
    steps = field.split(".")[1:]

    def read(fact: Fact) -> Any:
        value = fact.payload
        for step in steps:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    return read
