"""SQLite connections that a process uses directly, and not through the stand-ins of `ew.sql`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from elsewhen.world.compat.cpython import methods
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import is_ours
from elsewhen.world.seam import Seam
from elsewhen.world.uncontrolled.seeing import in_bare_process, unwatched

_UNFAULTED = "passes no fault point: put it under the world with ew.sql"


class ManagedFiles:
    """What the SQL adapter tells of its own use of the driver."""

    def __init__(self, seam: Seam) -> None:
        self.names: dict[str | None, str] = {}
        """By file, the names of the databases that are under the world."""
        self.in_statement = False
        """Whether a stand-in is running a statement, perhaps through the user's own cursor class."""


class _LastUsers(dict[Any, Incarnation]):
    """By connection. What a life leaves uncommitted is rolled back, which frees its locks."""

    def __init__(self, kernel: Kernel) -> None:
        kernel.supervisor.on_end.append(self._roll_back)

    def _roll_back(self, life: Incarnation) -> None:
        for connection in [each for each, user in self.items() if user is life]:
            del self[connection]
            with suppress(Exception), unwatched():  # it has been closed, or has no transaction
                connection.execute("ROLLBACK")


def sqlite3_patches() -> list[Patch]:
    sqlite3 = sys.modules["sqlite3"]
    execute = sqlite3.Cursor.execute

    def file_of(connection: Any) -> str:
        cursor = sqlite3.Cursor(connection)  # which has no row factory
        return os.fsdecode(execute(cursor, "PRAGMA database_list").fetchall()[0][2])

    return _patches(sqlite3, ("execute", "executemany", "executescript"), file_of)


def apsw_patches() -> list[Patch]:
    return _patches(sys.modules["apsw"], ("execute", "executemany"), lambda connection: connection.filename)


def _patches(driver: Any, names: tuple[str, ...], file_of: Callable[[Any], str]) -> list[Patch]:
    def watched(real: Callable[..., Any]) -> Callable[..., Any]:
        def execute(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            kernel = in_bare_process()
            if (
                kernel
                and not kernel.state[Seam].state(ManagedFiles).in_statement
                and not is_ours(sys._getframe(1).f_code.co_filename)
            ):
                with suppress(driver.Error):  # the statement itself will meet the same error
                    file = file_of(connection := self.connection if isinstance(self, driver.Cursor) else self)
                    if kernel.strands.life is not None:
                        kernel.state[_LastUsers][connection] = kernel.strands.life
                    kernel.trace.see(
                        _sighting(kernel.state[Seam].state(ManagedFiles).names.get(file and os.path.realpath(file)))
                    )
            return real(self, *args, **kwargs)

        return execute

    classes = driver.Connection, driver.Cursor
    return [methods(cls, {name: watched(vars(cls)[name]) for name in names}) for cls in classes]


def _sighting(name: str | None) -> Sighting:
    if name is None:
        return Sighting("a SQLite database", "database", False, problem=_UNFAULTED)
    return Sighting(f"a connection to {name} that goes round ew.sql", f"database {name}", True)
