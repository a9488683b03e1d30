import asyncio
import os
import sqlite3
import subprocess
import sys

import pytest
from sqlalchemy import create_engine, event, exc, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import elsewhen as ew
from elsewhen.adapters.sql.statements import parse, split
from elsewhen.world.run import trace_of

SCHEMA = "CREATE TABLE t (n INTEGER)"
INSERT = "INSERT INTO t VALUES (1)"
MINUTE = {"by_ns": 60 * 10**9}


def at(kind, event, **fields):
    return ew.FaultDraw(kind, op="call", target="db", event=event, **fields)


def play(*programs, draws=(), schema=SCHEMA, **options):
    """Run each program once, in a process with a connection of its own. Return the run and what was committed."""
    rows = []

    def subject(world):
        path = ew.fresh_database(world, schema)
        for name, program in zip("abc", programs, strict=False):
            world.spawn(
                name, lambda p=program: p(world, ew.sql(world, sqlite3.connect(path, **options))), restart=False
            )
        world.run()
        rows.extend(n for (n,) in ew.sql(world, path).execute("SELECT n FROM t"))

    return ew.replay(subject, draws), rows


def points(run):
    return [(point.event, "lost_ack" in point.kinds) for point in trace_of(run).points if point.op == "call"]


def write(world, db):
    with db:
        db.execute(INSERT)


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("select a from Orders o join b", "SELECT orders"),
        ("SELECT 1", "SELECT"),
        ("SELECT 'from x' FROM (SELECT 1 FROM main.[a b])", "SELECT a b"),
        ('/* update y */ -- z\n insert or replace into "order" values (1)', "INSERT order"),
        ("WITH old AS (SELECT id FROM a) DELETE FROM b WHERE id IN old", "DELETE b"),
        ("UPDATE OR IGNORE t SET n = 1", "UPDATE t"),
        ("CREATE UNIQUE INDEX IF NOT EXISTS i ON t (n)", "CREATE i"),
        ("BEGIN IMMEDIATE;", "BEGIN immediate"),
        ("end", "COMMIT"),
        ("", ""),
    ],
)
def test_a_statement_is_named_by_its_verb_and_table(sql, name):
    assert parse(sql).name == name


def test_a_script_splits_only_between_statements():
    statements = ["SELECT ';';", " -- ;\nCREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END;", " SELECT 2"]
    assert list(split("".join(statements))) == statements


def test_only_what_commits_can_lose_its_answer():
    def program(world, db):
        db.execute("SELECT n FROM t")
        db.commit()
        write(world, db)
        db.execute(INSERT)
        db.rollback()
        db.isolation_level = None
        for sql in (INSERT, "BEGIN IMMEDIATE", INSERT, "COMMIT", "SAVEPOINT s", INSERT, "RELEASE s"):
            db.execute(sql)

    run, rows = play(program)
    insert, commit = ("INSERT t", False), ("COMMIT t", True)
    assert points(run) == [
        *[("SELECT t", False), insert, commit, insert],
        *[("INSERT t (autocommit)", True), ("BEGIN immediate", False), insert, commit, insert, commit],
    ]
    assert rows == [1] * 4
    assert [record.payload["statement"] for record in run.store.read("$statements")][:3] == [
        "SELECT t",
        "INSERT t",
        "COMMIT t",
    ]


@pytest.mark.parametrize(("kind", "kept"), [("crash", []), ("reject", []), ("crash_after", [1]), ("lost_ack", [1])])
def test_a_fault_at_a_commit(kind, kept):
    run, rows = play(write, draws=[at(kind, "COMMIT t")])
    assert run.ok
    assert rows == kept


@pytest.mark.parametrize(
    ("kind", "event", "still_open"),
    [("reject", "COMMIT t", False), ("lost_ack", "COMMIT t", False), ("reject", "UPDATE t", True)],
)
def test_an_injected_error_is_the_drivers_own(kind, event, still_open):
    seen = []

    def program(world, db):
        try:
            db.execute(INSERT).execute("UPDATE t SET n = 2").connection.commit()
        except sqlite3.OperationalError as error:
            seen.append((str(error), error.sqlite_errorname, db.in_transaction))

    assert play(program, draws=[at(kind, event)])[0].ok
    assert seen == [("disk I/O error", "SQLITE_IOERR", still_open)]


