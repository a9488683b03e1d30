"""SQLite reads the real clock and real entropy from C. These stand-ins read Python's, which belong to the world."""

from __future__ import annotations

import random
import sqlite3
import time
from contextlib import closing
from functools import partial
from typing import Any

# Each function, and the place of its first time value.
_TIME_VALUE_AT = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "strftime": 1}
if sqlite3.sqlite_version_info >= (3, 38):
    _TIME_VALUE_AT["unixepoch"] = 0
_KEYWORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}
_UNIX_EPOCH_JULIAN_DAY = 2440587.5


def replace_ambient_functions(connection: sqlite3.Connection) -> None:
    # SQLite holds 'now' still during a statement, and calls these deterministic so that an index can use them.
    for name in _TIME_VALUE_AT:
        connection.create_function(name, -1, partial(_at_world_time, name), deterministic=True)
    for keyword, name in _KEYWORDS.items():
        connection.create_function(keyword, 0, partial(_at_world_time, name))
    connection.create_function("random", 0, lambda: random.getrandbits(64) - 2**63)
    connection.create_function("randomblob", 1, lambda size: random.randbytes(max(1, int(size or 0))))


def _at_world_time(name: str, *given: Any) -> Any:
    arguments, at = list(given), _TIME_VALUE_AT[name]
    if len(arguments) == at or (len(arguments) > at and str(arguments[at]).lower() == "now"):
        arguments[at : at + 1] = [_UNIX_EPOCH_JULIAN_DAY + time.time() / 86400]
    with closing(sqlite3.connect(":memory:")) as untouched:
        return untouched.execute(f"SELECT {name}({','.join('?' * len(arguments))})", arguments).fetchone()[0]
