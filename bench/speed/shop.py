"""A calm world of the shop in docs/examples, beside the same code straight on the same servers.

Run straight, the shop takes the same two orders after a reset, and a worker empties the queue. It does not start its
processes anew, or idle through the 930 seconds that the world does. Both are timed by the clock on the wall, so that
the servers' work counts, and after a first run that starts the servers and migrates.
"""

import inspect
import math
import os
import socket
import ssl
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from wsgiref.simple_server import WSGIServer, make_server

from bench.speed.afresh import ROOT, afresh
from bench.speed.measuring import Contender, Row, Target
from bench.speed.plain_servers import LOOPBACK, PlainPostgres, PlainRedis, require_programs, running
from bench.speed.sampling import Stopwatch, require

FORM = "on_commit"
PROVIDER = "api.pay.example"


def example() -> Any:
    sys.path.insert(0, str(ROOT / "docs" / "examples"))
    warnings.filterwarnings("ignore", "Model .* was already registered")
    import test_shop

    return test_shop


def seconds_a_run(run: Callable[[], object], runs: int) -> float:
    run()
    with Stopwatch(wall=True) as watch:
        for _ in range(runs):
            run()
    return watch.seconds / runs


def in_worlds(runs: int) -> float:
    """As the worlds of one search, which share a setup."""
    from elsewhen.world.runner import run_world, session
    from elsewhen.world.setup import set_up
    from elsewhen_stores.faults.injector import Faults

    setup = set_up(partial(inspect.unwrap(example().test_every_order_is_charged_once), form=FORM))
    with session():
        return seconds_a_run(lambda: require(run_world(setup, Faults()).ok, "the calm shop passes"), runs)


def straight(runs: int) -> float:
    test = example()
    import psycopg
    import redis
    import rq
    import trustme

    with ExitStack() as stack:
        db, queue = (stack.enter_context(running(sort())) for sort in (PlainPostgres, PlainRedis))
        test.migrate(db, queue)
        from shop.web import Handler, WSGIHandler

        provider, authority, tls = test.FakeProvider(), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(PROVIDER).configure_cert(tls)
        os.environ.update(REQUESTS_CA_BUNDLE=stack.enter_context(authority.cert_pem.tempfile()), no_proxy="*")
        web, pay = (make_server(LOOPBACK, 0, app, handler_class=Handler) for app in (WSGIHandler(), provider))
        pay.socket = tls.wrap_socket(pay.socket, server_side=True)
        serve({"web": web, PROVIDER: pay})
        admin, keys = stack.enter_context(psycopg.connect(db, autocommit=True)), redis.Redis.from_url(queue)

        class Worker(rq.SimpleWorker):
            def subscribe(self) -> None:
                """It takes no commands, since the thread that would listen for them can take a minute to stop."""

        def run() -> None:
            admin.execute("TRUNCATE shop_order, shop_outbox")
            keys.flushall()
            provider.charges.clear()
            test.place_orders(FORM)
            Worker(["default"], connection=redis.Redis.from_url(queue)).work(burst=True, logging_level="CRITICAL")
            require(sorted(provider.charges.values()) == test.orders_in(db) == test.ORDERS, "each order is charged")

        return seconds_a_run(run, runs)


def serve(servers: dict[str, WSGIServer]) -> None:
    """Run these on threads, and have their names lead to them. No other name is looked up from now on."""
    look_up, ports = socket.getaddrinfo, {name: server.server_port for name, server in servers.items()}

    def on_loopback(host: str, port: int, *args: Any, **kwargs: Any) -> Any:
        return look_up(LOOPBACK, port if host == LOOPBACK else ports[host], *args, **kwargs)

    socket.getaddrinfo = on_loopback  # type: ignore[assignment]
    for server in servers.values():
        threading.Thread(target=server.serve_forever, daemon=True).start()


def shop(effort: float) -> Row:
    require_programs(redis=True)
    runs = math.ceil(10 * effort)
    contenders = [
        Contender("elsewhen", partial(afresh, "shop:in_worlds", runs), needs="django"),
        Contender("straight", partial(afresh, "shop:straight", runs), needs="django"),
    ]
    targets = [Target("elsewhen", ("straight",), 1.5)]
    return Row("The shop, calm, with the reset of its servers", "ms a world", contenders, targets, 1e3, most_rounds=5)
