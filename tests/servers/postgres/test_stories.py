"""What a story and a debugger show of PostgreSQL."""

import sys

import psycopg
import pytest

import elsewhen as ew
from tests.servers.postgres.drivers import ROWS, Asyncpg, Psycopg2, at
from tests.story.telling import SECOND, story_of


def test_a_lost_update_shows_the_read_that_differs(driver):
    async def add(db, after):
        await db.sleep(after)
        for _ in range(3):  # by the last, a driver has prepared it
            n = await db.one("select n, id from t where id = 1")
        await db.run(f"update t set n = {n + 1} where id = 1")

    def subject(world):
        url = ew.postgres(world, ROWS)
        driver.spawn(world, "a", add, url, 0)
        driver.spawn(world, "b", add, url, 1)
        world.run()
        raise AssertionError

    lines = story_of(subject, at("pause", "UPDATE t (autocommit)", by_ns=2 * SECOND))
    assert "0s a calls db: SELECT t -> n=10, id=1" in [line.replace("/add", "") for line in lines]
    assert sum(line.endswith("calls db: SELECT t -> n=10, id=1 (with no fault, n=11)") for line in lines) == 3


@pytest.mark.parametrize("driver", [Psycopg2, Asyncpg], ids=["text", "binary"])
def test_values_are_shown_as_the_driver_reads_them(driver):
    async def look(db):
        await db.run("select -7::int8 as a, 1.5::float8 as b, true as c, 'é' as d, null as e, 'hunter2' as password")
        with pytest.raises(Exception, match="division by zero"):
            await db.run("select 1 / (20 - n) from t")
        await db.run("select n from t order by id")
        await db.run("select id from t where n = 0")

    def subject(world):
        driver.spawn(world, "a", look, ew.postgres(world, ROWS))
        world.run()
        raise AssertionError

    assert [line.partition(" -> ")[2] for line in story_of(subject) if " -> " in line] == [
        'a=-7, b=1.5, c=true, d="é", e=null, password="redacted"',
        "2 rows, first n=10",
        "nothing",
    ]


def test_no_answer_is_given_to_another_statement_of_its_request():
    async def look(db):
        await db.run("select n from t; update t set n = 0")

    def subject(world):
        Psycopg2.spawn(world, "a", look, ew.postgres(world, ROWS))
        world.run()
        raise AssertionError

    assert "0s a calls db: UPDATE t (autocommit)" in story_of(subject)


def test_a_query_at_the_debuggers_prompt_is_refused_and_changes_nothing(monkeypatch):
    refused = []

    def hook():
        names = sys._getframe(1).f_locals
        for connection in (names["busy"], names["idle"]):
            with pytest.raises(RuntimeError, match="stands still at the debugger's prompt"):
                connection.execute("select 1")
            refused.append(connection)

    def work(url):
        busy, idle = psycopg.connect(url), psycopg.connect(url)
        busy.execute("select n from t")
        idle.execute("select id from t")

    def subject(world):
        world.spawn("a", work, ew.postgres(world, ROWS))
        world.run()

    monkeypatch.setattr(sys, "breakpointhook", hook)
    draws = [at("pause", "SELECT t", by_ns=1)]
    assert ew.replay(subject, draws, debug=True).digest == ew.replay(subject, draws).digest
    assert len(refused) == 2
