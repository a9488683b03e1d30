"""Each program runs on a stand-in in a calm world and on a plain connection, and must see the same."""

import sqlite3
import time
from contextlib import closing, suppress

import pytest

import elsewhen as ew

SCHEMA = "CREATE TABLE t (n UNIQUE); INSERT INTO t VALUES (0)"
INSERT = "INSERT INTO t VALUES (?)"


def outcome(program, db):
    try:
        return program(db)
    except sqlite3.Error as error:
        return type(error), str(error)


@pytest.fixture
def compare(tmp_path):
    def compare(program, **options):
        with closing(sqlite3.connect(tmp_path / "db", **options)) as db:
            real = outcome(program, db.executescript(SCHEMA).connection)
        seen = []

        def subject(world):
            path = ew.fresh_database(world, SCHEMA)
            world.spawn("a", lambda: seen.append(outcome(program, sqlite3.connect(path, **options))))
            world.run()

        assert (ew.replay(subject).outcome, seen) == ("PASS", [real])

    return compare


@pytest.mark.parametrize(
    "seconds",
    [
        "unixepoch()",
        "unixepoch('subsec')",
        "unixepoch('SubSecond', '+0 days')",
        "strftime('%s', 'subsec')",
        "strftime('%s', datetime('subsec'))",
        "unixepoch('1970-01-01', timediff('now', '1970-01-01'))",
        "unixepoch('now', timediff(datetime('now'), 'NOW'))",
        "timediff('now')",
        "strftime()",
    ],
)
def test_every_way_to_say_now_reads_the_clock_that_python_reads(compare, seconds):
    def program(db):
        before = time.time()
        (now,) = db.execute(f"SELECT {seconds}").fetchone()
        return type(now), now is not None and abs(float(now) - before) < 7 * 86400

    compare(program)


def failing():
    yield from ([1], [2])
    raise LookupError


def reusing():
    row = [0]
    for row[0] in (1, 2):
        yield row


def colliding():
    yield from ([1], [0], [2])
    raise LookupError


@pytest.mark.parametrize("level", ["", None])
@pytest.mark.parametrize("rows", [failing, reusing, colliding])
def test_executemany_runs_each_row_as_it_was_yielded(compare, rows, level):
    def program(db):
        raised = None
        try:
            db.executemany(INSERT, rows())
        except (LookupError, sqlite3.IntegrityError) as error:
            raised = type(error)
        return raised, db.in_transaction, db.execute("SELECT n FROM t").fetchall()

    compare(program, isolation_level=level)


@pytest.mark.parametrize("fetch", ["fetchone", "fetchmany", "fetchall", "__next__"])
def test_nothing_is_fetched_from_a_closed_connection(compare, fetch):
    def program(db):
        cursor = db.execute("SELECT n FROM t")
        db.close()
        return getattr(cursor, fetch)()

    compare(program)


@pytest.mark.parametrize("pragma", ["synchronous", "busy_timeout"])
@pytest.mark.parametrize(
    "read", ["PRAGMA {}", "pragma main.{}", "SELECT * FROM pragma_{}", 'SELECT * FROM "Pragma_{}"']
)
def test_a_setting_that_the_world_overrides_reads_as_the_application_left_it(compare, pragma, read):
    def program(db):
        seen = db.execute(read.format(pragma)).fetchall()
        db.execute(f"PRAGMA {pragma} = 1")
        with db, suppress(sqlite3.OperationalError):
            db.execute(INSERT, [1]).execute(f"PRAGMA {pragma} = 1")
        return seen + db.execute(read.format(pragma)).fetchall()

    compare(program)


def test_callbacks_neither_see_nor_stop_the_worlds_own_pragmas(compare):
    def program(db):
        seen = []
        db.set_trace_callback(seen.append)
        db.execute("PRAGMA busy_timeout = 7")
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_PRAGMA))
        seen.append(outcome(lambda db: db.execute("PRAGMA busy_timeout").fetchall(), db))
        seen.append(db.execute("SELECT n FROM t").fetchall())
        db.set_progress_handler(lambda: 1, 1)
        return seen

    compare(program)


def test_a_dump_is_no_escape(compare):
    compare(lambda db: list(db.iterdump()))
