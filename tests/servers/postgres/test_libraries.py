"""SQLAlchemy, FastAPI and the pools, unmodified."""

import asyncio

import asyncpg
import psycopg_pool
import pytest
import sqlalchemy
from fastapi import FastAPI, Header
from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine

import elsewhen as ew
from tests.servers.postgres.drivers import ROWS, at, passes, rows

CLAIM = "insert into t values (3, 0) on conflict do nothing"


def engine_of(dialect):
    def main(url):
        engine = sqlalchemy.create_engine(url.replace("postgresql", f"postgresql+{dialect}", 1), pool_size=1)
        for _ in range(2):
            with engine.begin() as db:
                db.execute(text(CLAIM))

    return main


def async_engine_of(dialect):
    async def main(url):
        engine = create_async_engine(url.replace("postgresql", f"postgresql+{dialect}", 1), pool_pre_ping=True)
        for _ in range(2):
            async with engine.begin() as db:
                await db.execute(text(CLAIM))
        await engine.dispose()

    return main


def psycopgs_pool(url):
    with psycopg_pool.ConnectionPool(url, min_size=2) as pool:
        for _ in range(3):
            with pool.connection() as db:
                db.execute(CLAIM)


async def psycopgs_async_pool(url):
    async def claim():
        async with pool.connection() as db:
            await db.execute(CLAIM)

    async with psycopg_pool.AsyncConnectionPool(url, min_size=2, open=False) as pool:
        await asyncio.gather(claim(), claim(), claim())


async def asyncpgs_pool(url):
    async with asyncpg.create_pool(url, min_size=1, max_size=2) as pool:
        await asyncio.gather(*(pool.execute(CLAIM) for _ in range(3)))


CLIENTS = {
    **{f"sqlalchemy-{name}": engine_of(name) for name in ("psycopg", "psycopg2")},
    **{f"sqlalchemy-async-{name}": async_engine_of(name) for name in ("psycopg", "asyncpg")},
    **{each.__name__: each for each in (psycopgs_pool, psycopgs_async_pool, asyncpgs_pool)},
}


def claiming(client, network=True):
    def subject(world):
        world.set_date("2030-01-01")
        if network:
            ew.network(world)
        url = ew.postgres(world, ROWS)
        world.spawn("a", CLIENTS[client], url)
        world.run(60)
        world.settle(600)
        assert rows(url, "select count(*) from t") == [(3,)]

    return subject


@pytest.mark.parametrize("client", CLIENTS)
def test_a_correct_client_passes_under_faults(client):
    report = ew.explore(claiming(client), budget=12, strategy="random")
    assert report.outcome is ew.Outcome.PASS, ew.explain(report)


@pytest.mark.parametrize("dialect", ["psycopg", "psycopg2"])
def test_an_engine_may_outlive_processes_and_worlds(dialect):
    engines = {}

    def subject(world):
        url = ew.postgres(world, ROWS)
        engine = engines.setdefault(url, sqlalchemy.create_engine(url.replace("://", f"+{dialect}://")))

        def add():
            with engine.begin() as db:
                db.execute(text("update t set n = n + 1"))

        for name in "ab":
            world.spawn(name, add)
            world.run()
        assert rows(url, "select sum(n) from t") == [(34,)]

    for draws in ([], [at("crash", "COMMIT t")], [at("reject", "UPDATE t")], []):
        passes(subject, *draws)


@pytest.mark.parametrize(("lock", "outcome"), [("select 1", "FAIL"), ("select pg_advisory_xact_lock(1)", "PASS")])
def test_a_service_that_checks_a_key_and_then_charges(lock, outcome):
    charges = []

    def create_app(world):
        app, url = FastAPI(), ew.postgres(world, "create table seen (key text primary key)")
        engine = create_async_engine(url.replace("://", "+asyncpg://"))

        @app.post("/pay")
        async def pay(idempotency_key: str = Header()):
            async with engine.begin() as db:
                await db.execute(text(lock))
                if not await db.scalar(text("select count(*) from seen where key = :key"), {"key": idempotency_key}):
                    charges.append(idempotency_key)
                    await db.execute(
                        text("insert into seen values (:key) on conflict do nothing"), {"key": idempotency_key}
                    )

        return app

    def subject(world):
        charges.clear()
        api = ew.Service(create_app).start(world, "api")

        async def customer():
            async with api.async_client() as client:
                (await client.post("/pay", headers={"Idempotency-Key": "k"})).raise_for_status()

        world.spawn("one", customer)
        world.spawn("two", customer)
        world.run(10)
        world.settle(30)
        assert charges == ["k"]

    report = ew.explore(subject, faults=["pause"], budget=15, max_failures=1)
    assert report.outcome.name == outcome, ew.explain(report)


@pytest.mark.parametrize("dialect", ["sqlite", "psycopg", "psycopg2", "pg8000", "asyncpg"])
def test_a_crash_at_any_point_frees_its_place_in_a_pool_that_the_test_made(dialect):
    def subject(world):
        if dialect == "sqlite":
            url = f"sqlite:///{ew.fresh_database(world, ROWS)}"
        else:
            url = ew.postgres(world, ROWS).replace("://", f"+{dialect}://")
        create = create_async_engine if dialect == "asyncpg" else sqlalchemy.create_engine
        engine = create(url, pool_size=1, max_overflow=0)

        def add():
            with engine.begin() as db:
                db.execute(text("update t set n = n + 1"))

        async def add_async():
            async with engine.begin() as db:
                await db.execute(text("update t set n = n + 1"))

        world.spawn("a", add_async if dialect == "asyncpg" else add)
        world.run()

    report = ew.explore(subject, faults=["crash"], max_faults=1, budget=40)
    assert report.ok and report.exhausted, ew.explain(report)
