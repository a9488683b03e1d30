"""Passing a fault point, and what the faults that strike there do to the running strand."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NoReturn

import attrs

from elsewhen.world.core import notes
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.real_thread import real_thread
from elsewhen.world.core.signals import SignalHandlers
from elsewhen.world.core.sites import Site, awaiting_site, calling_site
from elsewhen.world.core.strands import Strands
from elsewhen.world.core.supervisor import RESTART_NS, Supervisor
from elsewhen.world.core.trace import Firing, Trace
from elsewhen_spi import Row
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Host, Raises
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import KINDS, SYNC, TERMINATE, Action, Duration, Operation, Sort

_BEFORE_AN_OPERATION = attrs.evolve(SYNC, kinds=("pause",), target_is_shape=False, doing="calling {call}")


class FaultPoints(Host):
    def __init__(
        self,
        faults: Faults,
        strands: Strands,
        supervisor: Supervisor,
        journal: Journal,
        trace: Trace,
        on_late_visit: Callable[[], None],
        signals: Callable[[], SignalHandlers],
    ) -> None:
        self.on_visit: Callable[[], None] | None = None
        self._faults = faults
        self._visits = faults.trail.visits
        self._strands = strands
        self._scheduler = strands.scheduler
        self._supervisor = supervisor
        self._journal = journal
        self._firings = trace.firings
        self._on_late_visit = on_late_visit
        self._signals = signals

    def visit(
        self,
        operation: Operation,
        target: str | None,
        event: str | None,
        row: Row | None = None,
        site: Site | Awaitable[Any] | None = None,
    ) -> Sequence[FaultDraw]:
        strands, scheduler = self._strands, self._scheduler
        if real_thread.ident != strands.real_thread and not strands.is_on_its_thread():
            return ()
        if (life := strands.life) is None:
            if scheduler.closed:
                self._on_late_visit()
            return ()
        if strands.current.is_request and operation.sort in (Sort.CALL, Sort.STORE):
            # A pause at the operation itself holds the whole process, so no other request could get in between.
            self.give_way(_BEFORE_AN_OPERATION, target, event)
        if self.on_visit is not None:
            self.on_visit()
        scheduler.steps_left -= 1
        if scheduler.steps_left < 0 or scheduler.halted:
            scheduler.run_out_of_steps()
            strands.park_for_good()
        if scheduler.settled:
            return ()
        visits, faults = self._visits, self._faults
        visits.append(((life.name, operation.name, target, event), operation, scheduler.now_ns, row))
        if len(visits) <= faults.quiet_visits and event not in faults.watched and target not in faults.watched:
            return ()
        draws = faults.strike()
        for draw in draws:
            place = calling_site() if site is None else site if isinstance(site, Site) else awaiting_site(site)
            thread = strands.current.name if strands.current.is_thread and KINDS[draw.kind].postpones else None
            self._firings.append(Firing(draw, faults.trail.latest(), len(visits) - 1, place, thread))
            self._journal.entries.append((notes.fault, scheduler.now_ns, draw))
        if draws and draws[-1].kind == TERMINATE.name:  # it means the same at every point, so no seam is handed it
            self._signals().terminate(life, draws[-1], may_raise=operation.sort not in (Sort.MESSAGE, Sort.TASK))
            return draws[:-1]
        return draws

    def give_way(self, operation: Operation, target: str | None, event: str | None) -> None:
        """Pass a point at which a thread can be put aside. No task can get in between two awaits of another."""
        for draw in self.visit(operation, target, event):
            self._strands.pause(draw.by_ns, whole_loop=True, alone=self._strands.current.is_request)

    def pause(self, duration_ns: int) -> None:
        self._strands.pause(duration_ns)

    def crash(self, draw: FaultDraw) -> NoReturn:
        if (life := self._strands.life) is not None:
            self._supervisor.kill(life, draw)
        self._strands.park_for_good()

    def injected(self, raises: Raises, draw: FaultDraw) -> BaseException:
        error, life = super().injected(raises, draw), self._strands.life
        self._supervisor.injections.add(error, draw, None if life is None else life.name)
        return error

    def cause_since(self, since_ns: int, parties: Sequence[str] = ()) -> FaultDraw | None:
        """Return the latest fault that has been in force at any moment since a time.

        Failing that, return the latest that caused an error in one of `parties`, or struck one or a call to one.
        """
        for draw, point, *_ in reversed(self._firings):
            kind = KINDS[draw.kind]
            lasts_ns = draw.by_ns if kind.duration is Duration.HOLD else RESTART_NS * (kind.action is Action.KILL)
            if point.time_ns + lasts_ns >= since_ns:
                return draw
        struck = [draw for draw, point, *_ in self._firings if point.process in parties or point.target in parties]
        struck += [draw for process, draw in self._supervisor.injections.cited if process in parties]
        return struck[-1] if struck else None
