"""What stands behind `world.store`: truth, on the world's clock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from elsewhen.world.feeds import Feeds
from elsewhen.world.kernel import Kernel
from elsewhen.world.scheduler import READY
from elsewhen_spi import InvalidData, Record, Row, Subscription, Write
from elsewhen_spi.journal import WORLD
from elsewhen_spi.values import as_write
from elsewhen_stores.draws import FaultDraw
from elsewhen_stores.host import StoreHost


class WorldBacking(StoreHost):
    def __init__(self, kernel: Kernel, feeds: Feeds) -> None:
        self._kernel = kernel
        self._feeds = feeds
        self._truth = kernel.ledger.truth
        self._late: set[int] = set()

    def insert(self, writes: Sequence[Write], late: FaultDraw | None) -> Sequence[Row]:
        kernel = self._kernel
        if kernel.scheduler.closed:
            raise InvalidData("this world has ended, and its store takes no more writes")
        for write in writes:
            if write.stream[0] == "$":
                raise InvalidData(f"stream {write.stream!r}: names that begin with $ belong to the world's journal")
            if write.time_ns is not None:
                writes = [
                    as_write((stream, events, version, None, token)) for stream, events, version, _, token in writes
                ]
        rows = self._truth.insert(writes, kernel.scheduler.now_ns)
        kernel.ledger.committed(rows)
        if late is not None and late.by_ns:
            positions = [row[2] for row in rows]
            self._late.update(positions)
            kernel.setback(late.by_ns, READY, None, self._late.difference_update, positions)
        self._feeds.publish(rows)
        return rows

    def acknowledge(self, rows: Sequence[Row]) -> None:
        kernel = self._kernel
        if kernel.current is not None:
            for stream, version, _, time_ns, event_id, kind, _, _ in rows:
                told = {
                    "process": kernel.current.name,
                    "stream": stream,
                    "version": version,
                    "id": event_id,
                    "kind": kind,
                }
                kernel.ledger.entries.append((WORLD, time_ns, None, "Acknowledged", told, "{}"))

    def select(self, stream: str | None, after: int, limit: int | None) -> Sequence[Row]:
        return self._truth.select_all(after, limit) if stream is None else self._truth.select(stream, after, limit)

    def hidden(self) -> Collection[int]:
        return () if self._kernel.current is None else self._late

    def subscribe(self, stream: str, handler: Callable[[Record], object], after: int, ordered: bool) -> Subscription:
        return self._feeds.subscribe(stream, handler, after, ordered)

    def close(self) -> None:
        """The store belongs to the world, and outlives any process that closes it."""
