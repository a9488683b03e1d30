"""The file behind a SqliteStore: its schema, and how it is opened, created or refused.

Nothing here opens the file with Python: closing any descriptor drops every lock that SQLite holds on it.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import apsw

from elsewhen_spi import InputError, StoreError, Unavailable

APPLICATION_ID = int.from_bytes(b"elsw")
SCHEMA_VERSION = 1
COLUMNS = "stream, version, position, time_ns, id, kind, payload, meta"
INSERT = f"INSERT INTO events ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
SCHEMA = f"""
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    stream TEXT NOT NULL,
    version INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    meta TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_by_stream ON events (stream, version);
CREATE TABLE tokens (stream TEXT PRIMARY KEY, token INTEGER NOT NULL) STRICT, WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
"""
# The first two fail if a part of the schema is gone.
_PROBE = f"""
SELECT {COLUMNS} FROM events INDEXED BY events_by_stream LIMIT 0;
SELECT stream, token FROM tokens LIMIT 0;
SELECT position FROM events WHERE position < 1 LIMIT 1
"""
# Only counting shows that an index entry is lost. The table is read only if its positions have gaps.
_NO_ENTRY_LOST = """
SELECT CASE (SELECT count(*) FROM events INDEXED BY events_by_stream)
WHEN (SELECT coalesce(max(position), 0) FROM events) THEN 1
WHEN (SELECT count(*) FROM events NOT INDEXED) THEN 1 ELSE 0 END
"""

BUSY_SECONDS = 60
CHECK_ON_OPEN_BYTES = 64 * 2**20
_BUSY_STEP_SECONDS = 0.002
_SMALLEST_PAGE = 512
_NOT_SQLITE = "is not an elsewhen store: it is not a SQLite database"
_TRANSIENT = (apsw.BusyError, apsw.LockedError, apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ProtocolError)
FAILURES = (apsw.Error, UnicodeDecodeError)


class UnusableFile(InputError, StoreError):
    """The file is missing, foreign, newer or damaged, so trying again will not help."""


def explain(error: Exception, name: str) -> StoreError:
    """Turn one of `FAILURES` into the store's own error."""
    if isinstance(error, _TRANSIENT):
        return Unavailable(f"{name}: {error}")
    if isinstance(error, apsw.NotADBError):
        return UnusableFile(_NOT_SQLITE, name)
    if isinstance(error, apsw.ReadOnlyError | apsw.PermissionsError):
        return UnusableFile(f"cannot be written: {error}", name)
    return UnusableFile(f"is damaged: {error}", name)


def side_files(path: Path) -> list[Path]:
    """Return the logs beside a database. One exists while it is open, and after a crash."""
    return [log for suffix in ("-wal", "-journal") if os.path.exists(log := Path(f"{path}{suffix}"))]


def refuse_if_in_use(path: str | os.PathLike[str]) -> None:
    """Refuse to replace a database that has a log, which SQLite would go on to apply to the new file."""
    if logs := side_files(Path(os.path.realpath(path))):
        raise InputError(f"is in use or was not closed, since {logs[0].name} is beside it; choose another name", path)


def open_database(path: Path, mode: str) -> apsw.Connection:
    """Open any SQLite file. Through a URI, every character of its name is taken literally."""
    flags = apsw.SQLITE_OPEN_URI | apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE
    return apsw.Connection(f"{path.absolute().as_uri()}?{mode}", flags=flags)


def open_store(path: Path, name: str, mode: str) -> apsw.Connection:
    try:
        return open_database(path, mode)
    except apsw.CantOpenError as error:
        raise UnusableFile(f"cannot be opened: {error}", name) from error


def connect_private() -> apsw.Connection:
    """Return an empty store that SQLite keeps in memory, spilling to an already deleted file if it grows."""
    connection = apsw.Connection("")
    connection.execute(SCHEMA)
    return connection


def connect(path: Path, name: str, *, read_only: bool, create: bool) -> apsw.Connection:
    """Open the store at the absolute `path`. A file that is refused is left as it was."""
    size = size_of(path, name, create)
    logged = bool(side_files(path))
    # Without a log, even a reader opens it writable: a read-only connection would leave its side files behind.
    mode = "ro" if read_only and logged else "rwc" if create else "rw"
    connection = configured(open_store(path, name, f"mode={mode}"), logged)
    try:
        blank = examine(connection, name, size, logged=logged, create=create)
        if read_only:
            connection.execute("PRAGMA query_only = ON")
        else:
            _prepare_to_write(connection, name, blank)
    except BaseException:
        connection.close()
        raise
    return connection


