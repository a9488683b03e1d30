"""What the application holds in place of a `sqlite3` connection and its cursors."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, Self

from elsewhen.adapters.sql.managed import ManagedConnection
from elsewhen.adapters.sql.statements import parse, split


class _StandIn:
    """Forwards all that it does not define. A subclass will not do, as an open connection cannot change its class."""

    _real: Any
    _link: ManagedConnection

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._real, name, value)


class Connection(_StandIn):
    def __init__(self, link: ManagedConnection) -> None:
        vars(self).update(_link=link, _real=link.real)

    def __setattr__(self, name: str, value: object) -> None:
        if (name, value) in (("isolation_level", None), ("autocommit", True)):
            self.commit()  # the driver would, unseen
        super().__setattr__(name, value)

    @property
    def in_transaction(self) -> bool:
        return self._link.in_transaction

    def cursor(self, *args: Any, **kwargs: Any) -> Cursor:
        return Cursor(self, self._link, self._real.cursor(*args, **kwargs))

    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Cursor:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Cursor:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        self._link.commit()

    def rollback(self) -> None:
        self._link.rollback()

    def close(self) -> None:
        self._link.close()

    def backup(self, target: Any, **options: Any) -> None:
        self._real.backup(target._real if type(target) is Connection else target, **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        if kind is not None:
            self.rollback()
            return
        try:
            self.commit()
        except sqlite3.Error:
            self.rollback()
            raise


def link_of(connection: Connection) -> ManagedConnection:
    """A function, since the application can reach every attribute of a stand-in."""
    return connection._link


class Cursor(_StandIn):
    """Fetches all rows at once, so that a statement happens wholly at its fault point."""

    connection: Connection
    _rows: Iterator[Any]
    _rowcount: int | None

    def __init__(self, connection: Connection, link: ManagedConnection, real: sqlite3.Cursor) -> None:
        vars(self).update(connection=connection, _link=link, _real=real, _rows=real, _rowcount=None)

    @property
    def rowcount(self) -> int:
        return int(self._real.rowcount) if self._rowcount is None else self._rowcount

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        statement, link = parse(sql), self._link
        self._show(self._real)
        rows = link.execute(
            statement,
            lambda: self._real.execute(sql, parameters).fetchall(),
            begins=statement.begins and link.begins_implicitly,
        )
        return self._show(iter(rows))

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Self:
        statement, link, rows = parse(sql), self._link, list(parameters)
        begins = statement.begins and link.begins_implicitly
        # Outside a transaction each row commits alone, so a crash can fall between two.
        batches = [rows] if begins or link.in_transaction or not rows else [[row] for row in rows]
        counts = [
            link.execute(statement, partial(self._real.executemany, sql, batch), begins=begins).rowcount
            for batch in batches
        ]
        return self._show(self._real, max(-1, sum(counts)))

    def executescript(self, script: str, /) -> Self:
        if not isinstance(getattr(self._link.real, "autocommit", None), bool):
            self._link.commit()
        for sql in split(script):
            self._link.execute(parse(sql), partial(self._run_as_written, sql), begins=False)
        return self._show(self._real)

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return list(islice(self._rows, self._real.arraysize if size is None else size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def close(self) -> None:
        self._show(self._real)._real.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._rows)

    def _show(self, rows: Iterator[Any], rowcount: int | None = None) -> Self:
        vars(self).update(_rows=rows, _rowcount=rowcount)
        return self

    def _run_as_written(self, sql: str) -> None:
        """`executescript` would commit an open transaction, and `execute` would open one."""
        if self._link.real.in_transaction:
            self._real.execute(sql).fetchall()
        else:
            self._real.executescript(sql)
