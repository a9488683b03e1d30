"""What a statement returned, for a story. None of the application's code is run to find out."""

from __future__ import annotations

import sqlite3
from typing import Any

from elsewhen.inner_seam import Answer, Cell

_PLAIN = (str, bytes, int, float, bool, type(None))


def answer_of(cursor: sqlite3.Cursor, sql: str, parameters: Any, rows: list[Any]) -> Answer:
    given = _values(parameters)
    is_known = given is not None and all(type(each) in _PLAIN for each in given)
    answer = Answer((sql, given, list(parameters) if type(parameters) is dict else None) if is_known else None)
    names = [column[0] for column in cursor.description or ()]
    if names and (cursor.row_factory is None or cursor.row_factory is sqlite3.Row):
        answer.size = 0
        for row in rows:
            answer.add(map(Cell, names, row))
    return answer


def _values(parameters: Any) -> list[object] | None:
    if type(parameters) is dict:
        return list(parameters.values())
    return list(parameters) if type(parameters) in (tuple, list) else None