@pytest.mark.parametrize(("level", "kept"), [("", []), (None, [1, 2])])
def test_a_crash_falls_between_the_rows_of_executemany_only_in_autocommit(level, kept):
    def program(world, db):
        db.executemany("INSERT INTO t VALUES (?)", ([n] for n in (1, 2, 3))).connection.commit()

    draw = at("crash", "INSERT t (autocommit)", nth=2) if level is None else at("crash", "COMMIT t")
    run, rows = play(program, draws=[draw], isolation_level=level)
    assert (run.ok, rows) == (True, kept)


def test_a_crash_falls_between_the_statements_of_a_script():
    def program(world, db):
        db.executescript(f"{INSERT}; BEGIN; INSERT INTO t VALUES (2); UPDATE t SET n = 3; COMMIT")

    assert play(program)[1] == [3, 3]
    assert play(program, draws=[at("crash", "UPDATE t")])[1] == [1]


@pytest.mark.parametrize("mode", ["journal_mode = DELETE", "journal_mode = WAL", "locking_mode = EXCLUSIVE"])
def test_a_dead_process_rolls_back_and_its_locks_go(mode):
    def dies(world, db):
        db.execute(f"PRAGMA {mode}")
        world.unfinished = db.execute("SELECT n FROM t")
        db.execute("INSERT INTO t VALUES (9)")
        db.commit()

    run, rows = play(dies, write, draws=[at("crash", "COMMIT t", process="a")], schema=f"{SCHEMA}; {INSERT}; {INSERT}")
    assert (run.ok, rows) == (True, [1, 1, 1])


def hold(seconds):
    def program(world, db):
        with db:
            db.execute(INSERT)
            world.sleep(seconds)

    return program


def test_waiting_for_a_lock_takes_virtual_time():
    run, rows = play(hold(3), write)
    assert (run.ok, rows, trace_of(run).end_ns) == (True, [1, 1], 3 * 10**9)


@pytest.mark.parametrize(("pragma", "seconds"), [("foreign_keys = ON", 5), ("busy_timeout = 20000", 20)])
def test_a_program_that_holds_a_lock_too_long_fails_at_the_timeout(pragma, seconds):
    run, _ = play(hold(60), lambda world, db: db.execute(f"PRAGMA {pragma}").execute(INSERT))
    assert "database is locked" in run.verdicts[0].explanation
    assert trace_of(run).end_ns == seconds * 10**9


def test_a_pause_in_the_holder_does_not_use_up_the_timeout():
    run, rows = play(hold(4), write, draws=[at("pause", "COMMIT t", process="a", params=MINUTE)])
    assert (run.ok, rows) == (True, [1, 1])


def test_a_reader_that_tries_to_become_a_writer_fails_at_once_as_in_sqlite():
    def upgrade(world, db):
        db.executescript(f"BEGIN; SELECT n FROM t; {INSERT}; COMMIT")

    run, _ = play(hold(1), upgrade)
    assert "database is locked" in run.verdicts[0].explanation
    assert trace_of(run).end_ns == 0


def test_processes_that_share_a_connection_do_not_share_a_transaction():
    def subject(world):
        db = ew.sql(world, ":memory:").executescript(SCHEMA).connection
        world.spawn("a", hold(1), world, db, restart=False)
        world.spawn("b", db.commit)
        world.spawn("c", lambda: db.execute("INSERT INTO t VALUES (2)").connection.commit())
        world.run()
        assert db.execute("SELECT n FROM t").fetchall() == [(2,)]

    assert ew.replay(subject, [at("crash", "COMMIT t", process="a")]).ok


def test_the_body_waits_for_a_lock_by_running_the_world():
    def subject(world):
        path = ew.fresh_database(world, SCHEMA)
        world.spawn("a", lambda: hold(3)(world, ew.sql(world, path)))
        world.run(1)
        write(world, ew.sql(world, path))
        assert world.time() == 3

    assert ew.replay(subject).ok


