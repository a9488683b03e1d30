"""Reading a live store without write access to it, as a "guest".

SQLite reads a WAL database through side files, which a guest cannot make and which the last writer deletes.
If there are none, the guest reads the main file under a shared lock. That lock stops a writer from deleting its side
files, so if there are still none after the read, nobody wrote during it.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import apsw

from elsewhen_spi import Unavailable
from elsewhen_stores.sqlite.file import FAILURES, UnusableFile, configured, open_database, open_store, retry_while_busy

Result = TypeVar("Result")

_STEP_SECONDS = 0.002
_ATTEMPTS = 1000


class _Locking(apsw.VFS):
    """Holds a shared lock for as long as a database is open, which SQLite skips for an immutable one."""

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        file = apsw.VFSFile("", name, flags)
        try:
            if flags[0] & apsw.SQLITE_OPEN_MAIN_DB:
                retry_while_busy(lambda: file.xLock(apsw.SQLITE_LOCK_SHARED))
        except BaseException:
            file.xClose()
            raise
        return file


_LOCKING = _Locking("elsewhen-guest", "")


class Guest:
    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name
        self._through_log: apsw.Connection | None = None
        # While the file is open, one that replaces it cannot be given the same inode.
        self._anchor = open_store(path, name, "immutable=1")

    def look(self, read: Callable[[apsw.Connection], Result]) -> Result:
        """Return what `read` finds in the latest commit. It may be called more than once."""
        refusal = None
        for _ in range(_ATTEMPTS):
            try:
                if self._through_log is not None:
                    return _once(read, self._through_log)
                with closing(open_store(self._path, self._name, "immutable=1&vfs=elsewhen-guest")) as bare:
                    if self._has_log():
                        return self._look_through_log(read)
                    try:
                        result = _once(read, bare)
                    except (*FAILURES, UnusableFile):
                        if not self._has_log():
                            raise
                    else:
                        if not self._has_log():
                            return result
            except (apsw.ReadOnlyError, apsw.CantOpenError) as error:  # a writer may be setting up its side files
                refusal = error
                self._leave_log()
                time.sleep(_STEP_SECONDS)
        if refusal is None:
            raise Unavailable(f"{self._name}: it changed during every attempt to read it")
        cause = f"cannot be followed without write access: its log cannot be read ({refusal})"
        raise UnusableFile(f"{cause}; make its -wal and -shm files readable, or let a writer open it", self._name)

    def close(self) -> None:
        self._leave_log()
        self._anchor.close(True)

    def _look_through_log(self, read: Callable[[apsw.Connection], Result]) -> Result:
        connection = configured(open_database(self._path, "mode=ro"), logged=True)
        try:
            result = _once(read, connection)
            if connection.pragma("journal_mode") == "wal":  # its own lock now keeps the side files there
                self._through_log = connection
            return result
        finally:
            if self._through_log is None:
                connection.close(True)

    def _leave_log(self) -> None:
        connection, self._through_log = self._through_log, None
        if connection is not None:
            with suppress(apsw.Error):
                connection.close(True)

    def _has_log(self) -> bool:
        """An empty -wal file with no -shm file does not count: a writer is still setting them up."""
        with suppress(FileNotFoundError):
            if os.stat(f"{self._path}-wal").st_size or os.path.exists(f"{self._path}-shm"):
                return True
        return os.path.exists(f"{self._path}-journal")


def _once(read: Callable[[apsw.Connection], Result], connection: apsw.Connection) -> Result:  # type: ignore[return]
    with connection:
        return read(connection)
