"""A store that lives in this process."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Self

from elsewhen_spi import FENCING, EventStore, Row, Write, plan_rows, plan_tokens


class MemoryStore(EventStore):
    """Keeps its rows in lists. It is safe with threads, and stays readable after `close`."""

    capabilities = frozenset({FENCING})

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._streams: dict[str, list[Row]] = {}
        self._tokens: dict[str, int] = {}
        self._lock = threading.Lock()

    @classmethod
    def adopting(cls, rows: list[Row], streams: dict[str, list[Row]]) -> Self:
        """Take over rows with positions 1, 2, 3 and their index by stream, without copying them."""
        store = cls()
        store._rows, store._streams = rows, streams
        return store

    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        stream, events, expected_version, time_ns, token = writes[0]
        with self._lock:
            # Most commits are one more event in a stream, and planning is much of their cost.
            if len(writes) == 1 == len(events) and token is None and (earlier := self._streams.get(stream)):
                version = len(earlier) + 1
                if expected_version is None or expected_version + 1 == version:
                    event_id, kind, payload, meta = events[0]
                    event_id = event_id or f"{stream}:{version}"
                    time_ns = now_ns if time_ns is None else time_ns
                    row = (stream, version, len(self._rows) + 1, time_ns, event_id, kind, payload, meta)
                    self._rows.append(row)
                    earlier.append(row)
                    return (row,)
            tokens = plan_tokens(writes, self._token_of) if len(writes) > 1 or token is not None else None
            rows = plan_rows(writes, now_ns, len(self._rows), self._version_of)
            if tokens:
                self._tokens.update(tokens)
            self._rows += rows
            for row in rows:
                self._streams.setdefault(row[0], []).append(row)
        return rows

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        with self._lock:
            return self._streams.get(stream, ())[after : None if limit is None else after + limit]

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        with self._lock:
            return self._rows[after : None if limit is None else after + limit]

    def _version_of(self, stream: str) -> int:
        return len(self._streams.get(stream, ()))

    def _token_of(self, stream: str) -> int:
        return self._tokens.get(stream, 0)