def exercise(db):
    db.row_factory = sqlite3.Row
    db.executescript("CREATE TABLE u (n INTEGER PRIMARY KEY, day TEXT); CREATE INDEX i ON u (date(day))")
    seen = [isinstance(db, sqlite3.Connection), db.executemany("INSERT INTO u (n) VALUES (?)", [[1], [2]]).rowcount]
    cursor = db.execute("INSERT INTO u (day) VALUES (:day)", {"day": "2024-02-28"})
    seen += [cursor.lastrowid, cursor.rowcount, cursor.fetchall(), db.in_transaction, db.total_changes]
    with pytest.raises(sqlite3.IntegrityError), db:
        db.execute("INSERT INTO u (n) VALUES (1)")
    db.isolation_level = None
    seen.append(db.executemany("INSERT INTO u VALUES (?, '2024-02-28')", [[n] for n in range(5)]).rowcount)
    cursor = db.execute("SELECT n, date(day, '+1 day') AS later FROM u")
    seen += [cursor.description, dict(cursor.fetchone()), len(cursor.fetchmany(2)), [row["n"] for row in cursor]]
    cursor.close()
    with pytest.raises(sqlite3.ProgrammingError):
        cursor.fetchone()
    with pytest.raises(sqlite3.OperationalError, match="syntax error"):
        db.execute("not sql")
    db.close()
    return seen


def test_with_no_faults_a_connection_answers_as_a_real_one_does():
    seen = []

    def subject(world):
        world.spawn("a", lambda: seen.extend(exercise(ew.sql(world, ":memory:"))))
        world.run()

    assert ew.replay(subject).ok
    assert seen == exercise(sqlite3.connect(":memory:"))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="sqlite3 has had `autocommit` since Python 3.12")
@pytest.mark.parametrize(("autocommit", "event"), [(True, "INSERT t (autocommit)"), (False, "COMMIT t")])
def test_the_autocommit_attribute(autocommit, event):
    run, rows = play(write, write, draws=[at("crash", event, process="a")], autocommit=autocommit)
    assert (run.ok, rows) == (True, [1])


def test_sqls_clock_and_randomness_are_the_worlds():
    seen = []

    def subject(world):
        db = ew.sql(world, ":memory:")
        db.execute("CREATE TABLE stamps (at TEXT DEFAULT CURRENT_TIMESTAMP, luck INTEGER)")
        world.sleep(3661.25)
        db.execute("INSERT INTO stamps (luck) VALUES (random())")
        query = "SELECT at, datetime('now', '+1 day'), strftime('%f'), luck, randomblob(8) FROM stamps"
        seen.append(db.execute(query).fetchone())

    assert all(ew.replay(subject, seed=seed).ok for seed in (0, 0, 1))
    assert seen[0][:3] == ("1970-01-01 01:01:01", "1970-01-02 01:01:01", "01.250")
    assert seen[0] == seen[1] != seen[2]


def test_a_fresh_database_lasts_exactly_one_world():
    paths = []

    def subject(world):
        paths.extend(ew.fresh_database(world, SCHEMA, name=name) for name in ("db", "db", "other"))

    assert ew.replay(subject).ok
    assert paths[0] == paths[1] != paths[2]
    assert not any(map(os.path.exists, paths))


@pytest.mark.parametrize("url", ["sqlite:///{}", "sqlite://"])
def test_an_engine_outlives_more_deaths_than_its_pool_has_places(url):
    def subject(world):
        pool = {"pool_size": 1, "max_overflow": 0, "pool_timeout": 0.01} if "{}" in url else {}
        engine = create_engine(url.format(ew.fresh_database(world)), **pool)
        with engine.begin() as connection:  # leaves a connection in the pool before the engine is handed over
            connection.execute(text(SCHEMA))
        ew.sql(world, engine)

        def worker():
            with engine.begin() as connection:
                connection.execute(text(INSERT))

        world.spawn("a", worker)
        world.run()
        with engine.connect() as connection:
            assert connection.scalar(text("SELECT count(*) FROM t")) == 1

    assert ew.replay(subject, [at("crash", "COMMIT t", nth=nth) for nth in range(3)]).ok


