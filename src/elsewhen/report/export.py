"""Worlds as a plain SQLite database, for SQL or Datasette.

sqlite-utils carries another SQLite library than the stores do, so it only ever opens the new file written here.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import Any, TypeAlias

import sqlite_utils

from elsewhen.search.results.reports import Report
from elsewhen.world import Run
from elsewhen_files.output import replacing
from elsewhen_invariants import Verdict
from elsewhen_invariants.reading.journal import Decided, Delivery, Effect, Fault, Started, entries, entry_of
from elsewhen_invariants.verdicts import worst
from elsewhen_spi import EventStore, InputError, Record
from elsewhen_spi.canonical import encode
from elsewhen_spi.digests import chain
from elsewhen_spi.journal import WORLD, is_journal
from elsewhen_spi.values import MAX_NUMBER
from elsewhen_stores import SqliteStore
from elsewhen_stores.sqlite.file import UnusableFile, refuse_if_in_use

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"elsx")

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
_INSERT = {table: f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})" for table, columns in TABLES.items()}


class Export:
    """An export that is being written. Memory does not grow with the number of worlds or their size."""

    def __init__(self, database: sqlite_utils.Database) -> None:
        self.worlds = 0
        self._numbers = count(1)
        self._cursor = database.conn.cursor()

    def add(self, world: int, origin: str, store: EventStore, verdicts: Sequence[Verdict]) -> None:
        """Write one world under a number of its own."""
        counts: Counter[str] = Counter()
        digest = chain(self._write_records(world, store, counts))
        for verdict in verdicts:
            texts = verdict.invariant, verdict.outcome, _list(verdict.witness), verdict.explanation
            self._insert("verdicts", world, tuple(map(_storable, (*texts, _list(verdict.missing)))))
        outcome = worst(verdict.outcome for verdict in verdicts)
        self._insert("worlds", world, (origin, outcome.value, _seed(store), digest, counts["draws"], counts.total()))
        self.worlds += 1

    def add_run(self, world: int, origin: str, run: Run) -> None:
        """Write a world that has just been run."""
        self.add(world, origin, run.store, run.verdicts)

    def add_searched(self, run: Run) -> None:
        """Write the next world of a search, numbered as in `found_at`."""
        self.add_run(next(self._numbers), "search", run)

    def add_report(self, report: Report) -> None:
        """Write a finished search's calm world, and then each shrunk failure."""
        if report.calm is not None:
            self.add_run(0, "calm", report.calm)
        for failure in report.failures:
            if failure.run is not None:
                self.add_run(next(self._numbers), "shrunk", failure.run)

    def _write_records(self, world: int, store: EventStore, counts: Counter[str]) -> Iterator[Record]:
        """Write each record, and yield those that the digest covers."""
        for record in store.scan():
            table, cells = place(record)
            self._insert(table, world, cells)
            counts[table] += 1
            if record.stream != WORLD or record.kind != "Ended":
                yield record

    def _insert(self, table: str, world: int, cells: Cells) -> None:
        self._cursor.execute(_INSERT[table], (world, *cells))


@contextmanager
def exporting(path: str | os.PathLike[str]) -> Iterator[Export]:
    """Yield an export that becomes the file at `path` if the block ends well."""
    refuse_if_in_use(path)
    if _is_store(path):
        raise InputError("is a store, which an export would destroy; choose another name", path)
    with replacing(path) as scratch:
        try:
            with closing(sqlite_utils.Database(scratch, execute_plugins=False)) as database:
                _create_tables(database)
                database.conn.execute("BEGIN")
                yield Export(database)
                database.conn.commit()
        except sqlite3.Error as error:
            raise InputError(f"cannot be written: {error}", path) from error


def _is_store(path: str | os.PathLike[str]) -> bool:
    try:
        SqliteStore(path, read_only=True).close()
    except UnusableFile:
        return False
    return True


def _create_tables(database: sqlite_utils.Database) -> None:
    database.executescript(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"  # nobody sees the file until it is whole and synced
        f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
    )
    for name, columns in TABLES.items():
        if name == "worlds":
            database.create_table(name, columns, pk="world")
        else:
            table = database.create_table(name, columns, foreign_keys=[("world", "worlds", "world")])
            table.create_index(["world"])


def _seed(store: EventStore) -> str | None:
    """As text, since a seed may not fit 64 bits."""
    with suppress(StopIteration, AttributeError, TypeError, ValueError):  # only a world has one
        return str(next(entries(store, Started)).seed)
    return None


def _list(names: Sequence[str]) -> str:
    return json.dumps(list(names), ensure_ascii=False)


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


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
