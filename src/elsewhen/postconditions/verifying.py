"""Verifying postconditions for real. It joins the invariants to the stores, which they may not import."""

from __future__ import annotations

from pathlib import Path

from elsewhen.postconditions import Spec, Verification
from elsewhen_spi import EventStore, InputError
from elsewhen_stores import MemoryStore


def verify(spec: Spec, *, store: EventStore | None = None) -> Verification:
    """Observe the outside world and judge what was seen. Give a `store` to keep the observations in."""
    if not isinstance(spec, Spec):
        raise InputError(f"verify takes what load_spec returns, not {spec!r}")
    if store is None:
        store = MemoryStore()
    spec.observe_outside(store, open_saved_store)
    return spec.report(store)


def open_saved_store(path: Path) -> EventStore:
    from elsewhen_stores.sqlite import SqliteStore  # most specifications never need SQLite

    return SqliteStore(path, read_only=True)