def test_a_lost_update_between_two_orm_sessions_is_found():
    class Base(DeclarativeBase):
        pass

    class Account(Base):
        __tablename__ = "accounts"
        id: Mapped[int] = mapped_column(primary_key=True)
        balance: Mapped[int]

    def subject(world):
        schema = "CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance); INSERT INTO accounts VALUES (1, 0)"
        engine = ew.sql(world, create_engine(f"sqlite:///{ew.fresh_database(world, schema)}"))

        def deposit():
            with Session(engine) as session, session.begin():
                session.get(Account, 1).balance += 1

        world.spawn("a", deposit)
        world.spawn("b", deposit)
        world.run()
        with Session(engine) as session:
            assert session.get(Account, 1).balance == 2

    (failure,) = ew.explore(subject, faults=["pause"], max_failures=1).failures
    assert [draw.event for draw in failure.draws] in (["UPDATE accounts"], ["COMMIT accounts"])


def test_an_engine_raises_sqlalchemys_error_and_is_left_as_it_was(tmp_path):
    engine, seen = create_engine(f"sqlite:///{tmp_path}/db"), []
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA journal_mode = WAL"))

    def worker():
        with pytest.raises(exc.OperationalError) as caught, engine.begin() as connection:
            connection.execute(text(SCHEMA))
        seen.append(caught.value)
        raise caught.value

    def subject(world):
        ew.sql(world, engine)
        world.spawn("a", worker, restart=False)
        world.run()

    assert ew.replay(subject, [at("reject", "CREATE t (autocommit)")]).ok
    assert "disk I/O error" in str(seen[0])
    with engine.connect() as connection:
        assert type(connection.connection.dbapi_connection) is sqlite3.Connection
    engine.dispose()


@pytest.mark.parametrize(("database", "cause"), [("sqlite:///a.db", "is a URL"), (7, "expected a path")])
def test_what_is_no_database_is_refused(database, cause):
    error = ew.replay(lambda world: ew.sql(world, database)).error
    assert isinstance(error, ew.InputError)
    assert cause in str(error)


@pytest.mark.parametrize(
    "connect",
    [
        lambda path: sqlite3.connect(path),
        lambda path: sqlite3.connect(database=f"file:{path}?mode=rw", uri=True),
        lambda path: create_engine(f"sqlite:///{path}").raw_connection().driver_connection,
    ],
)
def test_a_connection_that_the_application_opens_itself_is_under_the_world(connect):
    real = sqlite3.connect

    def subject(world):
        path = ew.fresh_database(world, SCHEMA, name="shop")
        world.spawn("a", lambda: write(world, connect(path)))
        world.run()

    run = ew.replay(subject, [ew.FaultDraw("crash", target="shop", event="COMMIT t")])
    assert run.ok
    assert sqlite3.connect is sqlite3.dbapi2.connect is real


def test_other_files_and_what_an_effect_opens_are_left_alone(tmp_path):
    def subject(world):
        path = ew.fresh_database(world, SCHEMA)
        for db in (sqlite3.connect(tmp_path / "other"), world.effect("open", sqlite3.connect)(path)):
            assert type(db) is sqlite3.Connection
            db.close()

    assert ew.replay(subject).ok


class Journal(sqlite3.Connection):
    def add(self):
        self.execute(INSERT)


@pytest.mark.parametrize("go_round", [lambda real, db: real.execute(INSERT), lambda real, db: db.add()])
@pytest.mark.parametrize("then", ["close", "commit", "rollback"])
def test_a_write_that_goes_round_the_stand_in_is_no_pass(go_round, then):
    def subject(world):
        real = sqlite3.connect(":memory:", factory=Journal)
        db = ew.sql(world, real).execute(SCHEMA).connection
        go_round(real, db)
        getattr(db, then)()

    run = ew.replay(subject)
    assert run.outcome == "UNKNOWN"
    assert "went round the connection" in run.verdicts[-1].explanation


def test_a_connection_whose_own_execute_would_be_skipped_is_refused():
    class Logging(sqlite3.Connection):
        def execute(self, *args):
            return super().execute(*args)

    error = ew.replay(lambda world: ew.sql(world, sqlite3.connect(":memory:", factory=Logging))).error
    assert "Logging overrides execute" in error.cause


