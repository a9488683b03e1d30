"""The tables of an export, and the one that each record goes to. docs/saved-runs.md describes them."""

from __future__ import annotations

from typing import Any, TypeAlias

from elsewhen_spi import Record
from elsewhen_spi.canonical import encode
from elsewhen_spi.journal import DECISIONS, EFFECTS, FAULTS, VIEW_PREFIX, is_journal
from elsewhen_spi.values import MAX_NUMBER

Cells: TypeAlias = tuple[str | int | None, ...]

_PLACE = {"world": int, "position": int, "time_ns": int}
_RECORD = {**_PLACE, "stream": str, "version": int, "id": str, "kind": str, "payload": str, "meta": str}

TABLES: dict[str, dict[str, type]] = {
    "worlds": {"world": int, "outcome": str, "seed": str, "digest": str, "draws": int, "records": int},
    "verdicts": {"world": int, "invariant": str, "outcome": str, "witness": str, "explanation": str, "missing": str},
    "events": _RECORD,
    "views": {
        **_PLACE,
        **{"process": str, "stream": str, "version": int, "id": str, "kind": str, "payload": str, "meta": str},
        **{"sent_ns": int, "lag_ns": int, "copy": int, "corrupted": int},
    },
    "decisions": {
        **_PLACE,
        **{"process": str, "actor": str, "rule": str, "option": str, "truth_option": str, "agrees": int},
        "witness": str,
    },
    "effects": {**_PLACE, "process": str, "name": str, "key": str, "idempotent": int, "ran": int},
    "draws": {**_PLACE, "kind": str, "process": str, "op": str, "target": str, "event": str, "nth": int, "params": str},
    "journal": _RECORD,
}


def place(record: Record) -> tuple[str, Cells]:
    """Return a record's table, and its cells from `position` on."""
    stream, version, position, time_ns, event_id, kind, payload, meta = record
    if is_journal(stream):
        try:
            if unpacked := _unpack(record):
                return unpacked[0], (position, time_ns, *map(_cell, unpacked[1]))
        except (KeyError, TypeError, AttributeError, ValueError):
            pass  # a record that is not as the journal format says is kept whole, not lost
    table = "journal" if is_journal(stream) else "events"
    return table, (position, time_ns, stream, version, event_id, kind, payload, meta)


def _unpack(record: Record) -> tuple[str, tuple[Any, ...]] | None:
    if record.stream.startswith(VIEW_PREFIX):
        origin = record.meta
        source = record.stream.removeprefix(VIEW_PREFIX), origin["stream"], origin["version"]
        event = record.id, record.kind, record.payload_json, encode(origin.get("meta", {}))
        timing = origin["sent_ns"], record.time_ns - origin["sent_ns"]
        return "views", (*source, *event, *timing, "copy" in origin, "corrupted" in origin)
    if record.stream == DECISIONS and record.kind == "decision":
        made = record.payload
        options = _option(made["option"]), _option(made["truth_option"]), made["option"] == made["truth_option"]
        return "decisions", (made["process"], made["actor"], made["rule"], *options, made["witness"])
    if record.stream == EFFECTS and record.kind == "effect":
        return "effects", tuple(record.payload[name] for name in ("process", "name", "key", "idempotent", "ran"))
    if record.stream == FAULTS:
        draw = record.payload
        point = map(draw.get, ("process", "op", "target", "event"))
        return "draws", (record.kind, *point, draw.get("nth", 0), draw.get("params", {}))
    return None


def _option(option: object) -> str:
    return option if isinstance(option, str) else encode(option)


def _cell(value: object) -> str | int | None:
    if value is None or isinstance(value, str) or (isinstance(value, int) and abs(value) <= MAX_NUMBER):
        return value
    return encode(value)
