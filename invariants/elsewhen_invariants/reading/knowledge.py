"""Decisions, and what was known when each was made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, Protocol

from elsewhen_invariants.reading.journal import Decided, entries, received_by
from elsewhen_invariants.reading.rows import pages
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.verdicts import Verdict, unknown
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import VIEW_PREFIX
from elsewhen_spi.values import MAX_NUMBER, as_record


class Span(NamedTuple):
    """The deliveries of one view whose versions are in `(after, through]`."""

    view: str
    after: int
    through: int


def decisions(store: EventStore, *, rule: str | None = None, process: str | None = None) -> Iterator[Record]:
    for made in entries(store, Decided):
        if rule in (None, made.rule) and process in (None, made.process):
            yield made.record


def if_any(made: Iterator[Record]) -> Iterator[Record] | None:
    """Return the same decisions, or None if there are none."""
    first = next(made, None)
    return None if first is None else chain([first], made)


def no_decision(*, rule: str | None = None) -> Verdict:
    return unknown("decision", "no decision was made" + ("" if rule is None else f" under the rule {rule!r}"))


def known_to(made: Record) -> Span:
    entry = Decided(made)
    return Span(VIEW_PREFIX + entry.process, entry.view_from, entry.view_to)


def whole_view(process: str) -> Span:
    return Span(VIEW_PREFIX + process, 0, MAX_NUMBER)


def deliveries(store: EventStore, span: Span, clue: str = "") -> Iterator[Record]:
    """Yield a span, less the deliveries whose meta lacks the text `clue` and so need not be decoded."""
    for rows in pages(store, span.view, after=span.after, through=span.through):
        yield from map(as_record, [row for row in rows if clue in row[7]])


class Tally(Protocol):
    """A running summary of what each process knows, which spares each decision a reading of its whole view."""

    def count(self, delivery: Record, step: int) -> None:
        """Take in a delivery (`step` is 1), or forget it again (-1)."""

    def objects(self, view: str) -> bool:
        """Tell whether a decision on what is now counted for this view would be wrong."""


class Sightings:
    """A tally that objects to knowing any forbidden delivery."""

    def __init__(self, forbidden: Callable[[Record], bool]) -> None:
        self._forbidden = forbidden
        self._known: Counter[str] = Counter()

    def count(self, delivery: Record, step: int) -> None:
        if self._forbidden(delivery):
            self._known[delivery.stream] += step

    def objects(self, view: str) -> bool:
        return self._known.get(view, 0) > 0


def first_wrong(
    store: EventStore, made: Iterable[tuple[Record, Span]], tally: Tally, clue: str = ""
) -> tuple[Record, Span] | None:
    """Return the first decision, by time and then id, to which the tally objects.

    A process's spans only move forwards, so each delivery is counted once and forgotten at most once.
    """
    counted: dict[str, Span] = {}
    first = None
    for decision, span in made:
        if first is not None and decision.time_ns > first[0].time_ns:
            break
        before = counted.get(span.view) or Span(span.view, 0, 0)
        counted[span.view] = span
        for step, whole, less in ((-1, before, span), (1, span, before)):
            for part in _difference(whole, less):
                for delivery in deliveries(store, part, clue):
                    tally.count(delivery, step)
        if tally.objects(span.view) and (first is None or decision.id < first[0].id):
            first = decision, span
    return first


def _difference(whole: Span, less: Span) -> Iterator[Span]:
    view, after, through = whole
    if after < min(through, less.after):
        yield Span(view, after, min(through, less.after))
    if max(after, less.through) < through:
        yield Span(view, max(after, less.through), through)


def with_knowledge(made: Iterable[Record]) -> Iterator[tuple[Record, Span]]:
    return ((decision, known_to(decision)) for decision in made)


def first_receipts(store: EventStore, processes: Iterable[str]) -> SpillingDict[tuple[str, str, int], int]:
    """Return when each record of truth first arrived, by process, stream and version. Ids need not be unique."""
    receipts: SpillingDict[tuple[str, str, int], int] = SpillingDict()
    for process in processes:
        for delivery in received_by(store, process):
            if (key := (process, delivery.stream, delivery.version)) not in receipts:
                receipts[key] = delivery.record.time_ns
    return receipts
