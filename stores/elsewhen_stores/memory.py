"""A store that lives in this process."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import Self

from elsewhen_spi import FENCING, Event, EventStore, Row, Write, plan_rows, plan_tokens
from elsewhen_spi.values import SOUND_NAMES


class ListStore(EventStore):
    """Rows in lists, for one thread. A world keeps its truth in one."""

    capabilities = frozenset({FENCING})

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._streams: dict[str, list[Row]] = {}
        self._tokens: dict[str, int] = {}

    @classmethod
    def adopting(cls, rows: list[Row], streams: dict[str, list[Row]]) -> Self:
        """Take over rows with positions 1, 2, 3 and their index by stream, without copying them."""
        store = cls()
        store._rows, store._streams = rows, streams
        return store

    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        stream, events, expected_version, time_ns, token = writes[0]
        if len(writes) == 1 == len(events) and token is None:
            row = self.insert_one(stream, events[0], expected_version, now_ns if time_ns is None else time_ns)
            if row is not None:
                return (row,)
        tokens = plan_tokens(writes, self._token_of)
        rows = plan_rows(writes, now_ns, len(self._rows), self._version_of)
        self._tokens.update(tokens)
        self._rows += rows
        for row in rows:
            self._streams.setdefault(row[0], []).append(row)
        return rows

    def insert_one(self, stream: str, event: Event, expected_version: object, now_ns: int) -> Row | None:
        """Most commits are one event, which needs no plan. Return None, having done nothing, on a doubtful version."""
        earlier = self._streams.get(stream)
        version = 1 if earlier is None else len(earlier) + 1
        if expected_version is not None and (type(expected_version) is not int or expected_version + 1 != version):
            return None
        event_id, kind, payload, meta = event
        row = (stream, version, len(self._rows) + 1, now_ns, event_id or f"{stream}:{version}", kind, payload, meta)
        self._rows.append(row)
        if earlier is None:
            self._streams[stream] = [row]
        else:
            earlier.append(row)
        return row

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        return self._streams.get(stream, ())[after : None if limit is None else after + limit]

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        return self._rows[after : None if limit is None else after + limit]

    def _version_of(self, stream: str) -> int:
        return len(self._streams.get(stream, ()))

    def _token_of(self, stream: str) -> int:
        return self._tokens.get(stream, 0)


class MemoryStore(ListStore):
    """Keeps its records in this process. It is safe with threads, and stays readable after `close`."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def append(self, stream: str, *events: Event, expected_version: int | None = None, token: int | None = None) -> int:
        # A subclass may have its own `commit` or `insert`, which this must not go round.
        plain = type(self) is MemoryStore and self._feeds is None and token is None and len(events) == 1
        if plain and type(events[0]) is Event and type(stream) is str and stream in SOUND_NAMES:
            with self._lock:
                row = self.insert_one(stream, events[0], expected_version, time.time_ns())
            if row is not None:
                if self._feeds is not None:  # another thread has just subscribed
                    self._announce((row,))
                return row[1]
        return super().append(stream, *events, expected_version=expected_version, token=token)

    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        with self._lock:
            return super().insert(writes, now_ns)

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        with self._lock:
            return super().select(stream, after, limit)

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        with self._lock:
            return super().select_all(after, limit)
