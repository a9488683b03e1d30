"""The echo client and server as our subject, beside simloop. Both tools vary only how and when bytes arrive."""

from functools import partial

import elsewhen as ew
from bench.speed.echoing import LINES, call, seconds_under_simloop, serve
from bench.speed.measuring import Contender, Row, Target
from bench.speed.sampling import Stopwatch, require, scaled


def echoing(world: ew.World) -> None:
    ew.network(world)
    heard: list[bytes] = []
    world.spawn("server", serve)
    world.spawn("client", call, heard)
    world.run()
    assert heard == LINES


def seconds_a_world(strategy: str, worlds: int) -> float:
    with Stopwatch() as watch:
        report = ew.explore(echoing, faults=["pause", "split"], budget=worlds, strategy=strategy)
    require(report.ok, f"every line comes back, but the search is {report.outcome}")
    return watch.seconds / report.worlds


def echo(effort: float) -> Row:
    worlds = max(scaled(200, effort), 10)  # a search in which nothing strikes does not pass
    contenders = [
        Contender("elsewhen", partial(seconds_a_world, "random", worlds)),
        Contender("elsewhen, auto", partial(seconds_a_world, "auto", worlds)),
        Contender("simloop", partial(seconds_under_simloop, worlds), needs="simloop"),
    ]
    title = f"An echo client and server on asyncio's streams, {len(LINES)} lines"
    return Row(title, "CPU µs a world", contenders, [Target("elsewhen", ("simloop",))])
