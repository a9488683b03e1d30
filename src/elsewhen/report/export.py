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

import sqlite_utils

from elsewhen.report.export_tables import TABLES, Cells, place
from elsewhen.search.reports import Report
from elsewhen.world import Run
from elsewhen_files.output import replacing
from elsewhen_invariants import Verdict
from elsewhen_invariants.reading.journal import Started, entries
from elsewhen_invariants.verdicts import worst
from elsewhen_spi import EventStore, InputError, Record
from elsewhen_spi.digests import chain
from elsewhen_spi.journal import WORLD
from elsewhen_stores import SqliteStore
from elsewhen_stores.sqlite_file import UnusableFile, refuse_if_in_use

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"elsx")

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