def test_a_template_can_be_backed_up_into_a_fresh_database():
    def subject(world):
        db = ew.sql(world, ew.fresh_database(world))
        ew.sql(world, ":memory:").executescript(f"{SCHEMA}; {INSERT}").connection.backup(db)
        assert db.execute("SELECT n FROM t").fetchall() == [(1,)]

    assert ew.replay(subject).ok


def test_the_commit_of_a_batch_that_failed_part_way_is_a_point():
    def program(world, db):
        with pytest.raises(sqlite3.IntegrityError):
            db.executemany("INSERT INTO t VALUES (?)", [[1], [1]])
        db.commit()

    run, rows = play(program, draws=[at("crash", "COMMIT t")], schema="CREATE TABLE t (n UNIQUE)")
    assert (run.ok, rows) == (True, [])


def test_no_task_gets_in_between_the_statements_of_another():
    order = []

    async def program(world, db):
        async def second():
            await asyncio.sleep(1)
            order.append(db.in_transaction)

        waiting = asyncio.create_task(second())
        await asyncio.sleep(0)
        write(world, db)
        await waiting

    run, _ = play(program, draws=[at("pause", "COMMIT t", params=MINUTE)])
    assert (run.ok, order) == (True, [False])


def test_a_task_that_blocks_the_loop_of_the_locks_holder_times_out_even_under_a_pause():
    def subject(world):
        path = ew.fresh_database(world, SCHEMA)

        async def holder():
            with ew.sql(world, path) as db:
                db.execute(INSERT)
                await asyncio.sleep(0)

        async def both():
            holding = asyncio.create_task(holder())
            await asyncio.sleep(1)
            write(world, ew.sql(world, path))
            await holding

        world.spawn("a", both)
        world.run()

    run = ew.replay(subject, [ew.FaultDraw("pause", op="resume", target="holder#0", nth=1, params=MINUTE)])
    assert "database is locked" in run.verdicts[0].explanation


def test_a_pause_of_a_year_in_the_holder_takes_few_steps():
    run, rows = play(hold(4), write, draws=[at("pause", "COMMIT t", process="a", params={"by_ns": 3 * 10**16})])
    assert (run.ok, rows) == (True, [1, 1])


@pytest.mark.parametrize(("seconds", "by_ns", "ok"), [(0, 60 * 10**9, True), (60, 1, False)])
def test_a_pool_that_runs_dry_is_a_failure_unless_a_pause_holds_it_up(seconds, by_ns, ok):
    def subject(world):
        url = f"sqlite:///{ew.fresh_database(world, SCHEMA)}"
        engine = ew.sql(world, create_engine(url, pool_size=1, max_overflow=0))

        def worker(after):
            world.sleep(after)
            with engine.begin() as connection:
                connection.execute(text(INSERT))
                world.sleep(seconds)

        world.spawn("a", worker, 0)
        world.spawn("b", worker, 1)
        world.run()

    assert (
        ew.replay(subject, [at("pause", "COMMIT t" if ok else "INSERT t", process="a", params={"by_ns": by_ns})]).ok
        is ok
    )


def test_the_schemas_clock_and_randomness_are_the_worlds():
    def program(world, db):
        pass

    schema = f"{SCHEMA}; INSERT INTO t VALUES (random()), (strftime('%Y'))"
    first, second = (play(program, schema=schema)[1] for _ in range(2))
    assert first == second
    assert first[1] == 1970


def test_a_schema_that_does_not_run_is_refused():
    assert "syntax error" in ew.replay(lambda world: ew.fresh_database(world, "CREATE TABEL t")).error.cause


def test_the_bodys_tidying_of_a_lasting_database_is_not_in_the_digest(tmp_path):
    def subject(world):
        db = ew.sql(world, tmp_path / "db")
        if db.execute("SELECT * FROM sqlite_master").fetchall():
            db.execute("DROP TABLE t")
        db.execute(SCHEMA)
        world.spawn("a", write, world, db)
        world.run()

    assert ew.replay(subject).digest == ew.replay(subject).digest


def test_no_driver_loads_until_it_is_used():
    code = "import sys, elsewhen as ew; ew.sql; print({'sqlite3', 'sqlalchemy', 'httpx', 'asyncio'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
