"""Picks records out of a store without decoding the rest."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from elsewhen_spi import EventStore, Record, Row
from elsewhen_spi.journal import DECISIONS, VIEW_PREFIX, is_journal
from elsewhen_spi.values import as_record

PAGE = 1000


def pages(
    store: EventStore, stream: str | None = None, *, after: int = 0, through: int | None = None
) -> Iterator[Sequence[Row]]:
    """Yield the plain rows of the whole store, or of a stream's versions in `(after, through]`."""
    while (limit := PAGE if through is None else min(PAGE, through - after)) > 0:
        rows = store.select_all(after, limit) if stream is None else store.select(stream, after, limit)
        if rows:
            yield rows
        if len(rows) < limit:
            return
        after = rows[-1][2] if stream is None else rows[-1][1]


def records(
    store: EventStore, stream: str, kinds: Collection[str] | None = None, *, after: int = 0
) -> Iterator[Record]:
    """Yield one stream's records, of these kinds if any are given."""
    for rows in pages(store, stream, after=after):
        yield from map(as_record, rows if kinds is None else [row for row in rows if row[5] in kinds])


def record_at(store: EventStore, stream: str, version: int) -> Record | None:
    rows = store.select(stream, version - 1, 1)
    return as_record(rows[0]) if rows else None


def truth(store: EventStore, kinds: Collection[str] | None = None, stream: str | None = None) -> Iterator[Record]:
    """Yield truth in order, narrowed to some kinds and to a stream name in which `*` stands for anything."""
    pattern = re.compile(".*".join(map(re.escape, (stream or "*").split("*"))), re.DOTALL)
    for rows in pages(store, None if stream is None or "*" in stream else stream):
        for row in rows:
            if (kinds is None or row[5] in kinds) and not is_journal(row[0]) and pattern.fullmatch(row[0]):
                yield as_record(row)


def viewers(store: EventStore) -> list[str]:
    """Return the names of the processes that received anything, sorted."""
    views: set[str] = set()
    for rows in pages(store):
        views.update([stream for stream in {row[0] for row in rows} if stream.startswith(VIEW_PREFIX)])
    return sorted([view.removeprefix(VIEW_PREFIX) for view in views])


def absent_kinds(store: EventStore, kinds: Collection[str]) -> list[str]:
    """Return those of `kinds` that are not in truth, in a view or among the decisions."""
    absent = list(dict.fromkeys(kinds))
    if "decision" in absent and store.select(DECISIONS, 0, 1):
        absent.remove("decision")
    for rows in pages(store) if absent else ():
        for row in rows:
            if row[5] in absent and (not is_journal(row[0]) or row[0].startswith(VIEW_PREFIX)):
                absent.remove(row[5])
                if not absent:
                    return absent
    return absent
