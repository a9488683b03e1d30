"""Truth and the journal, kept in one order in one store, while the subject sees truth alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from elsewhen.world.ambient.presence import real_world
from elsewhen.world.sites import Site, calling_site
from elsewhen_spi import EventStore, InputError, Row, Write
from elsewhen_spi.journal import is_journal
from elsewhen_spi.values import as_event, as_write
from elsewhen_stores.memory import ListStore, MemoryStore


class Ledger:
    """The in-memory form. Most worlds pass and are never read, so records are built only when `store` is called."""

    def __init__(self) -> None:
        self.truth: EventStore = ListStore()
        self.entries: list[Any] = []
        """Rows of truth, and between them the journal's records as `notes` describes."""
        self._rows: list[Row] = []
        self._streams: dict[str, list[Row]] = {}

    def locate(self) -> list[Site | None]:
        """Before the world starts: return a list that will get the source line behind each record."""
        sites: list[Site | None] = []
        self.entries = _Located(sites)
        return sites

    def committed(self, rows: Sequence[Row]) -> None:
        self.entries.extend(rows)

    def store(self) -> EventStore:
        """Return all that has happened so far."""
        rows, streams = self._rows, self._streams
        position = len(rows)
        for entry in self.entries:
            if type(entry[0]) is str:
                stream, _, _, time_ns, event_id, kind, payload, meta = entry
            else:
                stream, time_ns, event_id, kind, payload, meta = entry[0](*entry[1:])
            earlier = streams.get(stream)
            if earlier is None:
                earlier = streams[stream] = []
            position += 1
            version = len(earlier) + 1
            row = (stream, version, position, time_ns, event_id or f"{stream}:{version}", kind, payload, meta)
            earlier.append(row)
            rows.append(row)
        self.entries.clear()
        return MemoryStore.adopting(rows, streams)

    def discard(self) -> None:
        """Release the store of a world that nobody will look at again."""


class _Located(list[Any]):
    def __init__(self, sites: list[Site | None]) -> None:
        self._sites = sites

    def append(self, entry: Any) -> None:
        super().append(entry)
        self._sites.append(calling_site())

    def extend(self, entries: Iterable[Any]) -> None:
        for entry in entries:
            self.append(entry)


class BackedLedger(Ledger):
    """The form for any other backend: the subject's reads and writes really go through it."""

    def __init__(self, backend: object) -> None:
        super().__init__()
        if not isinstance(backend, EventStore):
            raise InputError(f"store= must give an EventStore, not {backend!r}")
        if backend.read_all(limit=1):
            raise InputError("store= must give a new, empty store for each world, but this one holds records")
        self._backend = backend
        self.truth = _BackedTruth(self, backend)

    def committed(self, rows: Sequence[Row]) -> None:
        super().committed(rows)  # for their source lines alone: the backend has the rows already
        self.entries.clear()

    def store(self) -> EventStore:
        writes = []
        for write_out, *arguments in self.entries:
            note = write_out(*arguments)
            writes.append(as_write((note[0], (as_event(note[2:]),), None, note[1], None)))
        self.entries.clear()
        if writes:
            with real_world():
                self._backend.commit(*writes)
        return self._backend

    def discard(self) -> None:
        self._backend.close()


class _BackedTruth(EventStore):
    """The backend without its journal, renumbered 1, 2, 3."""

    def __init__(self, ledger: BackedLedger, backend: EventStore) -> None:
        self._ledger = ledger
        self._backend = backend
        self._ours: dict[int, int] = {}
        self._theirs = [0]
        self.capabilities = backend.capabilities

    @real_world()
    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        timed = (as_write((stream, events, expected, now_ns, token)) for stream, events, expected, _, token in writes)
        return self._renumbered(self._ledger.store().commit(*timed))

    @real_world()
    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        return () if is_journal(stream) else self._renumbered(self._backend.read(stream, after=after, limit=limit))

    @real_world()
    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        if after >= len(self._theirs) - 1:
            return ()
        last = len(self._theirs) - 1 if limit is None else min(after + limit, len(self._theirs) - 1)
        start = self._theirs[after + 1] - 1
        rows = self._backend.read_all(after=start, limit=max(0, self._theirs[last] - start))
        return self._renumbered(row for row in rows if not is_journal(row.stream))[:limit]

    def _renumbered(self, rows: Iterable[Row]) -> list[Row]:
        renumbered = []
        for row in rows:
            if row[2] not in self._ours:
                self._ours[row[2]] = len(self._theirs)
                self._theirs.append(row[2])
            renumbered.append((row[0], row[1], self._ours[row[2]], *row[3:]))
        return renumbered
