import asyncio
import sqlite3
import time
from contextlib import asynccontextmanager
from functools import partial

import flask
import httpx
import pytest
from fastapi import BackgroundTasks, FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

import elsewhen as ew
from elsewhen.scenario.samples import sample_path
from elsewhen.world.run import trace_of

SECOND = 10**9


class Amount(BaseModel):
    amount: int


def asgi_tally(hook=lambda: None):
    app, amounts = FastAPI(), []

    @app.post("/add")
    def add(body: Amount):
        if status := hook():
            return Response(status_code=status)
        return amounts.append(body.amount)

    app.get("/total")(lambda: sum(amounts))
    return app


def wsgi_tally(hook=lambda: None):
    app, amounts = flask.Flask("tally"), []

    @app.post("/add")
    def add():
        if status := hook() or (not isinstance(flask.request.json["amount"], int) and 422):
            return "", status
        amounts.append(flask.request.json["amount"])
        return "null"

    app.add_url_rule("/total", "total", lambda: str(sum(amounts)))
    return app


@pytest.fixture(params=[asgi_tally, wsgi_tally])
def tally(request):
    return request.param


def hooked(tally):
    return lambda world: tally(world.effect("hook", lambda: None))


def fed(factory, amounts=(1, 2, 4), **options):
    service = ew.Service(factory, **{"routes": {"Added": "POST /add"}, "decision": "GET /total", **options})

    def subject(world):
        till = service.start(world, "till", streams=["sales"])
        for amount in amounts:
            world.store.append("sales", ew.Event("Added", {"amount": amount}, id=f"sale-{amount}"))
        world.run(40)
        till.decide("total")

    return subject


def payloads(run, stream):
    return [record.payload for record in run.store.read(stream)]


def decision(run):
    (made,) = payloads(run, "$decisions")
    return made["option"], made["truth_option"], made["witness"]


def view(run):
    return [record.id for record in run.store.read("$view/till")]


def statuses(run):
    return [exchange["error"] or exchange["status"] for exchange in payloads(run, "$exchanges")]


# Deliveries and decisions


def test_the_twin_gives_the_right_answer_and_the_witness(tally):
    assert decision(ew.replay(fed(tally))) == (7, 7, [])
    run = ew.replay(fed(tally), [ew.FaultDraw("duplicate", event="sale-2")])
    assert (run.outcome, decision(run)) == ("FAIL", (9, 7, ["sale-2"]))


def test_a_refused_delivery_is_left_out_of_the_view(tally):
    garbled = ew.FaultDraw("corrupt", event="sale-2", params={"field": "payload.amount", "value": "x"})
    run = ew.replay(fed(tally), [garbled])
    assert (view(run), statuses(run)) == (["sale-1", "sale-4"], [200, 422, 200, 200])
    assert decision(run) == (5, 7, ["sale-2"])


def test_truth_that_the_service_refuses_is_refused_by_its_twin_too(tally):
    assert decision(ew.replay(fed(tally, amounts=(1, "x")))) == (1, 1, [])


def test_an_injected_error_is_a_500_and_the_event_is_sent_again(tally):
    run = ew.replay(fed(hooked(tally)), [ew.FaultDraw("reject", target="hook")])
    assert (run.ok, statuses(run), view(run)) == (True, [500, 200, 200, 200, 200], ["sale-2", "sale-4", "sale-1"])


