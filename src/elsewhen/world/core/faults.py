"""Passing a fault point, and what the faults that strike there do to the running strand."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import attrs

from elsewhen.world.core import notes
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.partitions import Partitions
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.real_thread import real_thread
from elsewhen.world.core.signals import SignalHandlers
from elsewhen.world.core.sites import Site, awaiting_site, calling_site
from elsewhen.world.core.strands import Strands
from elsewhen.world.core.supervisor import RESTART_NS, Supervisor
from elsewhen.world.core.trace import Firing, Trace
from elsewhen_spi import Row, Unavailable
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Host, Raises
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import (
    DELAY,
    KINDS,
    PARTITION,
    SYNC,
    TERMINATE,
    Action,
    Duration,
    Operation,
    Params,
    Sort,
)

_BEFORE_AN_OPERATION = attrs.evolve(SYNC, kinds=("pause",), target_is_shape=False, doing="calling {call}")


class Offer(NamedTuple):
    """A kind that can strike anywhere."""

    choices: Callable[[Incarnation], Sequence[Params]]
    strike: Callable[[Incarnation, FaultDraw], None]


class FaultPoints(Host):
    on_fault: Callable[[Firing, object], None] | None = None
    """For a debugger. It is given each fault before that takes effect, and the `site` of its visit."""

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
        self.offers: dict[str, Offer] = {}
        self.partitions = Partitions(strands.scheduler, journal)
        supervisor.outage_left = self.partitions.time_left
        self._faults = faults
        self._visits = faults.trail.visits
        self._strands = strands
        self._scheduler = strands.scheduler
        self._supervisor = supervisor
        self._journal = journal
        self._firings = trace.firings
        self._settled_visits = trace.settled_visits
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
            self._settled_visits.append(((life.name, operation.name, target, event), operation, scheduler.now_ns, row))
            return ()
        visits, faults = self._visits, self._faults
        if self.offers:
            operation = self._with_offers(operation, life)
        visits.append(((life.name, operation.name, target, event), operation, scheduler.now_ns, row))
        if len(visits) <= faults.quiet_visits and event not in faults.watched and target not in faults.watched:
            return self._behind_a_partition(life, operation, ()) if self.partitions.cuts else ()
        draws = faults.strike()
        for draw in draws:
            place = calling_site() if site is None else site if isinstance(site, Site) else awaiting_site(site)
            thread = strands.current.name if strands.current.is_thread and KINDS[draw.kind].postpones else None
            self._firings.append(Firing(draw, faults.trail.latest(), len(visits) - 1, place, thread))
            self._journal.entries.append((notes.fault, scheduler.now_ns, draw))
            if self.on_fault is not None:
                self.on_fault(self._firings[-1], site)
        if draws and draws[-1].kind == TERMINATE.name:  # it means the same at every point, so no seam is handed it
            self._signals().terminate(life, draws[-1], may_raise=operation.sort not in (Sort.MESSAGE, Sort.TASK))
            draws = draws[:-1]
        elif draws and (draws[-1].kind == PARTITION.name or KINDS[draws[-1].kind].anywhere):
            self._strike_everywhere(life, draws)
            draws = ()
        return self._behind_a_partition(life, operation, draws) if self.partitions.cuts else draws

    def _with_offers(self, operation: Operation, life: Incarnation) -> Operation:
        for kind, offer in self.offers.items():
            if choices := offer.choices(life):
                operation = operation.offering(kind, choices)
        return operation

    def _strike_everywhere(self, life: Incarnation, draws: Sequence[FaultDraw]) -> None:
        """Apply a pause, and then a kind that means the same at every point."""
        *pauses, draw = draws
        self.before(pauses)
        if self._scheduler.settled:  # during the pause
            return
        if draw.kind == PARTITION.name:
            self.partitions.strike(life.name, draw)
        elif draw.kind in self.offers:
            self.offers[draw.kind].strike(life, draw)
        elif KINDS[draw.kind].action is Action.KILL:
            self._supervisor.kill(life, draw)
        if not life.alive:
            self._strands.park_for_good()

    def _behind_a_partition(
        self, life: Incarnation, operation: Operation, draws: Sequence[FaultDraw]
    ) -> Sequence[FaultDraw]:
        """Reject the store operations of a process that is cut off, and make its deliveries wait."""
        is_delivery = operation.sort is Sort.MESSAGE
        if not is_delivery and operation.sort is not Sort.STORE:
            return draws
        if (cut := self.partitions.from_store(life.name, incoming_only=is_delivery)) is None:
            return draws
        partition, left_ns = cut
        if is_delivery:
            delays = [draw.by_ns for draw in draws if draw.kind == DELAY.name]
            return [*draws, FaultDraw(DELAY.name, params={"by_ns": max(left_ns, *delays, 0)})]
        if (late := self.before(draws)) is not None and KINDS[late.kind].action is Action.KILL:
            self.crash(late)
        if self.partitions.from_store(life.name, incoming_only=False) is None:  # it has healed during a pause
            return [late] if late else []
        raise self.injected(Unavailable, partition)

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
        settled_ns = self._scheduler.settled_ns
        for draw, point, *_ in reversed(self._firings) if settled_ns is None or settled_ns >= since_ns else ():
            kind = KINDS[draw.kind]
            lasts_ns = draw.by_ns if kind.duration is Duration.HOLD else RESTART_NS * (kind.action is Action.KILL)
            if point.time_ns + lasts_ns >= since_ns:
                return draw
        if (by_hand := self.partitions.by_hand_since(since_ns)) or not parties:
            return by_hand
        struck = [draw for draw, point, *_ in self._firings if point.process in parties or point.target in parties]
        struck += [draw for process, draw in self._supervisor.injections.cited if process in parties]
        return struck[-1] if struck else None
