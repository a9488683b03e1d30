"""Index look-ups that detect a damaged index. Call these inside one transaction.

SQLite has no checksums, but a B-tree search that goes wrong ends next to the damaged entry. So it is enough to
compare the entries on both sides of an answer with the table, whatever the size of the store.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import apsw

from elsewhen_spi import Row
from elsewhen_stores.sqlite.file import COLUMNS, UnusableFile, check_pages

# An entry that disagrees with its row comes out as nulls.
_JOINED = """
FROM events AS entry INDEXED BY events_by_stream LEFT JOIN events AS row NOT INDEXED
ON row.position = entry.position AND row.stream = +entry.stream AND row.version = +entry.version
"""
_KEYS = f"SELECT row.stream, row.version {_JOINED} WHERE"
_UP = "ORDER BY entry.stream, entry.version"
_DOWN = "ORDER BY entry.stream DESC, entry.version DESC"
_UP_TO_END = f"{_KEYS} entry.stream <= ? {_DOWN} LIMIT 2"
_PAST_END = f"{_KEYS} entry.stream > ? {_UP} LIMIT 2"
_NEXT_IN_STREAM = f"{_KEYS} entry.stream = ? AND entry.version > ? {_UP} LIMIT 1"
_BEFORE_STREAM = f"{_KEYS} entry.stream < ? {_DOWN} LIMIT 1"
_ROWS = f"""
SELECT row.{COLUMNS.replace(", ", ", row.")} {_JOINED}
WHERE entry.stream = ? AND entry.version > ? ORDER BY entry.version LIMIT ?
"""
_COUNT = "SELECT count(*) FROM events WHERE stream = ? AND version > ?"

_PLAIN_ROWS = f"SELECT {COLUMNS} FROM events WHERE stream = ? AND version > ? ORDER BY version LIMIT ?"
_PLAIN_VERSION = "SELECT max(version) FROM events WHERE stream = ?"
_TOKEN = "SELECT token FROM tokens INDEXED BY sqlite_autoindex_tokens_1 WHERE stream = ?"
# The tokens table is its own index, so a second index gives a copy to check against. SQLite keeps it up to date.
_COPY_TOKENS = "CREATE INDEX IF NOT EXISTS tokens_copy ON tokens (stream, token)"
_COPIED_TOKEN = "SELECT token FROM tokens INDEXED BY tokens_copy WHERE stream = ?"


class Index:
    """The plain look-ups, for a private database that is never opened again."""

    def rows(self, cursor: apsw.Cursor, stream: str, after: int, limit: int | None) -> list[Any]:
        return cursor.execute(_PLAIN_ROWS, (stream, after, -1 if limit is None else limit)).fetchall()

    def version(self, cursor: apsw.Cursor, stream: str) -> int:
        return cursor.execute(_PLAIN_VERSION, (stream,)).get or 0

    def token(self, cursor: apsw.Cursor, stream: str) -> int:
        return cursor.execute(_TOKEN, (stream,)).get or 0

    def confirm(self, cursor: apsw.Cursor, rows: Sequence[Row]) -> None:
        """Make sure that rows just inserted will be found."""


class CheckedIndex(Index):
    """Checks each answer against the table, and raises `UnusableFile` if they disagree."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._gaps_are_real = False

    def rows(self, cursor: apsw.Cursor, stream: str, after: int, limit: int | None) -> list[Any]:
        rows: list[Any] = cursor.execute(_ROWS, (stream, after, -1 if limit is None else limit)).fetchall()
        versions = [row[1] for row in rows if row[0] == stream]
        if versions != list(range(after + 1, after + 1 + len(rows))):
            self._demand(len(versions) == len(rows) and _rises([after, *versions]), stream)
            self._explain_gap(cursor)
        if len(rows) != limit:
            last = self.version(cursor, stream)
            self._demand(last == versions[-1] if rows else last <= after, stream)
        return rows

    def version(self, cursor: apsw.Cursor, stream: str) -> int:
        def keys(query: str, *values: str | int) -> list[Any]:
            return cursor.execute(query, values).fetchall()

        below, above = keys(_UP_TO_END, stream), keys(_PAST_END, stream)
        around = [*reversed(below), *above]
        self._demand((None, None) not in around and _rises(around), stream)
        # A damaged page pointer leads to valid entries elsewhere, so check that each neighbour leads to the other.
        if below:
            self._demand(below[0][0] <= stream and not keys(_NEXT_IN_STREAM, *below[0]), stream)
            self._demand(below[0][0] == stream or keys(_PAST_END, below[0][0]) == above, stream)
        if above:
            self._demand(above[0][0] > stream and keys(_BEFORE_STREAM, above[0][0]) == below[:1], stream)
            if above[0][1] != 1:
                self._explain_gap(cursor)
        return below[0][1] if below and below[0][0] == stream else 0

    def token(self, cursor: apsw.Cursor, stream: str) -> int:
        cursor.execute(_COPY_TOKENS)
        token = super().token(cursor, stream)
        if token != (cursor.execute(_COPIED_TOKEN, (stream,)).get or 0):
            raise UnusableFile(f"is damaged: its two copies of the fencing token of {stream!r} differ", self._name)
        return token

    def confirm(self, cursor: apsw.Cursor, rows: Sequence[Row]) -> None:
        # As a page fills, an insert can meet a damaged entry that the search before it did not.
        newest = {row[0]: row[1] for row in rows}
        for stream, count in Counter(row[0] for row in rows).items():
            found = cursor.execute(_COUNT, (stream, newest[stream] - count)).get
            self._demand(found == count and self.version(cursor, stream) == newest[stream], stream)

    def _explain_gap(self, cursor: apsw.Cursor) -> None:
        """Versions are missing. Only the whole table shows whether somebody deleted them or the index lost them."""
        if not self._gaps_are_real:
            check_pages(cursor.connection, self._name, "integrity_check")
            self._gaps_are_real = True

    def _demand(self, sound: bool, stream: str) -> None:
        if not sound:
            cause = f"is damaged: its index and its records disagree at or beside the stream {stream!r}"
            raise UnusableFile(f"{cause}; if the records are whole, SQLite's REINDEX mends it", self._name)


def _rises(values: Sequence[Any]) -> bool:
    try:
        return all(first < second for first, second in pairwise(values))
    except TypeError:  # damage can change a value's type
        return False
