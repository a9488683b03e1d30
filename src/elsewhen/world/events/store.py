"""`world.store`: truth, on the world's clock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from elsewhen.world.core import notes
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.scheduler import READY
from elsewhen.world.details.reads import NotingReads
from elsewhen.world.events.subscriptions import Subscriptions
from elsewhen_spi import Event, InvalidData, Record, Row, Subscription, Write
from elsewhen_spi.values import SOUND_NAMES, as_record, as_write
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import StoreBacking
from elsewhen_stores.faults.kinds import APPEND, READ
from elsewhen_stores.injecting import InjectingStore
from elsewhen_stores.memory import ListStore


class WorldBacking(StoreBacking):
    def __init__(self, kernel: Kernel, feeds: Subscriptions) -> None:
        self._kernel = kernel
        self._feeds = feeds
        self._truth = kernel.journal.truth
        self._late: set[int] = set()

    def insert(self, writes: Sequence[Write], late: FaultDraw | None) -> Sequence[Row]:
        kernel = self._kernel
        kernel.scheduler.check_open()
        timed = False
        for write in writes:
            if write.stream[0] == "$":
                raise InvalidData(f"stream {write.stream!r}: names that begin with $ belong to the world's journal")
            timed = timed or write.time_ns is not None
        if timed:
            writes = [as_write((stream, events, version, None, token)) for stream, events, version, _, token in writes]
        rows = self._truth.insert(writes, kernel.scheduler.now_ns)
        kernel.journal.committed(rows)
        if late is not None and late.by_ns:
            positions = [row[2] for row in rows]
            self._late.update(positions)
            kernel.scheduler.schedule_hold(late.by_ns, READY, None, self._late.difference_update, positions)
        self._feeds.publish(rows)
        return rows

    def acknowledge(self, rows: Sequence[Row]) -> None:
        if (life := self._kernel.strands.life) is not None:
            for row in rows:
                self._kernel.journal.entries.append((notes.acknowledged, life.name, row))

    def select(self, stream: str | None, after: int, limit: int | None) -> Sequence[Row]:
        return self._truth.select_all(after, limit) if stream is None else self._truth.select(stream, after, limit)

    def hidden(self) -> Collection[int]:
        return () if self._kernel.strands.life is None else self._late

    def subscribe(self, stream: str, handler: Callable[[Record], object], after: int, ordered: bool) -> Subscription:
        self._kernel.scheduler.check_open()
        return self._feeds.subscribe(stream, handler, after, ordered)

    def close(self) -> None:
        """The store belongs to the world, and outlives any process that closes it."""


class QuickStore(InjectingStore):
    """The same over truth in memory, with shortcuts for one event and for a whole stream when nothing strikes."""

    def __init__(self, kernel: Kernel, feeds: Subscriptions, truth: ListStore) -> None:
        super().__init__(kernel.points, WorldBacking(kernel, feeds), truth.capabilities)
        self._kernel = kernel
        self._subscribers = feeds
        self._truth = truth
        self._entries = kernel.journal.entries

    def append(self, stream: str, *events: Event, expected_version: int | None = None, token: int | None = None) -> int:
        kernel = self._kernel
        if not (
            len(events) == 1
            and type(event := events[0]) is Event
            and token is None
            and (expected_version is None or (type(expected_version) is int and 0 <= expected_version < 2**32))
            and type(stream) is str
            and stream in SOUND_NAMES
            and stream[0] != "$"
            and not kernel.scheduler.closed
        ):
            return super().append(stream, *events, expected_version=expected_version, token=token)
        life = kernel.strands.life
        draws = () if life is None else kernel.points.visit(APPEND, stream, event[1])
        row = None if draws else self._truth.insert_one(stream, event, expected_version, kernel.scheduler.now_ns)
        if row is None:
            return self.insert_struck((as_write((stream, events, expected_version, None, None)),), draws)[0][1]
        self._entries.append(row)
        if stream in self._subscribers.streams:
            self._subscribers.publish((row,))
        if life is not None:
            self._entries.append((notes.acknowledged, life.name, row))
        return row[1]

    def read(self, stream: str, *, after: int = 0, limit: int | None = None) -> list[Record]:
        if (
            limit is not None
            or type(after) is not int
            or after < 0
            or type(stream) is not str
            or stream not in SOUND_NAMES
        ):
            return super().read(stream, after=after, limit=limit)
        draws = self._kernel.points.visit(READ, stream, None)
        rows = self.select_struck(stream, after, None, draws) if draws else self._truth.select(stream, after, None)
        return list(map(as_record, rows)) if rows else []


class _ToldStore(NotingReads):
    def __init__(self, kernel: Kernel, feeds: Subscriptions) -> None:
        super().__init__(kernel.points, WorldBacking(kernel, feeds), kernel.journal.truth.capabilities)
        self._kernel = kernel


class _ToldQuickStore(NotingReads, QuickStore):
    pass


def new_store(kernel: Kernel, feeds: Subscriptions) -> InjectingStore:
    truth, is_told = kernel.journal.truth, kernel.trace.details is not None
    if isinstance(truth, ListStore):
        return (_ToldQuickStore if is_told else QuickStore)(kernel, feeds, truth)
    if is_told:
        return _ToldStore(kernel, feeds)
    return InjectingStore(kernel.points, WorldBacking(kernel, feeds), truth.capabilities)