def test_a_sender_backs_off_and_then_gives_up(tally):
    run = ew.replay(fed(lambda: tally(lambda: 503), amounts=[1]))
    assert [record.time_ns // SECOND for record in run.store.read("$exchanges")] == [0, 1, 3, 7, 15, 31, 40]
    assert view(run) == []


def test_a_sender_outlasts_a_pause_in_the_service_behind(tally):
    def front(world):
        behind = ew.Service(asgi_tally).start(world, "behind")
        return tally(lambda: behind.client().get("/total").raise_for_status() and None)

    pause = ew.FaultDraw("pause", process="behind", op="resume", params={"by_ns": 200 * SECOND})

    def subject(world):
        ew.Service(front, routes={"Added": "POST /add"}).start(world, "till", streams=["sales"])
        world.store.append("sales", ew.Event("Added", {"amount": 1}, id="sale"))
        world.run()

    run = ew.replay(subject, [pause])
    assert (run.ok, view(run)) == (True, ["sale"])


def test_a_decision_is_asked_again_while_the_service_behind_is_paused():
    def front(world):
        behind, app = ew.Service(asgi_tally).start(world, "behind"), FastAPI()
        app.get("/total")(lambda: behind.client().get("/total").json())
        return app

    service = ew.Service(front, decision="GET /total")
    pause = ew.FaultDraw("pause", process="behind", op="resume", params={"by_ns": 60 * SECOND})
    run = ew.replay(lambda world: service.start(world, "till").decide(), [pause])
    assert (run.ok, decision(run)) == (True, (0, 0, []))


def test_a_handlers_own_error_fails_the_world(tally):
    run = ew.replay(fed(lambda: tally(lambda: 1 / 0)))
    assert (type(run.error), statuses(run)) == (ZeroDivisionError, [500])


def test_a_crashed_service_starts_afresh_and_is_sent_the_backlog(tally):
    run = ew.replay(fed(hooked(tally)), [ew.FaultDraw("crash", target="hook", nth=1)])
    assert (run.ok, statuses(run)) == (True, [200, "crashed", 200, 200, 200, 200])


def test_a_decision_waits_for_a_service_that_dies_while_it_is_asked():
    def build(world):
        app = asgi_tally()
        app.get("/fragile")(lambda: world.effect("read", int)())
        return app

    for kind in ("crash", "reject", "pause"):
        run = ew.replay(fed(build, decision="GET /fragile"), [ew.FaultDraw(kind, target="read")])
        assert (run.ok, decision(run)) == (True, (0, 0, []))


def test_a_decisions_rule_can_be_asked_once_the_world_has_ended():
    (made,) = trace_of(ew.replay(fed(asgi_tally))).decisions
    assert made.rule([ew.Record("sales", 9, 9, 0, "new", "Added", {"amount": 30})]) == 30


def test_truths_twin_runs_once_for_a_whole_search():
    built = []
    subject = fed(lambda: built.append(1) or asgi_tally())
    for _ in range(3):
        ew.replay(subject)
    assert len(built) == 3 + 1


def test_a_route_sees_an_events_own_time_in_the_twin_too():
    def route(record):
        return httpx.Request("POST", "/add", json={"amount": record.time_ns + 1})

    run = ew.replay(fed(asgi_tally, routes={"Added": route}), [ew.FaultDraw("delay", event="sale-1")])
    (made,) = trace_of(run).decisions
    assert made.rule([ew.Record("sales", 1, 1, SECOND, "sale-1", "Added")]) == 1


def test_a_twin_starts_when_its_original_did():
    def build(world):
        app, started = FastAPI(), world.time()
        app.get("/uptime")(lambda: world.time() - started)
        return app

    def subject(world):
        world.sleep(7)
        till = ew.Service(build, decision="GET /uptime").start(world, "till")
        world.sleep(3)
        till.decide()

    assert decision(ew.replay(subject)) == (3, 3, [])


def test_the_twin_is_sent_what_clients_sent():
    service = ew.Service(asgi_tally, decision="GET /total")

    def subject(world):
        till = service.start(world, "till")
        till.client().post("/add", json={"amount": 5})
        assert till.decide() == 5

    assert decision(ew.replay(subject)) == (5, 5, [])


def test_a_template_quotes_its_fields_and_headers_go_with_every_request():
    seen = []

    def app(environ, start_response):
        seen.append((environ["PATH_INFO"], environ["QUERY_STRING"], environ["HTTP_AUTHORIZATION"]))
        start_response("200 OK", [])
        return []

    def subject(world):
        routes = {"Added": "PUT /{shop}?id={id}"}
        ew.Service(lambda: app, routes=routes, headers={"Authorization": "t"}).start(world, "till", streams="sales")
        world.store.append("sales", ew.Event("Added", {"shop": "a?b"}, id="x&y"))
        world.run()

    assert ew.replay(subject).ok
    assert seen == [("/a?b", "id=x%26y", "t")]


def test_two_services_play_two_roles_of_a_scenario():
    def count(record):
        return httpx.Request("POST", "/add", json={"amount": 1})

    cast = {
        "pharmacy": ew.Service(asgi_tally, routes={"temperature": count}, decision="GET /total"),
        "loading_dock": ew.Service(wsgi_tally, routes={"truck_arrival": count}),
    }
    run = ew.replay(ew.with_services(ew.load_scenario(sample_path("cold_chain")), cast))
    assert decision(run) == (4, 4, [])
    assert {exchange["service"] for exchange in payloads(run, "$exchanges")} == set(cast)


# Nothing passes by accident


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"routes": {"Added": "POST /wrong"}}, "accepts an event of kind Added"),
        ({"routes": {"Aded": "POST /add"}}, "is sent an event before it decides"),
        ({"decision": "GET /wrong"}, "answers GET /wrong with a success"),
    ],
)
def test_a_miswired_service_agrees_with_its_twin_but_does_not_pass(options, cause):
    report = ew.explore(fed(wsgi_tally, **options), budget=5)
    assert report.outcome == "UNKNOWN"
    assert cause in report.summary


