"""SQLite reads the real clock and real entropy from C. These stand-ins read Python's, which belong to the world."""

from __future__ import annotations

import random
import sqlite3
import time
from contextlib import closing
from functools import partial
from typing import Any

# Each function, and the places of its time values.
_TIME_VALUES = {"date": [0], "time": [0], "datetime": [0], "julianday": [0], "strftime": [1]}
if sqlite3.sqlite_version_info >= (3, 38):
    _TIME_VALUES["unixepoch"] = [0]
if sqlite3.sqlite_version_info >= (3, 43):
    _TIME_VALUES["timediff"] = [0, 1]
_KEYWORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}
_UNIX_EPOCH_JULIAN_DAY = 2440587.5


def replace_ambient_functions(connection: sqlite3.Connection) -> None:
    # SQLite holds 'now' still during a statement, and calls these deterministic so that an index can use them.
    for name in _TIME_VALUES:
        arity = 2 if name == "timediff" else -1
        connection.create_function(name, arity, partial(_at_world_time, name), deterministic=True)
    for keyword, name in _KEYWORDS.items():
        connection.create_function(keyword, 0, partial(_at_world_time, name))
    connection.create_function("random", 0, lambda: random.getrandbits(64) - 2**63)
    connection.create_function("randomblob", 1, lambda size: random.randbytes(max(1, int(size or 0))))


def _at_world_time(name: str, *given: Any) -> Any:
    arguments, now = list(given), _UNIX_EPOCH_JULIAN_DAY + time.time() / 86400
    for at in _TIME_VALUES[name]:
        value = str(arguments[at]).lower() if at < len(arguments) else "now"
        if value in ("now", "subsec", "subsecond") and at <= len(arguments):
            # In place of a time value, `subsec` means both now and the modifier, which `timediff` does not take.
            arguments[at : at + 1] = [now] if value == "now" or name == "timediff" else [now, value]
    with closing(sqlite3.connect(":memory:")) as untouched:
        return untouched.execute(f"SELECT {name}({','.join('?' * len(arguments))})", arguments).fetchone()[0]
