"""Appends and reads as fault points, the same in a world and out of one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from elsewhen_spi import EventStore, Record, Row, Subscription, Write
from elsewhen_spi.store import check_subscription
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Host, StoreBacking
from elsewhen_stores.faults.kinds import APPEND, LATE_COMMIT, READ

ALL = "$all"


class InjectingStore(EventStore):
    """A store whose every operation asks its host what strikes there."""

    def __init__(self, host: Host, backing: StoreBacking, capabilities: frozenset[str]) -> None:
        self._host = host
        self._backing = backing
        self.capabilities = capabilities

    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        stream, events = writes[0][:2]
        return self.insert_struck(writes, self._host.visit(APPEND, stream, events[0].kind if events else ""))

    def insert_struck(self, writes: Sequence[Write], draws: Sequence[FaultDraw]) -> Sequence[Row]:
        """Commit, once the point has been visited."""
        if draws:
            draw = self._host.before(draws)
            late = draw if draw is not None and draw.kind == LATE_COMMIT.name else None
            rows = self._host.perform(draw, lambda: self._backing.insert(writes, late))
        else:
            rows = self._backing.insert(writes, None)
        self._backing.acknowledge(rows)
        return rows

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        return self.select_struck(stream, after, limit, self._host.visit(READ, stream, None))

    def select_struck(self, stream: str, after: int, limit: int | None, draws: Sequence[FaultDraw]) -> Sequence[Row]:
        """Read a stream, once the point has been visited."""
        stale = self._host.before(draws)
        return self._select_stale(stream, after, limit, stale) if stale else self._backing.select(stream, after, limit)

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        stale = self._host.before(self._host.visit(READ, ALL, None))
        hidden = self._backing.hidden()
        wider = None if limit is None else limit + len(hidden)
        rows = self._select_stale(None, after, wider, stale) if stale else self._backing.select(None, after, wider)
        return [row for row in rows if row[2] not in hidden][:limit] if hidden else rows

    def subscribe(
        self, stream: str, handler: Callable[[Record], object], *, after: int = 0, ordered: bool = False
    ) -> Subscription:
        return self._backing.subscribe(check_subscription(stream, handler, after), handler, after, ordered)

    def close(self) -> None:
        self._backing.close()

    def _select_stale(self, stream: str | None, after: int, limit: int | None, draw: FaultDraw) -> Sequence[Row]:
        return self._backing.select(stream, after, None)[: -draw.params.get("count", 1)][:limit]
