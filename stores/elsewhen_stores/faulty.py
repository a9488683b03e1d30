"""The fault-injecting wrapper, for use with no world."""

from __future__ import annotations

from elsewhen_spi import EventStore, InputError, Record, Write
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.injecting import InjectingStore
from elsewhen_stores.standalone import StandaloneHost

_SHORTCUTS = ("commit", "append", "read", "read_all")


class FaultyStore(InjectingStore):
    """Wraps any store, and has exactly its capabilities. Closing the wrapper closes the store.

    With no clock, durations mean nothing: a delayed record arrives after the next one (just before it, if the
    subscription is `ordered`), and a late position shows once a later one has been read. A fault that it cannot
    inject, or never did, gives a `RuntimeWarning`.
    """

    def __init__(self, inner: EventStore, faults: Faults) -> None:
        if not isinstance(inner, EventStore):
            raise InputError(f"FaultyStore wraps a store, such as MemoryStore(), not {inner!r}")
        self.inner = inner
        self._standalone = StandaloneHost(inner)
        super().__init__(self._standalone, self._standalone, inner.capabilities)
        self._use(faults)
        if faults.calm and type(self) is FaultyStore:  # with nothing to inject, there is nothing to go through
            vars(self).update({name: getattr(inner, name) for name in _SHORTCUTS})

    @property
    def faults(self) -> Faults:
        """What it injects. Assign to it to inject others from now on."""
        return self._faults

    @faults.setter
    def faults(self, faults: Faults) -> None:
        self._use(faults)
        for name in _SHORTCUTS:
            vars(self).pop(name, None)

    def _use(self, faults: Faults) -> None:
        if not isinstance(faults, Faults):
            raise InputError(f"faults must be Faults.explore(...) or Faults.replay(...), not {faults!r}")
        self._standalone.use(faults)
        self._faults = faults

    def restore(self) -> None:
        """Start the crashed process again. Its subscriptions are gone."""
        self._standalone.crashed = False

    def settle(self) -> None:
        """Inject no more faults, and let everything that is late arrive."""
        self._standalone.settle()

    def commit(self, *writes: Write) -> list[Record]:
        self._standalone.check_alive()  # an empty commit passes no fault point
        return super().commit(*writes)
