"""The `match` parameter: conditions on an event, all of which must hold."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeAlias

from elsewhen_files.nodes import Node
from elsewhen_invariants.parameters import read_name, read_number
from elsewhen_invariants.reading.fields import dig, is_corrupted, is_number, listed, same, value_of
from elsewhen_spi import Record
from elsewhen_spi.canonical import quote


def _read_bounds(node: Node) -> dict[str, float]:
    return {path: read_number(bound) for path, bound in node.as_mapping().items()}


def _read_payload(node: Node) -> Any:
    return node.as_mapping() and node.as_json()


_EQUALITIES: dict[str, Callable[[Node], Any]] = {
    "kind": read_name,
    "source_id": read_name,
    "label": read_name,
    "quality": read_number,
    "corrupted": Node.as_bool,
    "payload": _read_payload,
}


def _read_match(readers: dict[str, Callable[[Node], Any]], node: Node) -> dict[str, Any]:
    return {key: readers[key](condition) for key, condition in node.as_fields([], readers).items()}


Match: TypeAlias = Annotated[dict[str, Any], partial(_read_match, _EQUALITIES)]
BoundedMatch: TypeAlias = Annotated[
    dict[str, Any], partial(_read_match, {**_EQUALITIES, "payload_min": _read_bounds, "payload_max": _read_bounds})
]


def matches(match: dict[str, Any], event: Record) -> bool:
    return all(_holds(key, wanted, event) for key, wanted in match.items())


def _holds(key: str, wanted: Any, event: Record) -> bool:
    if key == "label":
        return wanted in listed(event, "policy_labels")
    if key == "corrupted":
        return is_corrupted(event) is wanted
    if key == "source_id":
        return wanted in listed(event, key)
    if key in ("kind", "quality"):
        return same(value_of(event, key), wanted)
    found = [(dig(event.payload, path), value) for path, value in wanted.items()]
    if key == "payload":
        return all(same(actual, value) for actual, value in found)
    if key == "payload_min":
        return all(is_number(actual) and actual >= least for actual, least in found)
    return all(is_number(actual) and actual <= most for actual, most in found)


def clue_to(match: dict[str, Any]) -> str:
    """Return text that the canonical meta of every matching delivery holds.

    It only rules deliveries out. A user's data may hold the same text, so those that have it are still matched.
    """
    if match.get("corrupted"):
        return '"corrupted":true'
    return quote(match["label"])[1:-1] if "label" in match else ""
