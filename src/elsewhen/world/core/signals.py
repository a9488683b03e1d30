"""The signal handlers of each life, and how a signal reaches them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from signal import SIG_DFL, SIGTERM, Signals

from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import READY, TIMER
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.strands import Strand
from elsewhen.world.core.supervisor import Supervisor
from elsewhen.world.core.trace import Trace
from elsewhen.world.core.waits import Waits
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import SECOND_NS

_GRACE_NS = 30 * SECOND_NS
_IGNORED = frozenset({"SIGCHLD", "SIGCONT", "SIGPIPE", "SIGURG", "SIGWINCH", "SIGXFSZ"})
_TOO_SLOW = "handled SIGTERM, but did not end in time and was killed"
_UNTESTED = 'is not tested: search with faults=["default", "terminate"]'


class SignalHandlers:
    def __init__(self, supervisor: Supervisor, waits: Waits, trace: Trace) -> None:
        self._supervisor = supervisor
        self._waits = waits
        self._strands = waits.strands
        self._scheduler = waits.strands.scheduler
        self._trace = trace
        self._handlers: dict[tuple[Incarnation, int], object] = {}

    def get(self, life: Incarnation, number: int) -> object:
        return self._handlers.get((life, number), SIG_DFL)

    def set(self, life: Incarnation, number: int, handler: object) -> None:
        self._handlers[life, number] = handler
        if number == SIGTERM and callable(handler):
            self._trace.see(Sighting("the handler of SIGTERM", "signal SIGTERM", False, problem=_UNTESTED))

    def terminate(self, life: Incarnation, draw: FaultDraw, *, may_raise: bool) -> None:
        """Do as a supervisor does: send SIGTERM, kill the process if it outlasts its grace, and restart it."""
        if life.terminated_by is None:
            life.terminated_by = draw
            due_ns = self._scheduler.now_ns + draw.params.get("by_ns", _GRACE_NS)
            self._scheduler.schedule(due_ns, TIMER, life.unfrozen_owner, self._end_grace, life)
        self.send(life, SIGTERM, may_raise=may_raise)

    def send(self, life: Incarnation, number: int, *, may_raise: bool) -> None:
        """`may_raise` says that the caller is the user's code, into which a handler's error can be raised."""
        handler, strand, name = self.get(life, number), self._strands.current, Signals(number).name
        if handler == SIG_DFL and name not in _IGNORED:
            self._kill(life)
            if strand.life is life:
                self._strands.park_for_good()
        elif callable(handler):
            self._trace.crashed.add(f"signal {name}")
            if may_raise and strand.life is life and not (strand.is_thread or strand.is_request or strand.on_loop):
                handler(int(number), sys._getframe(1))
            else:
                self._schedule((life, partial(handler, int(number), None)))

    def _schedule(self, signal: tuple[Incarnation, Callable[[], object]]) -> None:
        self._scheduler.schedule(self._scheduler.now_ns, READY, signal[0], self._deliver, signal)

    def _deliver(self, signal: tuple[Incarnation, Callable[[], object]]) -> None:
        """A handler runs on the main thread, in the middle of whatever that waits for."""
        life, handler = signal
        wait = next((each for each in self._waits.blocked if each.strand is life.main and each.is_parked), None)
        if wait is None:
            self._supervisor.call(Strand(life), handler)
        elif wait.over:
            self._schedule(signal)
        else:
            wait.interrupt(handler)

    def _end_grace(self, life: Incarnation) -> None:
        if not self._trace.firings[1:] and callable(self.get(life, SIGTERM)):  # no other fault has held it up
            self._trace.see(Sighting(f"process {life.name}", "signal grace", False, problem=_TOO_SLOW), locate=False)
        self._kill(life)

    def _kill(self, life: Incarnation) -> None:
        self._waits.fail_on_a_ring(life)
        self._supervisor.kill(life, life.terminated_by, "terminate")
