"""The tables of an export, and the one that each record goes to. docs/saved-runs.md describes them."""

from __future__ import annotations

from typing import Any, TypeAlias

from elsewhen_spi import Record
from elsewhen_spi.canonical import encode
from elsewhen_spi.journal import DECISIONS, EFFECTS, FAULTS, VIEW_PREFIX, is_journal
from elsewhen_spi.values import MAX_NUMBER

Cells: TypeAlias = tuple[str | int | None, ...]

_PLACE = "world position time_ns"
_RECORD = f"{_PLACE} stream version id kind payload meta"
_COLUMNS = {
    "worlds": "world origin outcome seed digest draws records",
    "verdicts": "world invariant outcome witness explanation missing",
    "events": _RECORD,
    "views": f"{_PLACE} process stream version id kind payload meta sent_ns lag_ns copy corrupted",
    "decisions": f"{_PLACE} process actor rule option truth_option agrees witness",
    "effects": f"{_PLACE} process name key idempotent ran",
    "draws": f"{_PLACE} kind process op target event nth params",
    "journal": _RECORD,
}
_NUMBERS = {"world", "position", "time_ns", "version", "sent_ns", "lag_ns", "nth", "draws", "records"}
_FLAGS = {"copy", "corrupted", "agrees", "idempotent", "ran"}

TABLES = {
    table: {column: int if column in _NUMBERS | _FLAGS else str for column in columns.split()}
    for table, columns in _COLUMNS.items()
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
