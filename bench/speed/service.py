"""A `port_alert` world whose harbour is the approvals service, beside the same requests sent by plain httpx.

Both sides build a new application for each world. A `Service` remembers what its twin answered, as it does through
any search; the contender with a new twin shows the cost without that.
"""

import asyncio
import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import elsewhen as ew
from bench.samples import NO_PORT_ALERT, PORT_ALERT
from bench.speed.measuring import Absent, Contender, Row, Target
from bench.speed.sampling import Stopwatch, require, scaled
from elsewhen.samples.service import approvals_service

load_scenario = cache(ew.load_scenario)


def served_scenario() -> Callable[[ew.World], object]:
    return ew.with_services(load_scenario(PORT_ALERT), {"harbour_ops": approvals_service(report_kind="sighting")})


def seconds_a_served_world(worlds: int, *, new_twin: bool) -> float:
    subject = served_scenario()
    ew.replay(subject, [])
    with Stopwatch() as watch:
        passed = all(ew.replay(served_scenario() if new_twin else subject, []).ok for _ in range(worlds))
    require(passed, "the calm world passes")
    return watch.seconds / worlds


async def send_plainly(exchanges: list[Any], worlds: int) -> None:
    import httpx

    from elsewhen.samples.service_app import create_app

    for _ in range(worlds):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app()), base_url="http://service") as client:
            for sent in exchanges:
                body = json.loads(sent["request"]) if sent["request"] else None
                response = await client.request(sent["method"], sent["target"], json=body)
                require(response.status_code == sent["status"], "plain httpx gets the answers that the world got")


def seconds_by_plain_httpx(worlds: int) -> float:
    exchanges = [record.payload for record in ew.replay(served_scenario(), []).store.read("$exchanges")]
    require(exchanges, "the world sends requests")
    with Stopwatch() as watch:
        asyncio.run(send_plainly(exchanges, worlds))
    return watch.seconds / worlds


def approvals(effort: float) -> Row:
    if not PORT_ALERT.exists():
        raise Absent(NO_PORT_ALERT)
    worlds = scaled(50, effort)
    contenders = [
        Contender("elsewhen", partial(seconds_a_served_world, worlds, new_twin=False), needs="fastapi"),
        Contender("elsewhen, new twin", partial(seconds_a_served_world, worlds, new_twin=True), needs="fastapi"),
        Contender("plain httpx", partial(seconds_by_plain_httpx, worlds), needs="fastapi"),
    ]
    targets = [Target("elsewhen", ("plain httpx",), 1.5)]
    return Row("One port_alert world with the approvals service", "CPU ms a world", contenders, targets, scale=1e3)
