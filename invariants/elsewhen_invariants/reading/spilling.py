"""What an invariant remembers on its way through a store."""

from __future__ import annotations

import marshal
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

if TYPE_CHECKING:
    import apsw

IN_MEMORY = 50_000

Key: TypeAlias = str | tuple[str | int, ...]
K = TypeVar("K", bound=Key)
V = TypeVar("V")


class SpillingDict(Generic[K, V]):
    """A mapping in insertion order that moves to a temporary file when it grows large.

    Values are made of built-in types, are never None, and must be assigned again after a change.
    """

    def __init__(self) -> None:
        self._entries: dict[K, V] = {}
        self._file: apsw.Connection | None = None

    def get(self, key: K) -> V | None:
        if self._file is None:
            return self._entries.get(key)
        entry = self._file.execute("SELECT entry FROM ledger WHERE key = ?", (repr(key),)).fetchall()
        return _load(entry[0])[1] if entry else None

    def __contains__(self, key: K) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: K, value: V) -> None:
        if self._file is not None:
            entry: Any = key, value
            self._file.execute(
                "INSERT INTO ledger VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET entry = excluded.entry",
                (repr(key), marshal.dumps(entry)),
            )
            return
        self._entries[key] = value
        if len(self._entries) > IN_MEMORY:
            self._move_to_file()

    def items(self) -> Iterator[tuple[K, V]]:
        if self._file is None:
            return iter(self._entries.items())
        return map(_load, self._file.execute("SELECT entry FROM ledger ORDER BY rowid"))

    def _move_to_file(self) -> None:
        import apsw

        # SQLite deletes a database with no name when its connection goes. Nothing in it needs to be committed.
        self._file = apsw.Connection("")
        self._file.execute("PRAGMA journal_mode = OFF").fetchall()
        self._file.execute("PRAGMA cache_size = -8192; CREATE TABLE ledger (key TEXT PRIMARY KEY, entry BLOB); BEGIN")
        entries, self._entries = self._entries, {}
        for key, value in entries.items():
            self[key] = value


class Counts(SpillingDict[K, int]):
    """A ledger of numbers that start at zero."""

    def add(self, key: K, step: int) -> int:
        """Change one count and return it."""
        count = self[key] = (self.get(key) or 0) + step
        return count


def _load(row: Any) -> Any:
    return marshal.loads(row[0])
