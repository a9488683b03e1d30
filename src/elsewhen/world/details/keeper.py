"""Filling in a world's `Details`. A world that is only searched has no keeper."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from elsewhen.world.core.collector import collector
from elsewhen.world.core.details import Answer, Details, FileRead, Logged, Place, StoreRead
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.sites import Site, is_users
from elsewhen.world.core.trace import Firing
from elsewhen.world.details.lines import users_line

MOST_OF_A_SORT = 5_000
_MORE_FOR_A_FAULT = 100


class Keeper:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._details = kernel.trace.details = Details()
        self._counts = {Logged: 0, StoreRead: 0, FileRead: 0}
        self._running: tuple[str | None, str | None] = None, None
        self.logged: WeakKeyDictionary[Any, Logged] = WeakKeyDictionary()
        """By log record. To hold one would hold its arguments and traceback, and put off their finalisers."""
        kernel.strands.on_switch.append(self._switched)
        self._debugger, kernel.points.on_fault = kernel.points.on_fault, self._struck

    def place(self) -> Place:
        kernel, trace = self._kernel, self._kernel.trace
        visits = len(trace.trail.visits) + len(trace.settled_visits)
        return Place(kernel.journal.size(), visits, kernel.scheduler.now_ns, *self._who())

    def keep(self, detail: Logged | StoreRead | FileRead, *, always: bool = False) -> bool:
        """Return whether there was room."""
        if self._kernel.scheduler.closed or collector.running:
            return False
        if self._counts[type(detail)] >= self._room() and not always:
            self._details.left_out += 1
            return False
        self._counts[type(detail)] += 1
        self._details.noted.append(detail)
        return True

    def keep_answer(self, answer: Answer) -> None:
        if len(self._details.answers) < self._room():
            self._details.answers[self._kernel.journal.size()] = answer

    def _room(self) -> int:
        """Each fault makes more, so that what follows it is never crowded out."""
        return MOST_OF_A_SORT + _MORE_FOR_A_FAULT * len(self._kernel.trace.firings)

    def _struck(self, firing: Firing, site: object) -> None:
        is_elsewhere = firing.site is not None and not is_users(firing.site.file) and not isinstance(site, Site)
        if is_elsewhere and (line := users_line(self._kernel)) is not None:
            self._details.lines[firing.place] = line
        if self._debugger is not None:
            self._debugger(firing, site)

    def _who(self) -> tuple[str | None, str | None]:
        strands = self._kernel.strands
        return None if strands.life is None else strands.life.name, strands.current.name

    def _switched(self) -> None:
        if (running := self._who()) != self._running:
            self._running = running
            self._details.switches.append(self.place())


def note_file_read(kernel: Kernel, path: str) -> None:
    if kernel.trace.details is not None and kernel.strands.life is not None:
        keeper = kernel.state[Keeper]
        keeper.keep(FileRead(keeper.place(), path))
