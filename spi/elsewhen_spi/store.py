"""The EventStore contract."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from elsewhen_spi.errors import InvalidData, Unsupported
from elsewhen_spi.subscriptions import PAGE, Feeds, Subscription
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
"""The capability of a store that refuses a write whose token is lower than one that its stream has seen."""

_feeds_lock = threading.Lock()


class EventStore(ABC):
    """An append-only log of streams.

    A backend writes `insert`, `select` and `select_all`, and `close` if it holds anything open. Those get checked
    arguments and deal in plain rows. Everything else is supplied here.
    """

    capabilities: frozenset[str] = frozenset()
    """The optional parts of the contract that this backend keeps, such as `FENCING`."""

    poll_seconds: float | None = None
    """Set it if others can write to the same log: subscriptions then look this often for their commits."""

    _feeds: Feeds | None = None

    @abstractmethod
    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        """Store all of `writes` or none, and return the new rows. `plan_rows` checks and numbers them."""

    @abstractmethod
    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        """Return up to `limit` of a stream's rows whose version is above `after`, by version."""

    @abstractmethod
    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        """Return up to `limit` rows whose position is above `after`, by position."""

    def close(self) -> None:
        """End the subscriptions. A backend calls this first, then releases what it holds. Closing twice is harmless."""
        feeds, self._feeds = self._feeds, None
        if feeds is not None:
            feeds.close()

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
        if self._feeds is not None:
            self._announce(rows)
        return list(map(as_record, rows))

    def append(self, stream: str, *events: Event, expected_version: int | None = None, token: int | None = None) -> int:
        """Commit one write and return the stream's new version."""
        if not events:
            raise InvalidData("append needs at least one event")
        if token is not None:
            self._require(FENCING)
        write = as_write(checked_write(stream, events, expected_version, None, token))
        if type(self).commit is not _plain_commit:  # the shortcut below must not go round a subclass's own commit
            return self.commit(write)[-1].version
        rows = self.insert((write,), time.time_ns())
        if self._feeds is not None:
            self._announce(rows)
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
        if stream is not None:
            stream = check_name(stream, "a stream's name")
        after = 0
        while rows := (self.select_all(after, PAGE) if stream is None else self.select(stream, after, PAGE)):
            yield from map(as_record, rows)
            if len(rows) < PAGE:
                return
            after = rows[-1][2] if stream is None else rows[-1][1]

    def subscribe(
        self, stream: str, handler: Callable[[Record], object], *, after: int = 0, ordered: bool = False
    ) -> Subscription:
        """Deliver the backlog above version `after`, then each new record, with no gap.

        A plain store always delivers once and in order; `ordered` matters under faults. A handler that raises on
        a live record ends its own subscription and nothing else: the error is logged and kept as its `error`.
        """
        stream = check_subscription(stream, handler, after)
        with _feeds_lock:
            feeds = self._feeds = self._feeds or Feeds(self.select, self.poll_seconds)
        return feeds.subscribe(stream, handler, after)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _require(self, capability: str) -> None:
        if capability not in self.capabilities:
            raise Unsupported(f"{type(self).__name__} has no {capability!r} capability")

    def _announce(self, rows: Sequence[Row]) -> None:
        if feeds := self._feeds:
            feeds.announce(dict.fromkeys(row[0] for row in rows))


_plain_commit = EventStore.commit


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
