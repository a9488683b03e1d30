"""Services, clients and databases together."""

import asyncio
import os
import subprocess
import sys
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session

import elsewhen as ew
from elsewhen.samples.service import service_subject


def ledger(table):
    def build(world):
        path = ew.fresh_database(world, f"CREATE TABLE charges ({table})")
        app, engine = FastAPI(), ew.sql(world, create_engine(f"sqlite:///{path}"))

        def open_session():
            with Session(engine) as session:
                yield session

        @app.middleware("http")
        async def pass_on(request, call_next):
            return await call_next(request)

        @app.put("/charges/{order}")
        def charge(order: int, session: Annotated[Session, Depends(open_session)]):
            session.execute(text("INSERT OR IGNORE INTO charges VALUES (:order)"), {"order": order})
            session.commit()

        @app.get("/charges")
        def charges(session: Annotated[Session, Depends(open_session)]):
            return sorted(session.scalars(text("SELECT * FROM charges")))

        return app

    service = ew.Service(build)

    async def subject(world):
        bank = service.start(world, "bank")

        async def pay(order):
            async with bank.async_client() as client:
                while (await client.put(f"/charges/{order}")).is_error:
                    await asyncio.sleep(1)

        for order in (1, 2):
            world.spawn(f"payer-{order}", pay, order)
        await world.run(30)
        await world.settle(30)
        assert (await bank.async_client().get("/charges")).json() == [1, 2]

    return subject


def test_async_clients_of_a_threaded_service_on_sqlalchemy():
    assert len(ew.explore(ledger("id INTEGER"), max_failures=1).failures[0].draws) == 1
    report = ew.explore(ledger("id INTEGER PRIMARY KEY"), budget=40)
    assert report.ok, report


def test_a_service_that_calls_another_has_a_twin_of_both():
    def build_counter():
        app, hits = FastAPI(), []
        app.post("/hits")(lambda: hits.append(1))
        app.get("/hits")(lambda: len(hits))
        return app

    def build_front(world):
        app, counter = FastAPI(), ew.Service(build_counter).start(world, "counter").client()
        app.post("/visits")(lambda: counter.post("/hits").json())
        app.get("/visits")(lambda: counter.get("/hits").json())
        return app

    front = ew.Service(build_front, routes={"Visited": "POST /visits"}, decision="GET /visits")

    def subject(world):
        deployed = front.start(world, "front", streams=["visits"])
        world.store.append("visits", ew.Event("Visited"))
        world.run(30)
        world.spawn("auditor", deployed.decide)
        world.run()

    assert ew.replay(subject).ok
    assert ew.replay(subject, [ew.FaultDraw("reject", target="counter")]).ok
    assert ew.replay(subject, [ew.FaultDraw("crash", target="counter")]).ok
    counted_twice = ew.replay(subject, [ew.FaultDraw("lost_ack", target="counter")])
    assert (counted_twice.outcome, counted_twice.store.read("$decisions")[0].payload["option"]) == ("FAIL", 2)


@pytest.mark.parametrize("store", ["memory", "sqlite"])
def test_a_served_world_has_the_same_digest_in_a_new_process(store):
    code = (
        "import elsewhen as ew; from elsewhen.samples.service import service_subject;"
        f"print(ew.replay(service_subject(), [ew.FaultDraw('drop', event='only-steam')], store={store!r}).digest)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment).stdout
    assert printed.strip() == ew.replay(service_subject(), [ew.FaultDraw("drop", event="only-steam")]).digest
