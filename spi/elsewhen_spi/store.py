"""The EventStore contract."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

from elsewhen_spi.errors import InvalidData, Unsupported
from elsewhen_spi.subscriptions import PAGE, Cursor, Subscription
from elsewhen_spi.values import (
    Event,
    Record,
    Row,
    Write,
    as_record,
    as_write,
    check_name,
    check_number,
    checked_write,
)

FENCING = "fencing"


class EventStore(ABC):
    """An append-only log of streams.

    A backend writes `insert`, `select` and `select_all`, and `close` if it holds anything open. Those get checked
    arguments and deal in plain rows. Everything else is supplied here.
    """

    capabilities: frozenset[str] = frozenset()
    _cursors: dict[str, tuple[Cursor, ...]] | None = None

    @abstractmethod
    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        """Store all of `writes` or none, and return the new rows. `plan_rows` checks and numbers them."""

    @abstractmethod
    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        """Return up to `limit` of a stream's rows whose version is above `after`, by version."""

    @abstractmethod
    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        """Return up to `limit` rows whose position is above `after`, by position."""

    def close(self) -> None:  # noqa: B027
        """Release what the backend holds. Closing twice is harmless."""

    def commit(self, *writes: Write) -> list[Record]:
        """Apply the writes atomically and return the new records. A `Conflict` writes nothing."""
        for write in writes:
            if not isinstance(write, Write):
                raise InvalidData(f"commit takes Write objects, one per argument, not {type(write).__name__}")
            if write.token is not None:
                self._require(FENCING)
        if not writes:
            return []
        rows = self.insert(writes, time.time_ns())
        if self._cursors:
            self._notify(rows)
        return list(map(as_record, rows))

    def append(self, stream: str, *events: Event, expected_version: int | None = None, token: int | None = None) -> int:
        """Commit one write and return the stream's new version."""
        if not events:
            raise InvalidData("append needs at least one event")
        if token is not None:
            self._require(FENCING)
        rows = self.insert((as_write(checked_write(stream, events, expected_version, None, token)),), time.time_ns())
        if self._cursors:
            self._notify(rows)
        return rows[-1][1]

    def read(self, stream: str, *, after: int = 0, limit: int | None = None) -> list[Record]:
        """Return a stream's records with a version above `after`; none for an unknown stream."""
        if after != 0 or limit is not None:
            _check_range(after, limit)
        return list(map(as_record, self.select(check_name(stream, "a stream's name"), after, limit)))

    def read_all(self, *, after: int = 0, limit: int | None = None) -> list[Record]:
        """Return the records of every stream with a position above `after`."""
        _check_range(after, limit)
        return list(map(as_record, self.select_all(after, limit)))

    def scan(self, stream: str | None = None) -> Iterator[Record]:
        """Yield one stream, or the whole store, a page at a time."""
        after = 0
        while rows := (self.select_all(after, PAGE) if stream is None else self.select(stream, after, PAGE)):
            yield from map(as_record, rows)
            if len(rows) < PAGE:
                return
            after = rows[-1][2 if stream is None else 1]

    def subscribe(
        self, stream: str, handler: Callable[[Record], object], *, after: int = 0, ordered: bool = False
    ) -> Subscription:
        """Deliver the backlog above version `after`, then each new record, with no gap.

        A plain store always delivers once and in order; `ordered` matters under faults.
        """
        stream = check_subscription(stream, handler, after)
        cursor = Cursor(partial(self.select, stream), handler, after)
        if self._cursors is None:
            self._cursors = {}
        cursors = self._cursors
        cursors[stream] = (*cursors.get(stream, ()), cursor)

        def cancel() -> None:
            cursor.cancelled = True
            cursors[stream] = tuple(other for other in cursors[stream] if other is not cursor)

        cursor.advance()
        return Subscription(cancel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _require(self, capability: str) -> None:
        if capability not in self.capabilities:
            raise Unsupported(f"{type(self).__name__} has no {capability!r} capability")

    def _notify(self, rows: Sequence[Row]) -> None:
        for stream in dict.fromkeys(row[0] for row in rows):
            for cursor in (self._cursors or {}).get(stream, ()):
                cursor.advance()


def check_subscription(stream: str, handler: object, after: int) -> str:
    """Check the arguments of `subscribe` and return the stream's name."""
    if not callable(handler):
        raise InvalidData(f"a subscription's handler must be callable, not {handler!r}")
    check_number(after, "after")
    return check_name(stream, "a stream's name")


def _check_range(after: int, limit: int | None) -> None:
    check_number(after, "after")
    if limit is not None:
        check_number(limit, "limit")
