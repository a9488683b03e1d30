"""One `port_alert` world with its invariants, beside the least that any event loop would do for the same records."""

import heapq
from functools import partial
from typing import Any

import elsewhen as ew
from bench.samples import NO_PORT_ALERT, PORT_ALERT
from bench.speed.measuring import Absent, Contender, Row, Target
from bench.speed.sampling import Stopwatch, require, scaled


def seconds_a_replay(worlds: int) -> float:
    subject = ew.load_scenario(PORT_ALERT)
    with Stopwatch() as watch:
        passed = all(ew.replay(subject, []).ok for _ in range(worlds))
    require(passed, "the calm port_alert passes")
    return watch.seconds / worlds


def bare_loop(records: list[tuple[int, str, str, str, Any]]) -> list[tuple[Any, ...]]:
    """Schedule each record on a heap, then pop it, number it and append it."""
    due: list[tuple[int, int, str, str, str, Any]] = []
    for order, (time_ns, stream, event_id, kind, payload) in enumerate(records):
        heapq.heappush(due, (time_ns, order, stream, event_id, kind, payload))
    log: list[tuple[Any, ...]] = []
    streams: dict[str, list[tuple[Any, ...]]] = {}
    while due:
        time_ns, _, stream, event_id, kind, payload = heapq.heappop(due)
        rows = streams.setdefault(stream, [])
        row = (stream, len(rows) + 1, len(log) + 1, time_ns, event_id, kind, payload)
        rows.append(row)
        log.append(row)
    return log


def seconds_a_bare_loop(worlds: int) -> float:
    store = ew.replay(ew.load_scenario(PORT_ALERT), []).store
    records = [(record.time_ns, record.stream, record.id, record.kind, record.payload) for record in store.scan()]
    with Stopwatch() as watch:
        for _ in range(worlds):
            bare_loop(records)
    return watch.seconds / worlds


def port_alert(effort: float) -> Row:
    if not PORT_ALERT.exists():
        raise Absent(NO_PORT_ALERT)
    contenders = [
        Contender("elsewhen", partial(seconds_a_replay, scaled(200, effort))),
        Contender("bare loop", partial(seconds_a_bare_loop, scaled(1000, effort))),
    ]
    targets = [Target("elsewhen", ("bare loop",), 8)]
    return Row("One port_alert world, with its invariants", "CPU µs a world", contenders, targets)
