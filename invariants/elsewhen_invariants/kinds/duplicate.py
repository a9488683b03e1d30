"""No decision rests on two copies of one event."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import chain

from elsewhen_invariants.kinds.matching import BoundedMatch, matches
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Name, configurable
from elsewhen_invariants.reading.fields import listed
from elsewhen_invariants.reading.knowledge import (
    decisions,
    deliveries,
    first_wrong,
    if_any,
    no_decision,
    with_knowledge,
)
from elsewhen_invariants.reading.spilling import Counts
from elsewhen_invariants.verdicts import Invariant, Verdict, passed
from elsewhen_spi import EventStore, Record


@configurable
def duplicate(
    *, match: BoundedMatch | None = None, use_provenance: bool = True, rule_id: Name | None = None
) -> Invariant:
    """No decider knows two matching deliveries of one origin: the first of `provenance_ids`, or else the id."""

    def origin_of(delivery: Record) -> str | None:
        if not matches(match or {}, delivery):
            return None
        provenance = listed(delivery, "provenance_ids") if use_provenance else []
        return next(filter(None, provenance), delivery.id)

    def check(store: EventStore) -> Verdict:
        if (made := if_any(decisions(store, rule=rule_id))) is None:
            return no_decision(rule=rule_id)
        if (wrong := first_wrong(store, with_knowledge(made), _Repeats(origin_of))) is None:
            return passed()
        decision, known = wrong
        copies: Counts[str] = Counts()
        for origin in filter(None, map(origin_of, deliveries(store, known))):
            copies.add(origin, 1)
        repeated, times = next((origin, times) for origin, times in copies.items() if times > 1)
        group = (delivery.id for delivery in deliveries(store, known) if origin_of(delivery) == repeated)
        offences = Offences()
        offences.add(chain([decision.id], group), f"{decision.id} was made knowing {repeated} {times} times")
        return offences.verdict()

    return check


class _Repeats:
    def __init__(self, origin_of: Callable[[Record], str | None]) -> None:
        self._origin_of = origin_of
        self._copies: Counts[tuple[str, str]] = Counts()
        self._surplus: Counter[str] = Counter()

    def count(self, delivery: Record, step: int) -> None:
        if (origin := self._origin_of(delivery)) is not None:
            copies = self._copies.add((delivery.stream, origin), step)
            if max(copies, copies - step) > 1:
                self._surplus[delivery.stream] += step

    def objects(self, view: str) -> bool:
        return self._surplus[view] > 0
