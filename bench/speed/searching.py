"""Samples of any tool's search, given its driver. See `peers` for what a driver does."""

from collections.abc import Callable
from functools import cache

from bench.speed.sampling import Stopwatch, WrongResult, require

Driver = Callable[..., int | None]
ENOUGH_WORLDS = 1000


@cache
def require_finds_bug(drive: Driver) -> None:
    require(drive(ENOUGH_WORLDS, 0, idempotent=False) is None, "the buggy worker fails")


def seconds_a_world(drive: Driver, worlds: int) -> float:
    """Time the correct worker, after checking that the same driver catches the buggy one."""
    require_finds_bug(drive)
    with Stopwatch() as watch:
        ran = drive(worlds, 0, idempotent=True)
    if ran is None:
        raise WrongResult("the correct worker failed")
    return watch.seconds / ran


def seconds_to_failure(drive: Driver, seeds: int) -> float:
    with Stopwatch() as watch:
        for seed in range(seeds):
            require(drive(ENOUGH_WORLDS, seed, idempotent=False) is None, "the buggy worker fails")
    return watch.seconds / seeds