def examine(connection: apsw.Connection, name: str, size: int, *, logged: bool, create: bool) -> bool:
    """Refuse a file that is foreign or damaged, and return whether it is blank."""
    blank = _identify(connection, name)
    if size % _SMALLEST_PAGE and not logged:  # SQLite would pad the last page with zeros
        raise UnusableFile(_NOT_SQLITE if blank else "is damaged: it is cut short", name)
    if blank and not create:
        raise UnusableFile("is empty, not an elsewhen store", name)
    if size <= CHECK_ON_OPEN_BYTES:
        check_pages(connection, name, "quick_check")
    if not blank and not connection.execute(_NO_ENTRY_LOST).get:
        raise UnusableFile("is damaged: its index does not have one entry for each record", name)
    return blank


def check_pages(connection: apsw.Connection, name: str, pragma: str) -> None:
    """Refuse a file in which SQLite's `quick_check` or `integrity_check` finds damage."""
    (finding,) = connection.execute(f"PRAGMA {pragma}(1)").fetchall()[0]
    if finding != "ok":
        raise UnusableFile(f"is damaged: {str(finding).splitlines()[-1]}", name)


def size_of(path: Path, name: str, create: bool) -> int:
    """Return the size of the file, and refuse a path that cannot be a store."""
    try:
        status = path.stat()
    except FileNotFoundError:
        if create and path.parent.is_dir():
            return 0
        raise UnusableFile("cannot be created: its folder does not exist" if create else "no such file", name) from None
    except OSError as error:
        raise UnusableFile(f"cannot be opened: {error.strerror}", name) from None
    if not stat.S_ISREG(status.st_mode):
        raise UnusableFile("is a folder, not a store" if path.is_dir() else "is not a regular file", name)
    return status.st_size


def may_write(path: Path) -> bool:
    """Tell whether SQLite can make the side files through which it reads a WAL database, and remove them again."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def configured(connection: apsw.Connection, logged: bool) -> apsw.Connection:
    connection.set_busy_handler(_wait)
    # Closing folds the log into the file, which must not happen to one that turns out not to be ours.
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(logged))
    return connection


def _wait(attempts: int) -> bool:
    """Wait for a lock in short even steps. SQLite's own back-off lets a busy writer starve the others."""
    time.sleep(_BUSY_STEP_SECONDS)
    return attempts < BUSY_SECONDS / _BUSY_STEP_SECONDS


def retry_while_busy(action: Callable[[], object]) -> None:
    for attempts in count(1):
        try:
            action()
            return
        except apsw.BusyError:
            if not _wait(attempts):
                raise


def _prepare_to_write(connection: apsw.Connection, name: str, blank: bool) -> None:
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0)
    connection.execute("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
    # Processes that race to turn on WAL get `BusyError` without the busy handler being asked.
    retry_while_busy(lambda: connection.execute("PRAGMA journal_mode = WAL").fetchall())
    if blank:
        connection.execute("BEGIN IMMEDIATE")
        if _identify(connection, name):  # another process may have won the race to create it
            connection.execute(SCHEMA)
        connection.execute("COMMIT")


def _identify(connection: apsw.Connection, name: str) -> bool:
    """Return whether the database is blank, and refuse one that is neither blank nor a store we can read."""
    owner, version, objects = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchall()[0]
    if (owner, version, objects) == (0, 0, 0):
        return True
    if owner != APPLICATION_ID:
        raise UnusableFile("is not an elsewhen store: it is some other SQLite database", name)
    if isinstance(version, int) and version > SCHEMA_VERSION:
        cause = f"was written by a newer elsewhen: its schema is version {version}, and this one reads {SCHEMA_VERSION}"
        raise UnusableFile(cause, name)
    if version != SCHEMA_VERSION:
        raise UnusableFile(f"is damaged: there is no schema version {version!r}", name)
    if connection.execute(_PROBE).fetchall():  # read_all, and so the digest, would miss such a record
        raise UnusableFile("is damaged: a record has a position below 1", name)
    return False
