"""An event arrives no earlier than the one that it refers to."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from elsewhen_invariants.parameters import Name, Names, configurable
from elsewhen_invariants.reading.fields import link_of
from elsewhen_invariants.reading.rows import records, truth, viewers
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.reading.worlds import Audience, has_view, no_view
from elsewhen_invariants.verdicts import Invariant, Verdict, failed, passed, unknown
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import VIEW_PREFIX


@configurable
def ordering(
    *, role: Name | None = None, link_fields: Names = ("corrects", "acks", "acknowledges", "in_reply_to")
) -> Invariant:
    """Whoever receives an event that names another in one of the payload's `link_fields` already has that other."""

    def check(store: EventStore) -> Verdict:
        if role is not None and not has_view(store, role):
            return no_view(role)
        places: SpillingDict[str, tuple[str, int]] = SpillingDict()
        for event in truth(store):
            if event.id not in places:
                places[event.id] = event.stream, event.version
        audience, linked = Audience(store), False
        for process in viewers(store) if role is None else [role]:
            for cause, effect, in_order in _links(store, process, link_fields, by_time=process in audience.roles):
                if (place := places.get(cause)) is None or audience.skipped(process, *place):
                    continue
                if not in_order:
                    return failed([cause, effect], f"{process} received {effect} without having {cause}")
                linked = True
        if linked:
            return passed()
        fields = [f"payload.{field}" for field in link_fields]
        return unknown(fields, f"nothing that was received names an event in {', '.join(fields)}")

    return check


def _links(
    store: EventStore, process: str, fields: Collection[str], *, by_time: bool
) -> Iterator[tuple[str, str, bool]]:
    """Yield each id that a delivery names, the delivery's own, and whether the first had come by then.

    A scenario's role takes in all that arrives at one instant together. Code handles one delivery at a time.
    """

    def moment(delivery: Record) -> int:
        return delivery.time_ns if by_time else delivery.version

    arrivals: SpillingDict[str, int] = SpillingDict()
    for delivery in records(store, VIEW_PREFIX + process):
        if delivery.id not in arrivals:
            arrivals[delivery.id] = moment(delivery)
    for delivery in records(store, VIEW_PREFIX + process):
        for field in fields:
            if (cause := link_of(delivery, field)) is not None:
                arrival = arrivals.get(cause)
                yield cause, delivery.id, arrival is not None and arrival <= moment(delivery)
