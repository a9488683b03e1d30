"""Ending a search before its budget is spent."""

from __future__ import annotations

import math
import time

from elsewhen.search.planning.settings import Settings
from elsewhen.world.core.kernel import real_world


class Limits:
    """The clock only picks the world to stop after, so a count of worlds can stand in for it."""

    def __init__(self, settings: Settings) -> None:
        self.stopped_after: int | None = None
        self._deadline = None if settings.time_limit is None else _now() + settings.time_limit
        self._most_worlds = settings.stop_after or math.inf
        self._worlds = 0
        self._is_reached = False

    def count_afresh(self) -> None:
        """The search begins again, with what is left of its time."""
        self.stopped_after, self._worlds, self._is_reached = None, 0, False

    def count_world(self) -> None:
        self._worlds += 1
        self._is_reached = self._worlds >= self._most_worlds or (
            self._deadline is not None and _now() >= self._deadline
        )

    def stops_search(self) -> bool:
        """Ask before each further world. The first is always run."""
        if self._is_reached and self.stopped_after is None:
            self.stopped_after = self._worlds
        return self._is_reached


def _now() -> float:
    with real_world():  # the search may have been started inside a world
        return time.monotonic()