def test_a_factory_that_returns_one_application_is_refused():
    app = asgi_tally()
    assert "must build a new application" in str(ew.replay(fed(lambda: app)).error)


def test_a_twin_that_reaches_into_the_first_world_is_refused():
    def subject(world):
        hook = world.effect("hook", lambda: None)
        fed(lambda: asgi_tally(hook))(world)

    assert "the World that its factory is given" in str(ew.replay(subject).error)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ew.Service(asgi_tally()), "not an application"),
        (lambda: ew.Service(wsgi_tally()), "not an application"),
        (lambda: ew.Service(asgi_tally, routes={"a": "/add"}), "a method and a path"),
        (lambda: ew.Service(asgi_tally, routes={"a": 3}), "or a function"),
        (lambda: ew.Service(asgi_tally, decision="GET /{order}"), "only field"),
        (lambda: ew.with_services("cold_chain.yaml", {}), "ew.load_scenario"),
        (lambda: cast("pharmcy", "door"), "did you mean 'pharmacy'"),
        (lambda: cast("pharmacy", "door", "corection"), "did you mean 'correction'"),
    ],
)
def test_bad_wiring_is_refused_at_the_call(make, cause):
    with pytest.raises(ew.InputError, match=cause):
        make()


def cast(role, *kinds):
    service = ew.Service(asgi_tally, routes=dict.fromkeys(kinds, "POST /add"))
    return ew.with_services(ew.load_scenario(sample_path("cold_chain")), {role: service})


@pytest.mark.parametrize("opened_by", ["the subject", "sqlite3", "ew.sql"])
def test_a_twin_that_shares_the_first_worlds_database_is_refused(opened_by):
    def subject(world):
        path = ew.fresh_database(world, "CREATE TABLE t (n)")
        db = ew.sql(world, path)

        def build(own):
            ways = {"the subject": lambda _: db, "sqlite3": sqlite3.connect, "ew.sql": lambda file: ew.sql(own, file)}
            connection = ways[opened_by](path)
            return asgi_tally(lambda: connection.execute("SELECT n FROM t").fetchone())

        fed(build)(world)

    assert "touched the first world" in ew.replay(subject).error.cause


# Clients


def called(factory, program, draws=()):
    """Run `program(deployment)` once in a process. Return the run and what the program returned or raised."""
    results = []

    def subject(world):
        till = ew.Service(factory).start(world, "till")

        async def caller():
            try:
                result = program(till)
                results.append(await result if asyncio.iscoroutine(result) else result)
            except httpx.HTTPError as error:
                results.append(error)
                raise

        world.spawn("caller", caller, restart=False)
        world.run()

    return ew.replay(subject, draws), results[0]


@pytest.fixture(params=["client", "async_client"])
def add(request):
    return lambda till: getattr(till, request.param)().post("/add", json={"amount": 1})


