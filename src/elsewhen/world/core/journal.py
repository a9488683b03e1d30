"""Truth and the journal, kept in one order in one store, while the subject sees truth alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from elsewhen.world.core import notes
from elsewhen.world.core.sites import Site, calling_site
from elsewhen_spi import EventStore, Row
from elsewhen_spi.journal import WORLD
from elsewhen_stores.memory import ListStore, MemoryStore


class Journal:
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

    def note(
        self, time_ns: int, kind: str, payload: dict[str, Any], stream: str = WORLD, event_id: str | None = None
    ) -> None:
        self.entries.append((notes.plain, stream, time_ns, event_id, kind, payload))

    def committed(self, rows: Sequence[Row]) -> None:
        self.entries.extend(rows)

    def size(self) -> int:
        """Return how many records `store` would hold."""
        return len(self._rows) + len(self.entries)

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

    def serving(self) -> AbstractContextManager[None]:
        """Hold this while using the store."""
        return nullcontext()

    def discard(self) -> None:
        """Close the store, since nobody is expected to look at this world again."""

    def keep(self) -> None:
        """Close the store, and keep what it holds."""

    def hand_over(self) -> None:
        """Leave the store open for as long as anybody holds it."""


class _Located(list[Any]):
    def __init__(self, sites: list[Site | None]) -> None:
        self._sites = sites

    def append(self, entry: Any) -> None:
        super().append(entry)
        self._sites.append(calling_site())

    def extend(self, entries: Iterable[Any]) -> None:
        for entry in entries:
            self.append(entry)
