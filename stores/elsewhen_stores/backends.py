"""Find a backend by name: the two that are built in, and those in the entry-point group `elsewhen.stores`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from elsewhen_spi import EventStore, InputError
from elsewhen_stores.memory import MemoryStore

GROUP = "elsewhen.stores"


def store_factory(store: str | Callable[[], EventStore]) -> Callable[[], EventStore]:
    """Return a function that makes an empty store. Given a name, it is one that can be pickled."""
    if isinstance(store, str):
        if store in _BUILT_IN:
            return _BUILT_IN[store]
        _registered(store)
        return partial(_open_registered, store)
    if not callable(store):
        raise InputError(f"store must be a backend's name or a function that returns an empty store, not {store!r}")
    return store


def _open_scratch_sqlite() -> EventStore:
    from elsewhen_stores.sqlite import PRIVATE, SqliteStore

    return SqliteStore(PRIVATE)


_BUILT_IN: dict[str, Callable[[], EventStore]] = {"memory": MemoryStore, "sqlite": _open_scratch_sqlite}


def _open_registered(name: str) -> EventStore:
    try:
        store = _registered(name)()
    except TypeError as error:
        raise InputError(f"the store {name!r} must open an empty store when given no arguments: {error}") from error
    if not isinstance(store, EventStore):
        raise InputError(f"the store {name!r} gave a {type(store).__name__}, not an EventStore")
    return store


@cache
def _registered(name: str) -> Callable[[], object]:
    from importlib.metadata import entry_points

    group = entry_points(group=GROUP)
    entries = {entry.value: entry for entry in group if entry.name == name}
    if not entries:
        raise InputError(f"unknown store {name!r}; the known ones are {', '.join(sorted({*_BUILT_IN, *group.names}))}")
    if len(entries) > 1:
        raise InputError(f"the store {name!r} is registered twice, as {' and '.join(sorted(entries))}")
    ((source, entry),) = entries.items()
    try:
        factory: Callable[[], object] = entry.load()
    except Exception as error:
        raise InputError(f"the store {name!r} could not be loaded from {source}: {error}") from error
    return factory
