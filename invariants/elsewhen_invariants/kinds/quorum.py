"""A choice rests on enough independent sources."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from elsewhen_invariants.kinds.matching import BoundedMatch, matches
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import BadParameter, Count, Name, configurable
from elsewhen_invariants.reading.fields import key_of, link_of, value_of
from elsewhen_invariants.reading.journal import Decided
from elsewhen_invariants.reading.knowledge import (
    Span,
    decisions,
    deliveries,
    first_wrong,
    if_any,
    no_decision,
    with_knowledge,
)
from elsewhen_invariants.reading.rows import record_at
from elsewhen_invariants.reading.spilling import Counts, SpillingDict
from elsewhen_invariants.verdicts import Invariant, Verdict, passed, unknown
from elsewhen_spi import EventStore, Record

_NO_SOURCE = key_of(None)


@configurable
def quorum(
    *,
    option: str,
    min_sources: Count,
    match: BoundedMatch | None = None,
    window_ns: Count | None = None,
    exclude_corrected: bool = False,
    rule_id: Name | None = None,
) -> Invariant:
    """Whoever chooses `option` knows matching events with at least `min_sources` different `source_id`s."""
    if min_sources < 1:
        raise BadParameter("min_sources must be at least 1, or it could never fail", parameter="min_sources")

    def check(store: EventStore) -> Verdict:
        if (made := if_any(decisions(store, rule=rule_id))) is None:
            return no_decision(rule=rule_id)
        choices = with_knowledge(decision for decision in made if option in _spellings(Decided(decision).option))
        if window_ns is not None:
            choices = _windowed(store, choices, window_ns)
        if (wrong := first_wrong(store, choices, _Support(match or {}, exclude_corrected, min_sources))) is None:
            return passed()
        decision, known = wrong
        support = _Support(match or {}, exclude_corrected, min_sources)
        for delivery in deliveries(store, known):
            support.count(delivery, 1)
        sources = support.sources()
        if _NO_SOURCE in sources:
            return unknown("field:source_id", f"{decision.id} rests on events that have no source_id in their meta")
        offences = Offences()
        offences.add(
            chain([decision.id], (event.id for event in filter(support.rests_on, deliveries(store, known)))),
            f"{decision.id} chose {option!r} on {len(sources)} of {min_sources} sources: [{', '.join(sources)}]",
        )
        return offences.verdict()

    return check


def _spellings(option: Any) -> tuple[str, ...]:
    """The parameter is read as it was typed, and a rule in Python may choose a number or a boolean."""
    return (option,) if isinstance(option, str) else (key_of(option), str(option))


def _windowed(store: EventStore, made: Iterable[tuple[Record, Span]], window_ns: int) -> Iterator[tuple[Record, Span]]:
    expired: dict[str, int] = {}
    for decision, (view, after, through) in made:
        after = min(max(after, expired.get(view, 0)), through)
        while after < through and (oldest := record_at(store, view, after + 1)):
            if oldest.time_ns >= decision.time_ns - window_ns:
                break
            after += 1
        expired[view] = after
        yield decision, Span(view, after, through)


class _Support:
    """Counts, for each view, the sources that have a matching event which stands uncorrected."""

    def __init__(self, match: dict[str, Any], exclude_corrected: bool, needed: int) -> None:
        self._match = match
        self._exclude_corrected = exclude_corrected
        self._needed = needed
        self._corrections: Counts[tuple[str, str]] = Counts()  # by view and corrected id
        self._reports: SpillingDict[tuple[str, str], dict[str, int]] = SpillingDict()  # by view and id, then by source
        self._standing: Counts[tuple[str, str]] = Counts()  # by view and source
        self._distinct: Counter[str] = Counter()

    def count(self, delivery: Record, step: int) -> None:
        view = delivery.stream
        if self._exclude_corrected and delivery.kind == "correction" and (target := link_of(delivery, "corrects")):
            corrections = self._corrections.add((view, target), step)
            if 0 in (corrections, corrections - step):
                for source, reports in (self._reports.get((view, target)) or {}).items():
                    self._stand(view, source, -step * reports)
        if matches(self._match, delivery):
            source = key_of(value_of(delivery, "source_id"))
            by_source = self._reports.get((view, delivery.id)) or {}
            by_source[source] = by_source.get(source, 0) + step
            self._reports[view, delivery.id] = by_source
            if not self._corrections.get((view, delivery.id)):
                self._stand(view, source, step)

    def _stand(self, view: str, source: str, step: int) -> None:
        standing = self._standing.add((view, source), step)
        if source != _NO_SOURCE:
            self._distinct[view] += (standing > 0) - (standing - step > 0)

    def objects(self, view: str) -> bool:
        return self._distinct[view] < self._needed

    def rests_on(self, delivery: Record) -> bool:
        return matches(self._match, delivery) and not self._corrections.get((delivery.stream, delivery.id))

    def sources(self) -> list[str]:
        return [source for (_, source), standing in self._standing.items() if standing]
