"""The two lost updates as our subjects, beside frontrun, and a search of the mended one on two workers.

Each sample is the first search of a new interpreter, by the clock on the wall. Ours includes the start of its server.
frontrun starts none, so it is given one that is up and has its table.
"""

import importlib
import sys
import threading
from collections.abc import Callable
from functools import partial

import elsewhen as ew
from bench.speed import racing
from bench.speed.afresh import afresh
from bench.speed.measuring import Contender, Row, Target
from bench.speed.plain_servers import PlainPostgres, require_programs, running
from bench.speed.sampling import Stopwatch, require, scaled

FRONTRUN = (sys.executable, "-m", "frontrun.cli")
FIRST_SEARCH = "races:seconds_to_lost_update"
SELLERS, SALES = 3, 2
TEN_SECONDS_OF_WORLDS = 500


def counting(world: ew.World) -> None:
    def main() -> None:
        threads = [threading.Thread(target=counter.increment) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert counter.value == 2, "no update is lost"

    world.preempt(racing.__name__)
    counter = racing.Counter()
    world.spawn("app", main)
    world.run()


def selling(world: ew.World, *, sellers: int = 2, sales: int = 1, lock: str = "") -> None:
    def seller() -> None:
        for _ in range(sales):
            racing.sell(url, lock)

    url = ew.postgres(world, racing.SCHEMA)
    for number in range(sellers):
        world.spawn(f"seller-{number}", seller)
    world.run()
    assert racing.seats_after(url) == racing.SEATS - sellers * sales, "no update is lost"


def seconds_to_lost_update(subject: str) -> float:
    """Only pauses are asked for, since frontrun looks for races alone."""
    if subject == "selling":
        importlib.import_module("psycopg2")
    explore = ew.explore  # which imports the search
    with Stopwatch(wall=True) as watch:
        report = explore(globals()[subject], faults=["pause"], max_failures=1)
    require(report.failures and "no update is lost" in report.failures[0].explanation, "the lost update is found")
    require(len(report.failures[0].draws) == 1, "the lost update shrinks to one draw")
    return watch.seconds


def frontrun_on_threads(replays: int) -> float:
    return afresh("peer_races:threads", replays, under=FRONTRUN)


def frontrun_on_postgres(replays: int) -> float:
    with running(PlainPostgres()) as url:
        return afresh("peer_races:postgres", replays, url, under=FRONTRUN)


def race(title: str, subject: str, peer: Callable[[int], float], ratio: float, *others: Contender) -> Row:
    contenders = [
        Contender("elsewhen", partial(afresh, FIRST_SEARCH, subject), needs="psycopg2"),
        *others,
        Contender("frontrun", partial(peer, 10), needs="frontrun"),
        Contender("frontrun, with no replays", partial(peer, 0), needs="frontrun"),
    ]
    targets = [Target("elsewhen", ("frontrun",), ratio)]
    return Row(f"{title}: time to a shrunk failure", "ms", contenders, targets, scale=1e3)


def thread_race(effort: float) -> Row:
    return race("Two threads and a counter", "counting", frontrun_on_threads, 1 / 10)


def postgres_race(effort: float) -> Row:
    require_programs()
    uncached = partial(afresh, FIRST_SEARCH, "selling", under=("env", "ELSEWHEN_CACHE=off"))
    first_run = Contender("elsewhen, with no cache", uncached, needs="psycopg2")
    return race("A lost update in PostgreSQL", "selling", frontrun_on_postgres, 1 / 3, first_run)


def seconds_a_search(budget: int, workers: int) -> float:
    importlib.import_module("psycopg2")
    subject, explore = partial(selling, sellers=SELLERS, sales=SALES, lock=" FOR UPDATE"), ew.explore
    with Stopwatch(wall=True) as watch:
        report = explore(subject, faults=["pause"], budget=budget, workers=workers)
    require(report.ok and report.worlds == budget, f"the mended sale passes in {budget} worlds, not {report}")
    return watch.seconds


def cores(effort: float) -> Row:
    require_programs()
    budget = scaled(TEN_SECONDS_OF_WORLDS, effort)
    contenders = [
        Contender(f"workers={count}", partial(afresh, "races:seconds_a_search", budget, count), needs="psycopg2")
        for count in (2, 1)
    ]
    title = f"Cores: {budget:,} worlds on PostgreSQL, the start of workers and servers included"
    return Row(title, "s", contenders, [Target("workers=2", ("workers=1",), 0.59)], scale=1, most_rounds=3)
