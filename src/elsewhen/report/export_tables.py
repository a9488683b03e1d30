"""The tables of an export, and the one that each record goes to. docs/saved-runs.md describes them."""

from __future__ import annotations

from typing import Any, TypeAlias

from elsewhen_invariants.reading.journal import Decided, Delivery, Effect, Fault, entry_of
from elsewhen_spi import Record
from elsewhen_spi.canonical import encode
from elsewhen_spi.journal import is_journal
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
    match entry := entry_of(record):
        case Delivery():
            event = record.id, record.kind, record.payload_json, encode({} if entry.meta is None else entry.meta)
            timing = entry.sent_ns, record.time_ns - entry.sent_ns
            return "views", (entry.process, entry.stream, entry.version, *event, *timing, entry.copy, entry.corrupted)
        case Decided():
            options = _option(entry.option), _option(entry.truth_option), not entry.is_wrong
            return "decisions", (entry.process, entry.actor, entry.rule, *options, entry.witness)
        case Effect():
            return "effects", (entry.process, entry.name, entry.key, entry.idempotent, entry.ran)
        case Fault():
            point = entry.process, entry.op, entry.target, entry.event, entry.nth
            return "draws", (record.kind, *point, entry.params or {})
    return None


def _option(option: object) -> str:
    return option if isinstance(option, str) else encode(option)


def _cell(value: object) -> str | int | None:
    if value is None or isinstance(value, str) or (isinstance(value, int) and abs(value) <= MAX_NUMBER):
        return value
    return encode(value)
