"""A world's journal on the user's own store backend, through which the subject's reads and writes really go."""

from __future__ import annotations

import atexit
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.kernel import here, real_world
from elsewhen_spi import Conflict, EventStore, Fenced, InputError, InvalidData, Row, Unsupported, Write
from elsewhen_spi.journal import is_journal
from elsewhen_spi.values import as_event, as_write

_ANSWERS = (Conflict, Fenced, InvalidData, Unsupported, InputError)
"""The errors by which a working backend refuses a request."""


class BackedJournal(Journal):
    """Once its backend has been closed or has failed, it goes on as a journal in memory."""

    def __init__(self, new_store: Callable[[], object]) -> None:
        super().__init__()
        self._name = "being opened"
        self._written: list[Any] = []
        """The entries that the backend has, in case it cannot give them back."""
        self._backend: EventStore | None = None
        with self.serving():
            backend = new_store()
        if not isinstance(backend, EventStore):
            raise InputError(f"store= must give an EventStore, not {backend!r}")
        self._backend, self._name = backend, type(backend).__name__
        with self.serving():
            if backend.read_all(limit=1):
                raise InputError("store= must give a new, empty store for each world, but this one holds records")
        self.truth = _BackedTruth(self, backend)

    def committed(self, rows: Sequence[Row]) -> None:
        super().committed(rows)  # for their source lines alone: the backend has the rows already
        self._written += rows
        self.entries.clear()

    def size(self) -> int:
        return super().size() + (0 if self._backend is None else len(self._written))

    def store(self) -> EventStore:
        if (backend := self._backend) is None:
            return super().store()
        writes = []
        for write_out, *arguments in self.entries:
            note = write_out(*arguments)
            writes.append(as_write((note[0], (as_event(note[2:]),), None, note[1], None)))
        if writes:
            with self.serving():
                backend.commit(*writes)
        self._written += self.entries
        self.entries.clear()
        return backend

    def keep(self) -> None:
        if self._backend is not None:
            with self.serving():
                self._written = list(self.store().scan())
        self.discard()

    def discard(self) -> None:
        backend, self._backend = self._backend, None
        if backend is not None:
            self.entries[:0] = self._written
            if (closer := vars(backend).pop(__name__, None)) is not None:
                closer.store = None
            with self.serving():
                backend.close()

    def hand_over(self) -> None:
        if self._backend is not None and __name__ not in vars(self._backend):
            _Closer(self._backend)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Call the backend, in real time. Its failure is no fault of the search's, so the subject must not see it."""
        kernel = here.kernel
        if kernel is not None:
            kernel.strands.cross_seam(strand := kernel.strands.current, 1)
        try:
            with real_world():
                yield
        except (*_ANSWERS, BackendDown):
            raise
        except Exception as error:
            down = BackendDown(self._name, error)
            with suppress(BackendDown):
                self.discard()
            if kernel is None or kernel.scheduler.closed:
                raise down from error
            kernel.scheduler.fail(down)
            kernel.strands.abandon()
        finally:
            if kernel is not None:
                kernel.strands.cross_seam(strand, -1)


class _Closer:
    """Closes a store that the caller may hold, once nobody does, or else when the interpreter exits."""

    def __init__(self, store: EventStore) -> None:
        self.store: EventStore | None = store
        vars(store)[__name__] = self  # so that the two are collected together
        _closers.add(self)

    def close(self) -> None:
        store, self.store = self.store, None
        if store is not None:
            with real_world():
                store.close()

    __del__ = close


_closers: weakref.WeakSet[_Closer] = weakref.WeakSet()


@atexit.register
def _close_the_rest() -> None:
    for closer in list(_closers):
        closer.close()


class _BackedTruth(EventStore):
    """The backend without its journal, renumbered 1, 2, 3."""

    def __init__(self, journal: BackedJournal, backend: EventStore) -> None:
        self._journal = journal
        self._ours: dict[int, int] = {}
        self._theirs = [0]
        self.capabilities = backend.capabilities

    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        timed = [as_write((stream, events, expected, now_ns, token)) for stream, events, expected, _, token in writes]
        backend = self._journal.store()
        with self._journal.serving():
            return self._renumbered(backend.commit(*timed))

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        if is_journal(stream):
            return ()
        with self._journal.serving():
            return self._renumbered(self._source().read(stream, after=after, limit=limit))

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        if after >= len(self._theirs) - 1:
            return ()
        last = len(self._theirs) - 1 if limit is None else min(after + limit, len(self._theirs) - 1)
        start = self._theirs[after + 1] - 1
        with self._journal.serving():
            rows = self._source().read_all(after=start, limit=max(0, self._theirs[last] - start))
        return self._renumbered(row for row in rows if not is_journal(row.stream))[:limit]

    def _source(self) -> EventStore:
        return self._journal.store() if self._journal._backend is None else self._journal._backend

    def _renumbered(self, rows: Iterable[Row]) -> list[Row]:
        renumbered = []
        for row in rows:
            if row[2] not in self._ours:
                self._ours[row[2]] = len(self._theirs)
                self._theirs.append(row[2])
            renumbered.append((row[0], row[1], self._ours[row[2]], *row[3:]))
        return renumbered