@pytest.mark.parametrize(
    ("draw", "error", "journalled"),
    [
        (ew.FaultDraw("reject", target="till", event="POST /add"), httpx.ConnectError, "refused"),
        (ew.FaultDraw("lost_ack", target="till", event="POST /add"), httpx.ReadTimeout, 200),
        (ew.FaultDraw("crash", target="hook"), httpx.RemoteProtocolError, "crashed"),
        (ew.FaultDraw("pause", target="hook", params={"by_ns": 6 * SECOND}), httpx.ReadTimeout, 200),
    ],
)
def test_a_client_raises_httpxs_own_errors_and_they_count_as_injected(tally, add, draw, error, journalled):
    run, raised = called(hooked(tally), add, [draw])
    assert (run.ok, type(raised), statuses(run)) == (True, error, [journalled])
    assert raised.request.url.path == "/add"


@pytest.mark.parametrize(
    ("status", "draws", "ok"),
    [
        (None, [ew.FaultDraw("reject", target="hook")], True),
        (503, [], False),
        (404, [ew.FaultDraw("pause", target="hook", params={"by_ns": 1})], False),
    ],
)
def test_raise_for_status_counts_as_injected_only_for_a_servers_error_after_a_fault(tally, status, draws, ok):
    def add(till):
        till.client().post("/add", json={"amount": 1}).raise_for_status()

    run, raised = called(lambda world: tally(world.effect("hook", lambda: status)), add, draws)
    assert (run.ok, type(raised)) == (ok, httpx.HTTPStatusError)


def chain(symptom, hops, draws, *, always=False):
    """A caller reaches `till` through `hops` relays, a minute after a fault may have spoilt the till's start."""

    def till(world):
        try:
            world.effect("load", int)()
            spoilt = always
        except ew.Unavailable:
            spoilt = True
        hook = world.effect("hook", int)
        return wsgi_tally(lambda: hook() or (spoilt and (500 if symptom is httpx.HTTPStatusError else time.sleep(9))))

    def relay(behind):
        return wsgi_tally(lambda: behind.client(timeout=None).post("/add", json={"amount": 1}).status_code)

    def subject(world):
        service = ew.Service(till).start(world, "till")
        for hop in range(hops):
            service = ew.Service(partial(relay, service)).start(world, f"relay-{hop}")

        def caller():
            world.sleep(60)
            try:
                service.client().post("/add", json={"amount": 1}).raise_for_status()
            except httpx.HTTPError as error:
                raised.append(type(error))
                raise

        world.spawn("bystander", world.effect("chore", int))
        world.spawn("caller", caller, restart=False)
        world.run()

    raised = []
    run = ew.replay(subject, draws)
    assert (raised, len(trace_of(run).firings)) == ([symptom], len(draws))
    return run


@pytest.mark.parametrize("hops", [0, 1])
@pytest.mark.parametrize("symptom", [httpx.HTTPStatusError, httpx.ReadTimeout])
@pytest.mark.parametrize(("kind", "params"), [("reject", {}), ("crash", {}), ("pause", {"by_ns": SECOND})])
def test_a_fault_that_ended_long_ago_elsewhere_excuses_no_bad_answer(kind, params, symptom, hops):
    run = chain(symptom, hops, [ew.FaultDraw(kind, target="chore", params=params)], always=True)
    assert (run.outcome, type(run.error)) == ("FAIL", symptom)


@pytest.mark.parametrize("hops", [0, 1, 2])
@pytest.mark.parametrize(
    ("symptom", "draw"),
    [
        (httpx.HTTPStatusError, ew.FaultDraw("reject", target="hook")),
        (httpx.HTTPStatusError, ew.FaultDraw("reject", target="load")),
        (httpx.ReadTimeout, ew.FaultDraw("pause", target="hook", params={"by_ns": 9 * SECOND})),
        (httpx.ReadTimeout, ew.FaultDraw("pause", target="load", params={"by_ns": 90 * SECOND})),
        (httpx.ReadTimeout, ew.FaultDraw("reject", target="load")),
    ],
)
def test_a_fault_in_the_service_or_behind_it_excuses_a_bad_answer(symptom, draw, hops):
    assert chain(symptom, hops, [draw]).ok


