"""A durable store in one SQLite file, shared safely by threads and processes."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import apsw

from elsewhen_spi import FENCING, EventStore, InputError, Row, StoreError, Write, plan_rows, plan_tokens
from elsewhen_stores.sqlite.file import (
    COLUMNS,
    FAILURES,
    INSERT,
    SCHEMA,
    UnusableFile,
    check_pages,
    connect,
    connect_private,
    examine,
    explain,
    may_write,
    open_database,
    refuse_if_in_use,
    side_files,
    size_of,
)
from elsewhen_stores.sqlite.guest import Guest
from elsewhen_stores.sqlite.index import CheckedIndex, Index

Result = TypeVar("Result")

PRIVATE = ":memory:"

_SELECT_ALL = f"SELECT {COLUMNS} FROM events WHERE position > ? ORDER BY position LIMIT ?"
_BEGIN = "BEGIN IMMEDIATE; SELECT max(position) FROM events"
_SET_TOKEN = "INSERT OR REPLACE INTO tokens VALUES (?, ?)"


class SqliteStore(EventStore):
    """Keeps its rows in the file at `path`, which it creates if need be. A commit is on disk when it returns.

    With `read_only` the file is never created or changed, and later commits are still seen. The path `":memory:"`
    gives a private store that is gone once it is closed.
    """

    capabilities = frozenset({FENCING})

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False) -> None:
        self._name = os.fspath(path)
        if not self._name or "\0" in self._name:
            raise InputError(f"{self._name!r} is not a file name")
        self._read_only = read_only
        self._lock = threading.RLock()
        self._closed = False
        self._cursor: apsw.Cursor | None = None
        self._guest: Guest | None = None
        self._inode: tuple[int, int] | None = None
        if self._name == PRIVATE and not read_only:
            self._index = Index()
            self._path = None
            self._cursor = connect_private().cursor()
            return
        self._path = Path(os.path.realpath(self._name))
        self._index = CheckedIndex(self._name)
        self.poll_seconds = 0.02
        with _registry_lock:
            _file_stores.add(self)
        with self._lock:
            try:
                if read_only:
                    self._look(lambda cursor: None)
                else:
                    self._connect(create=True)
            except FAILURES as error:
                raise explain(error, self._name) from error

    def insert(self, writes: Sequence[Write], now_ns: int) -> Sequence[Row]:
        if self._read_only:
            raise StoreError(f"{self._name} was opened read-only")
        with self._lock:
            try:
                cursor = self._cursor or self._connect()
                last_position = cursor.execute(_BEGIN).get or 0
                tokens = plan_tokens(writes, lambda stream: self._index.token(cursor, stream))
                rows = plan_rows(writes, now_ns, last_position, lambda stream: self._index.version(cursor, stream))
                if tokens:
                    cursor.executemany(_SET_TOKEN, tokens.items())
                cursor.executemany(INSERT, rows)
                self._index.confirm(cursor, rows)
                cursor.execute("COMMIT")
            except BaseException as error:
                self._roll_back(error)
                raise
        return rows

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        return self._look(lambda cursor: self._index.rows(cursor, stream, after, limit))

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        values = (after, -1 if limit is None else limit)
        rows: list[Any] = self._look(lambda cursor: cursor.execute(_SELECT_ALL, values).fetchall())
        return rows

    def check_file(self) -> None:
        """Read every page and index entry, and raise `InputError` if the file is damaged."""
        self._look(lambda cursor: check_pages(cursor.connection, self._name, "integrity_check"))

    def close(self) -> None:
        super().close()
        with self._lock:
            self._closed = True
            self._disconnect()

    def __repr__(self) -> str:
        return f"SqliteStore({self._name!r})"

    def _look(self, read: Callable[[apsw.Cursor], Result]) -> Result:
        """Run `read` on one snapshot, the latest."""
        with self._lock:
            try:
                if self._read_only and (guest := self._follow()):
                    return guest.look(lambda connection: _with_cursor(read, connection))
                cursor = self._cursor or self._connect()
                cursor.execute("BEGIN")
                result = read(cursor)
                cursor.execute("COMMIT")
                return result
            except BaseException as error:
                self._roll_back(error)
                raise

    def _follow(self) -> Guest | None:
        """Make sure that the name still leads to the same file. Return a `Guest` if we lack write access to it."""
        path, name = self._path, self._name
        if self._closed or path is None:
            raise StoreError(f"{self!r} is closed")
        with suppress(OSError):  # with no file there, there are no commits to miss
            status = os.stat(path)
            self._inode = self._inode or (status.st_dev, status.st_ino)
            if self._inode != (status.st_dev, status.st_ino):
                raise UnusableFile("was replaced by another file; open it again", name)
        if self._cursor is None and self._guest is None and not may_write(path):
            size_of(path, name, create=False)
            guest = Guest(path, name)
            try:
                guest.look(
                    lambda connection: examine(
                        connection, name, size_of(path, name, False), logged=bool(side_files(path)), create=False
                    )
                )
            except BaseException:
                guest.close()
                raise
            self._guest = guest
        return self._guest

    def _connect(self, *, create: bool = False) -> apsw.Cursor:
        if self._closed or self._path is None:
            raise StoreError(f"{self!r} is closed")
        self._cursor = connect(self._path, self._name, read_only=self._read_only, create=create).cursor()
        return self._cursor

    def _disconnect(self) -> None:
        guest, self._guest = self._guest, None
        if guest is not None:
            guest.close()
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            with suppress(apsw.Error):  # a failed checkpoint loses nothing: the log stays for the next opener
                cursor.connection.close(True)

    def _roll_back(self, error: BaseException) -> None:
        """End any statement and transaction that `error` left open. An error of SQLite's is raised as the store's."""
        if self._cursor is not None:
            connection = self._cursor.connection
            try:
                self._cursor.close(True)
                self._cursor = connection.cursor()
                if connection.in_transaction:
                    self._cursor.execute("ROLLBACK")
            except apsw.Error:
                self._cursor = connection.cursor()
                self._disconnect()
        if isinstance(error, FAILURES):
            raise explain(error, self._name) from error


def _with_cursor(read: Callable[[apsw.Cursor], Result], connection: apsw.Connection) -> Result:
    cursor = connection.cursor()
    try:
        return read(cursor)
    finally:
        cursor.close(True)


def save_copy(store: EventStore, path: str | os.PathLike[str]) -> None:
    """Write every record of `store`, and so its digest, as a new SQLite store that replaces `path` atomically."""
    from elsewhen_files.output import replacing  # it loads tempfile and shutil, which most users of a store skip

    refuse_if_in_use(path)
    with replacing(path) as scratch:
        try:
            with closing(open_database(scratch, "mode=rwc")) as connection:
                connection.execute(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; {SCHEMA}").fetchall()
                connection.executemany(INSERT, store.scan())
                connection.execute("COMMIT")
        except apsw.Error as error:
            raise InputError(f"cannot be written: {error}", path) from error


# A child of fork inherits SQLite's belief that it holds locks, but not the locks, and then loses commits, even through
# a connection of its own. So no connection crosses a fork: each side opens the file again when it next needs it.
_file_stores: weakref.WeakSet[SqliteStore] = weakref.WeakSet()
_registry_lock = threading.Lock()
_held_for_fork: list[SqliteStore] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    _held_for_fork.extend(_file_stores)
    for store in _held_for_fork:
        store._lock.acquire()
        store._disconnect()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop()._lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
