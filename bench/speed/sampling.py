"""What a sample needs. A peer's process imports this, so it imports nothing heavy."""

import gc
import time
from collections.abc import Callable

Sample = Callable[[], float]
"""Does some work and returns its cost. It must survive pickling."""


class WrongResult(Exception):
    """A contender did not do the work that was timed, so its time means nothing."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise WrongResult(f"expected that {what}")


def scaled(count: int, effort: float) -> int:
    return max(2, round(count * effort))


class Stopwatch:
    """Times a `with` block: in CPU time, which a busy machine disturbs least, unless the work waits on something."""

    seconds: float

    def __init__(self, *, wall: bool = False) -> None:
        self._clock = time.perf_counter if wall else time.process_time

    def __enter__(self) -> "Stopwatch":
        gc.collect()
        self._start = self._clock()
        return self

    def __exit__(self, *error: object) -> None:
        self.seconds = self.elapsed()

    def elapsed(self) -> float:
        return self._clock() - self._start


def crowded(sample: Sample, objects: int) -> float:
    """Take a sample while the process holds other objects that the garbage collector tracks, as a large suite does."""
    crowd = [[number] for number in range(objects)]
    cost = sample()
    del crowd
    return cost
