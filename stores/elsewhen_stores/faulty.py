"""The fault-injecting wrapper, for use with no world."""

from __future__ import annotations

from elsewhen_spi import Event, EventStore, InputError, Record, Write
from elsewhen_stores.faults import Faults
from elsewhen_stores.lone import LoneHost
from elsewhen_stores.struck import StruckStore


class FaultyStore(StruckStore):
    """Wraps any store, and has exactly its capabilities. Closing the wrapper closes the store.

    With no clock, durations mean nothing: a delayed record arrives after the next one (just before it, if the
    subscription is `ordered`), and a late position shows once a later one has been read.
    """

    def __init__(self, inner: EventStore, faults: Faults) -> None:
        if not isinstance(inner, EventStore):
            raise InputError(f"FaultyStore wraps a store, such as MemoryStore(), not {inner!r}")
        if not isinstance(faults, Faults):
            raise InputError(f"faults must be Faults.explore(...) or Faults.replay(...), not {faults!r}")
        self.inner = inner
        self.faults = faults
        self._lone = LoneHost(inner, faults)
        super().__init__(self._lone, self._lone, inner.capabilities)

    def restore(self) -> None:
        """Start the crashed process again. Its subscriptions are gone."""
        self._lone.crashed = False

    def settle(self) -> None:
        """Inject no more faults, and let everything that is late arrive."""
        self._lone.settle()

    # With nothing to inject, these skip the second round of checks.

    def commit(self, *writes: Write) -> list[Record]:
        self._lone.check_alive()
        return self.inner.commit(*writes) if self.faults.calm else super().commit(*writes)

    def append(self, stream: str, *events: Event, expected_version: int | None = None, token: int | None = None) -> int:
        if not self.faults.calm:
            return super().append(stream, *events, expected_version=expected_version, token=token)
        if expected_version is None and token is None:
            return self.inner.append(stream, *events)
        return self.inner.append(stream, *events, expected_version=expected_version, token=token)

    def read(self, stream: str, *, after: int = 0, limit: int | None = None) -> list[Record]:
        if self.faults.calm:
            return self.inner.read(stream, after=after, limit=limit)
        return super().read(stream, after=after, limit=limit)

    def read_all(self, *, after: int = 0, limit: int | None = None) -> list[Record]:
        if self.faults.calm:
            return self.inner.read_all(after=after, limit=limit)
        return super().read_all(after=after, limit=limit)
