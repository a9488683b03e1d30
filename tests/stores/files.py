"""Looking at and editing database files from outside."""

from contextlib import closing

import apsw


def sql(path, statements):
    with closing(apsw.Connection(str(path))) as connection:
        return connection.execute(statements).fetchall()


def contents(folder):
    """Every file's bytes, but for SQLite's shared-memory index, which holds no data."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.endswith("-shm")}
