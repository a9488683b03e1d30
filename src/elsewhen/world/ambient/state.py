"""What one world keeps for the clocks, generators and locks that are lent to it."""

from __future__ import annotations

import contextlib
import random
from typing import TYPE_CHECKING, Any, TypeAlias

from elsewhen.world.core.sites import is_library

if TYPE_CHECKING:
    from elsewhen.world.core.processes import Incarnation
    from elsewhen.world.core.waits import Wait


Holder: TypeAlias = tuple[object, "Incarnation | None", str]
"""The thread that has a lock, its life, and the file of the code that took it."""


class Ambient:
    __slots__ = (
        "databases",
        "generators",
        "holders",
        "in_statement",
        "may_note_date",
        "queues",
        "read_at_step",
        "readings",
        "started",
        "threaded",
    )

    def __init__(self) -> None:
        self.generators: dict[tuple[Incarnation | None, str], random.Random] = {}
        self.holders: dict[Any, Holder] = {}
        """Who has each lock that was taken in this world."""
        self.queues: dict[object, list[Wait]] = {}
        self.threaded = False
        """Whether the world has handed work to a real thread."""
        self.started: set[int] = set()
        """The ids of the subprocesses that it started."""
        self.databases: dict[str | None, str] = {}
        """By file, the names of the SQLite databases that are under it."""
        self.in_statement = False
        """Whether a stand-in is running a statement, perhaps through the user's own cursor class."""
        self.may_note_date = True
        """Whether the subject has set no date, and has yet to be told so."""
        self.readings = 0
        """How often a clock was read since the world's last step."""
        self.read_at_step = 0

    def freed(self, lock: object) -> None:
        self.holders.pop(lock, None)
        # All try again, in their order, so that one that dies in the meantime takes nothing with it.
        for wait in self.queues.pop(lock, ()):
            wait.wake()

    def release_libraries(self, life: Incarnation) -> None:
        """A library's locks would vanish with a dead process's memory. The user's own may stand for more."""
        for lock, (_, holder, file) in list(self.holders.items()):
            if holder is life and is_library(file):
                self._break(lock)

    def release_all(self) -> None:
        """A lock that outlives the world must not be left taken by one of its processes."""
        for lock, (_, holder, _) in list(self.holders.items()):
            if holder is not None:
                self._break(lock)

    def _break(self, lock: Any) -> None:
        with contextlib.suppress(RuntimeError):
            getattr(lock, "_release_save", lock.release)()
        self.freed(lock)
