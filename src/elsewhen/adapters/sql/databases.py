"""The two calls that put an application's database under a world."""

from __future__ import annotations

import os
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar, overload

from elsewhen.adapters.attachments import attached
from elsewhen.adapters.waiting import Waiters
from elsewhen.world import World, kernel_of
from elsewhen_spi import InputError
from elsewhen_spi.values import check_name

if TYPE_CHECKING:
    import sqlite3

    from sqlalchemy import Engine

Database = TypeVar("Database", "sqlite3.Connection", "Engine")

_MEMORY_DISK = "/dev/shm"


class _Databases:
    """What the databases of one world share."""

    def __init__(self, world: World) -> None:
        self.waiters = Waiters(kernel_of(world))
        self.paths: dict[str, str] = {}
        self.adopted: dict[object, Any] = {}

    @classmethod
    def of(cls, world: World) -> _Databases:
        return attached(world, "databases", lambda: cls(world))


def fresh_database(world: World, schema: str = "", *, name: str = "db") -> str:
    """Return the path of a SQLite file that lasts as long as this world, and so outlives any crash.

    The first call with a `name` creates the file and runs the script `schema`, with no faults. Later ones find it.
    """
    import sqlite3
    import tempfile

    paths = _Databases.of(world).paths
    if name not in paths:
        parent = _MEMORY_DISK if os.access(_MEMORY_DISK, os.W_OK) else None
        path = os.path.join(world.enter(tempfile.TemporaryDirectory(prefix="elsewhen-", dir=parent)), "db.sqlite")
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {schema}")
        paths[name] = path
    return paths[name]


@overload
def sql(world: World, database: str | os.PathLike[str], *, name: str = ...) -> sqlite3.Connection: ...
@overload
def sql(world: World, database: Database, *, name: str = ...) -> Database: ...
def sql(world: World, database: Any, *, name: str = "db") -> Any:
    """Put a SQLite path, a `sqlite3` connection or a SQLAlchemy engine under the world, which closes it at its end.

    Use the connection or engine that is returned. Its statements and commits are fault points with the target `name`.
    """
    import sqlite3

    from elsewhen.adapters.sql.connection import Connection
    from elsewhen.adapters.sql.link import Link

    databases, kernel = _Databases.of(world), kernel_of(world)
    adopted, name = databases.adopted, check_name(name, "a database's name")

    def adopt(real: Any) -> Any:
        if type(real) is not Connection and real not in adopted:
            adopted[real] = Connection(Link(kernel, databases.waiters, name, real))
        return adopted.get(real, real)

    if isinstance(database, str | os.PathLike):
        if str(database).startswith("sqlite:"):
            raise InputError(f"{database!r} is a URL; give a file's path, or the engine that SQLAlchemy makes of it")
        return adopt(sqlite3.connect(database, uri=str(database).startswith("file:")))
    if isinstance(database, sqlite3.Connection):
        return adopt(database)
    if not hasattr(database, "raw_connection"):
        raise InputError(f"expected a path, a sqlite3 connection or a SQLAlchemy engine, not {database!r}")
    if database not in adopted:
        from elsewhen.adapters.sql.engines import adopt_engine

        adopt_engine(kernel, database, adopt)
        adopted[database] = database
    return database
