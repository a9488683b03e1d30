"""What the application holds in place of a `sqlite3` connection and its cursors."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, Self

from elsewhen.adapters.sql.answers import answer_of
from elsewhen.adapters.sql.managed import ManagedConnection
from elsewhen.adapters.sql.statements import parse, split


class _StandIn:
    """Forwards all that it does not define. A subclass will not do, as an open connection cannot change its class."""

    _real: Any
    _managed: ManagedConnection

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._real, name, value)


class Connection(_StandIn):
    def __init__(self, managed: ManagedConnection) -> None:
        vars(self).update(_managed=managed, _real=managed.real)

    def __setattr__(self, name: str, value: object) -> None:
        if (name, value) in (("isolation_level", None), ("autocommit", True)):
            self.commit()  # the driver would, unseen
        super().__setattr__(name, value)

    @property
    def in_transaction(self) -> bool:
        return self._managed.in_transaction

    def cursor(self, *args: Any, **kwargs: Any) -> Cursor:
        return Cursor(self, self._managed, self._real.cursor(*args, **kwargs))

    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Cursor:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Cursor:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        self._managed.commit()

    def rollback(self) -> None:
        self._managed.rollback()

    def close(self) -> None:
        self._managed.close()

    def backup(self, target: Any, **options: Any) -> None:
        self._real.backup(target._real if type(target) is Connection else target, **options)

    def iterdump(self, **options: Any) -> Iterator[str]:
        return iter(self._managed.execute(parse(""), lambda: list(self._real.iterdump(**options)), begins=False))

    def set_authorizer(self, authorizer_callback: Any) -> None:
        self._real.set_authorizer(self._managed.screened(authorizer_callback))

    def set_trace_callback(self, trace_callback: Any) -> None:
        self._real.set_trace_callback(self._managed.screened(trace_callback))

    def set_progress_handler(self, progress_handler: Any, n: int) -> None:
        self._real.set_progress_handler(self._managed.screened(progress_handler), n)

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


def managed_of(connection: Connection) -> ManagedConnection:
    """A function, since the application can reach every attribute of a stand-in."""
    return connection._managed


class Cursor(_StandIn):
    """Fetches all rows at once, so that a statement happens wholly at its fault point."""

    connection: Connection
    _rows: Iterator[Any]
    _rowcount: int | None

    def __init__(self, connection: Connection, managed: ManagedConnection, real: sqlite3.Cursor) -> None:
        vars(self).update(connection=connection, _managed=managed, _real=real, _rows=real, _rowcount=None)

    @property
    def rowcount(self) -> int:
        return int(self._real.rowcount) if self._rowcount is None else self._rowcount

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        statement, managed = parse(sql), self._managed
        self._show(self._real)
        rows = managed.execute(
            statement,
            lambda: self._real.execute(sql, parameters).fetchall(),
            begins=statement.begins and managed.begins_implicitly,
            answer=partial(answer_of, self._real, sql, parameters),
        )
        return self._show(iter(rows))

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Self:
        rows: list[Any] = []
        try:  # an iterator may yield one list or dict again and again, changing it in between
            rows.extend(row.copy() if type(row) in (list, dict) else row for row in parameters)
        except Exception:
            self._execute_rows(sql, rows)  # the driver would have run these by now
            raise
        return self._execute_rows(sql, rows)

    def _execute_rows(self, sql: str, rows: list[Any]) -> Self:
        statement, managed = parse(sql), self._managed
        begins = statement.begins and managed.begins_implicitly
        # Outside a transaction each row commits alone, so a crash can fall between two.
        batches = [rows] if begins or managed.in_transaction or not rows else [[row] for row in rows]
        counts = [
            managed.execute(statement, partial(self._real.executemany, sql, batch), begins=begins).rowcount
            for batch in batches
        ]
        return self._show(self._real, max(-1, sum(counts)))

    def executescript(self, script: str, /) -> Self:
        if not isinstance(getattr(self._managed.real, "autocommit", None), bool):
            self._managed.commit()
        for sql in split(script):
            self._managed.execute(parse(sql), partial(self._run_as_written, sql), begins=False)
        return self._show(self._real)

    def fetchone(self) -> Any:
        return next(self._unread(), None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return list(islice(self._unread(), self._real.arraysize if size is None else size))

    def fetchall(self) -> list[Any]:
        return list(self._unread())

    def close(self) -> None:
        self._show(self._real)._real.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._unread())

    def _unread(self) -> Iterator[Any]:
        sqlite3.Cursor.fetchone(self._real)  # it has no rows left, but raises if the connection is closed
        return self._rows

    def _show(self, rows: Iterator[Any], rowcount: int | None = None) -> Self:
        vars(self).update(_rows=rows, _rowcount=rowcount)
        return self

    def _run_as_written(self, sql: str) -> None:
        """`executescript` would commit an open transaction, and `execute` would open one."""
        if self._managed.real.in_transaction:
            self._real.execute(sql).fetchall()
        else:
            self._real.executescript(sql)
