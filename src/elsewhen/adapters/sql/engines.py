"""A SQLAlchemy engine whose connections are under a world."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Engine, Pool, event, exc

from elsewhen.adapters.lending import free_places_at_exit
from elsewhen.adapters.sql.connection import Connection
from elsewhen.inner_seam import Patch, Seam, current_seam, share_local, wrapped
from elsewhen_spi import InputError


def adopt_engine(seam: Seam, engine: Engine, adopt: Callable[[Any], Connection]) -> None:
    if engine.dialect.driver != "pysqlite":
        raise InputError(f"only SQLite through sqlite3 can run in a world, not {engine.name}+{engine.dialect.driver}")
    free_places_at_exit(seam)

    def connect(dialect: Any, record: Any, args: Any, options: Any) -> Connection:
        return adopt(dialect.connect(*args, **options))

    def check_out(connection: Any, record: Any, lent: Any) -> None:
        # One that was opened before the engine was handed over, or by a `creator`, has not passed through `connect`.
        record.dbapi_connection = lent.dbapi_connection = adopt(connection)

    # The pool of a database in memory keeps a connection for each thread, which would give each process its own data.
    for local in vars(engine.pool).values():
        if isinstance(local, threading.local):
            share_local(local)
    seam.on_close(engine.dispose)
    listeners: dict[str, Callable[..., object]] = {"do_connect": connect, "checkout": check_out}
    for name, listener in listeners.items():
        event.listen(engine, name, listener)
        seam.on_close(partial(event.remove, engine, name, listener))


def pool_patch() -> Patch:
    """A pool that ran dry behind a pause is the pause's doing. One that runs dry otherwise has a leak."""

    def excusing(connect: Callable[[Pool], Any]) -> Callable[[Pool], Any]:
        def lend(pool: Pool) -> Any:
            if (seam := current_seam()) is None:
                return connect(pool)
            held_up, since_ns = seam.is_held_up, seam.now_ns
            try:
                return connect(pool)
            except exc.TimeoutError as error:
                if held_up or seam.is_held_up:
                    seam.blame(error, seam.cause_since(since_ns))
                raise

        return lend

    return wrapped(Pool, "connect", excusing)
