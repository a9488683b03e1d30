"""The `corrupt` fault: one field of a delivered record changes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from elsewhen_spi import InputError, Row
from elsewhen_spi.canonical import decode, encode

_MOST_FIELDS = 8


def check_corruption(params: Mapping[str, Any]) -> None:
    field, value = params.get("field"), params.get("value")
    if params and (not isinstance(field, str) or field in ("", "id")):
        raise InputError(f"corrupt needs a field such as 'payload.amount' or 'kind', not {field!r}")
    if field == "kind" and not (isinstance(value, str) and value):
        raise InputError("a corrupted kind needs a non-empty string as its value")


def corruptions(row: Row) -> list[dict[str, Any]]:
    """Return the changes that a search tries on a record: other values of the same type for its first fields."""
    payload = decode(row[6])
    fields = list(payload.items())[:_MOST_FIELDS] if isinstance(payload, dict) else []
    changes = [
        {"field": f"payload.{name}", "value": other}
        for name, value in fields
        if name and "." not in name
        for other in _other_values(value)
    ]
    return changes or [{"field": "kind", "value": "corrupted" if row[5] != "corrupted" else "garbled"}]


def _other_values(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [type(value)(other) for other in (0, 10**6) if other != value]
    if isinstance(value, str):
        return [value + "?"]
    return [type(value)()] if value else []


def corrupted(row: Row, params: Mapping[str, Any]) -> Row:
    """Apply a draw's change. A path that starts with neither `payload` nor `meta` lies in the payload."""
    params = params or corruptions(row)[0]
    path, value = params["field"].split("."), params.get("value")
    if path == ["kind"]:
        return (*row[:5], str(value), row[6], row[7])
    if path[0] == "meta":
        return (*row[:7], encode(_replaced(decode(row[7]), path[1:], value)))
    return (*row[:6], encode(_replaced(decode(row[6]), path[1:] if path[0] == "payload" else path, value)), row[7])


def _replaced(holder: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    fields = holder if isinstance(holder, dict) else {}
    return fields | {path[0]: _replaced(fields.get(path[0]), path[1:], value)}
