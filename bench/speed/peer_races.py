"""The two lost updates under frontrun, which must be run by its own command. `replays` is 10 by default there."""

from typing import Any

import frontrun
import psycopg2  # noqa: F401  (importing it is not timed)

from bench.speed.racing import SCHEMA, SEATS, Counter, seats_after, sell
from bench.speed.sampling import Stopwatch, require


def seconds_to_race(replays: int, **search: Any) -> float:
    with Stopwatch(wall=True) as watch:
        result = frontrun.explore(count=2, reproduce_on_failure=replays, **search)
    require(result.property_holds is False and result.counterexample, "frontrun finds the lost update")
    return watch.seconds


def threads(replays: int) -> float:
    return seconds_to_race(replays, setup=Counter, workers=Counter.increment, invariant=lambda each: each.value == 2)


def postgres(replays: int, url: str) -> float:
    class Show:
        def __init__(self) -> None:
            seats_after(url, f"UPDATE shows SET seats = {SEATS}")

    seats_after(url, SCHEMA)
    return seconds_to_race(
        replays, setup=Show, workers=lambda _: sell(url), invariant=lambda _: seats_after(url) == SEATS - 2
    )