def test_a_service_that_is_down_refuses_connections():
    def twice(till):
        with pytest.raises(httpx.RemoteProtocolError):
            till.client().post("/add", json={"amount": 1})
        till.client().get("/total")

    assert type(called(hooked(asgi_tally), twice, [ew.FaultDraw("crash", target="hook")])[1]) is httpx.ConnectError


def test_a_service_that_is_slow_with_no_fault_fails_its_caller(tally, add):
    run, _ = called(lambda: tally(lambda: time.sleep(6)), add)
    assert (type(run.error), trace_of(run).end_ns) == (httpx.ReadTimeout, 5 * SECOND)


def test_a_background_task_runs_after_the_answer():
    done = []

    def build():
        app = FastAPI()

        @app.post("/work")
        async def work(tasks: BackgroundTasks):
            tasks.add_task(asyncio.sleep, 60)
            tasks.add_task(lambda: done.append(time.monotonic()))

        return app

    run, answered = called(build, lambda till: till.client().post("/work") and time.monotonic())
    assert run.ok
    assert done == [answered + 60]


def ticks():
    while True:
        yield "tick\n"
        time.sleep(1)


def asgi_stream():
    app = FastAPI()
    app.get("/ticks")(lambda: StreamingResponse(ticks()))
    return app


def wsgi_stream():
    app = flask.Flask("stream")
    app.get("/ticks")(ticks)
    return app


@pytest.mark.parametrize("factory", [asgi_stream, wsgi_stream])
def test_an_endless_body_arrives_as_it_is_made_and_stops_when_the_client_leaves(factory):
    async def listen(till):
        times = []
        async with till.async_client().stream("GET", "/ticks") as response:
            async for _ in response.aiter_lines():
                times.append(asyncio.get_running_loop().time())
                if len(times) == 3:
                    return times
        return None

    run, times = called(factory, listen)
    assert (run.ok, times) == (True, [0, 1, 2])


def test_each_instance_has_its_lifespan_and_a_killed_one_is_not_shut_down():
    log = []

    def build(world):
        @asynccontextmanager
        async def lifespan(app):
            await asyncio.sleep(1)
            log.append("start")
            yield {"greeting": "hello"}
            log.append("stop")

        app = FastAPI(lifespan=lifespan)

        @app.get("/")
        async def greet(request: Request):
            return world.effect("greet", str)(request.state.greeting)

        return app

    assert called(build, lambda till: till.client().get("/").json())[1] == "hello"
    assert log == ["start", "stop"]
    log.clear()
    called(build, lambda till: till.client().get("/"), [ew.FaultDraw("crash", target="greet")])
    assert log == ["start", "start", "stop"]


@pytest.mark.parametrize(("draws", "outcome"), [([], "FAIL"), ([ew.FaultDraw("reject", target="boot")], "PASS")])
def test_a_failed_startup_ends_the_world_unless_a_fault_caused_it(draws, outcome):
    def build(world):
        @asynccontextmanager
        async def lifespan(app):
            assert world.effect("boot", lambda: draws)()
            yield

        return FastAPI(lifespan=lifespan)

    assert ew.replay(lambda world: ew.Service(build).start(world, "till").client().get("/"), draws).outcome == outcome


# The journal


def test_exchanges_are_bounded_hold_no_credentials_and_are_in_the_digest():
    def send(note):
        body = {"password": "hunter2", "amount": 1, "note": note}
        return called(asgi_tally, lambda till: till.client(auth=("a", "b")).post("/add?token=abc", json=body))[0]

    (exchange,) = payloads(send("x" * 5000), "$exchanges")
    assert exchange.pop("request") == ('{"password":"redacted","amount":1,"note":"' + "x" * 1000)[:1000] + "…"
    assert exchange == {
        "service": "till",
        "caller": "caller",
        "event": None,
        "method": "POST",
        "target": "/add?token=redacted",
        "status": 200,
        "response": "null",
        "error": None,
    }
    assert send("a").digest == send("a").digest != send("b").digest
