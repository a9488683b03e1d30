"""An event's fields by name, the same for a record of truth and for a delivery, and how values compare."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeGuard

from elsewhen_invariants.reading.journal import Delivery
from elsewhen_spi import Record
from elsewhen_spi.canonical import encode
from elsewhen_spi.journal import VIEW_PREFIX

_IN_META = ("source_id", "priority", "policy_labels", "provenance_ids", "geometry", "unit")


def _is_delivery(record: Record) -> bool:
    return record.stream.startswith(VIEW_PREFIX)


def _own_meta(record: Record) -> Any:
    return Delivery(record).meta if _is_delivery(record) else record.meta


def is_corrupted(record: Record) -> bool:
    """Tell whether a fault changed this delivery. Nothing in the event's own meta can say so."""
    return _is_delivery(record) and Delivery(record).corrupted is True


def _quality(record: Record) -> Any:
    quality = dig(_own_meta(record), "quality")
    return 0.0 if quality is None and is_corrupted(record) else quality


_READERS: dict[str, Callable[[Record], Any]] = {
    "id": lambda record: record.id,
    "kind": lambda record: record.kind,
    "stream": lambda record: Delivery(record).stream if _is_delivery(record) else record.stream,
    "version": lambda record: Delivery(record).version if _is_delivery(record) else record.version,
    "event_time_ns": lambda record: Delivery(record).sent_ns if _is_delivery(record) else record.time_ns,
    "received_time_ns": lambda record: record.time_ns if _is_delivery(record) else None,
    "payload": lambda record: record.payload,
    "meta": _own_meta,
    "quality": _quality,
}
FIELDS = (*_READERS, *_IN_META)


def is_field(field: str) -> bool:
    head, *path = field.split(".")
    return all(path) and head in (("payload", "meta", "geometry") if path else FIELDS)


def value_of(record: Record, field: str) -> Any:
    """Return a field's value, or None where it is absent."""
    head, _, path = field.partition(".")
    if head in _IN_META:
        return dig(_own_meta(record), field)
    value = _READERS[head](record)
    return dig(value, path) if path else value


def dig(value: Any, path: str) -> Any:
    """Follow a dotted path. A key that holds the dots itself comes first."""
    while isinstance(value, dict):
        if path in value:
            return value[path]
        step, dot, path = path.partition(".")
        value = value.get(step) if dot else None
    return None


def link_of(record: Record, path: str) -> str | None:
    """Return the id that the payload names at `path`. Links are compared as strings."""
    target = dig(record.payload, path)
    return None if target is None else str(target)


def listed(record: Record, field: str) -> list[str]:
    """Return a field that holds a list of names. A single name is a list of one."""
    names = value_of(record, field)
    return [] if names is None else [str(name) for name in (names if isinstance(names, list) else [names])]


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def key_of(value: Any) -> str:
    """Return text that is equal for equal JSON values: 1 is 1.0, but neither is `true` or `"1"`."""
    return encode(_without_whole_floats(value))


def same(first: Any, second: Any) -> bool:
    """Compare JSON values as `key_of` does."""
    return bool(first == second) and (isinstance(first, str) or key_of(first) == key_of(second))


def _without_whole_floats(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, list):
        return [_without_whole_floats(item) for item in value]
    if isinstance(value, dict):
        return {name: _without_whole_floats(item) for name, item in value.items()}
    return value
