"""An overall deadline for a blocking job. A socket's own timeout is not enough: it restarts with each byte."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

LONGEST_SECONDS = 10**6  # the system's timers overflow on much more


def within(seconds: float, job: Callable[[], T]) -> T:
    """Return what `job` does, or raise `TimeoutError`. The caller then closes whatever the job is blocked on.

    The wait reads no clock of Python's, so it is in real seconds inside a simulated world too.
    """
    results: list[T] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(job())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, name="elsewhen-check", daemon=True)
    thread.start()
    thread.join(min(seconds, LONGEST_SECONDS))
    if results:
        return results[0]
    raise errors[0] if errors else TimeoutError()
