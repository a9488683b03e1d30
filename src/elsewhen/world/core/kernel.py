"""The inside of a world: its fault points, its clock, and the code that is running in it."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from contextvars import Context
from typing import TYPE_CHECKING, Any, NoReturn

from greenlet import getcurrent, greenlet

from elsewhen.world.ambient.sets.order import SetOrder
from elsewhen.world.ambient.state import Ambient
from elsewhen.world.cleanup import clean_up
from elsewhen.world.core import notes
from elsewhen.world.core.awaiting import is_unstarted
from elsewhen.world.core.current import here
from elsewhen.world.core.errors import (
    Halted,
    WorldEnded,
    WorldFailure,
    as_internal,
    is_injected,
    is_internal,
    is_signal,
)
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import READY, TIMER, Entry, Owner, Scheduler
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import Site, awaiting_site, calling_site
from elsewhen.world.core.supervisor import Lives
from elsewhen.world.core.trace import Firing, Trace
from elsewhen.world.core.waits import Wait
from elsewhen_spi import InputError, Row
from elsewhen_spi.journal import WORLD
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Host, Raises
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import CLOCK, Operation

if TYPE_CHECKING:
    from elsewhen.world.aio.loop import WorldLoop
    from elsewhen.world.aio.strands import Strand


class Kernel(Host):
    def __init__(
        self, journal: Journal, faults: Faults, seed: int, max_steps: int, clock_points: bool, set_order: int = 0
    ) -> None:
        self.journal = journal
        self.seed = seed
        self.trace = Trace(faults.trail, set_order=set_order)
        self.scheduler = Scheduler(max_steps, self._out_of_steps, self.fail)
        self.lives = Lives(self)
        self.current: Incarnation | None = None
        """The life that is running, or None in the outside world."""
        self.strand: Strand | None = None
        """The task, callback or thread that is running, or None in plain blocking code."""
        self.loop: WorldLoop | None = None
        self.waits: dict[Wait, None] = {}
        self.blocked: dict[greenlet, Incarnation | None] = {}
        self.ambient = Ambient()
        self.set_order = SetOrder(seed, set_order, self.trace)
        self.failure: tuple[BaseException, str | None] | None = None
        self.settled = False
        self.epoch_ns = 0
        """What wall clocks say when the world begins."""
        self.resources = ExitStack()
        self.swallowed: tuple[BaseException, Incarnation] | None = None
        """The first assertion that failed in an effect's fake. It fails the world even if the process catches it."""
        self._thread = get_ident()
        self._faults = faults
        self._max_steps = max_steps
        self.clock_points = clock_points
        self._injected: dict[int, BaseException] = {}
        self._setbacks: list[Entry] = []
        self._visits = faults.trail.visits

    def note(self, kind: str, payload: dict[str, Any], stream: str = WORLD, event_id: str | None = None) -> None:
        """Add a record to the journal."""
        self.journal.entries.append((notes.plain, stream, self.scheduler.now_ns, event_id, kind, payload))

    def is_on_its_thread(self) -> bool:
        """Whether the caller may touch the world. Any other thread that tries to is an escape."""
        if get_ident() == self._thread:
            return True
        if not self.scheduler.closed and not self.trace.has_escaped_by_thread:
            self.trace.see(Sighting("a real thread that calls into the world", "thread", True))
        return False

    def enter_seam(self, life: Incarnation | None) -> None:
        """What a life runs from here until `leave_seam` is the outside world's: an effect, or a store backend."""

    def leave_seam(self, life: Incarnation | None) -> None:
        """See `enter_seam`."""

    # Fault points

    def visit(
        self,
        operation: Operation,
        target: str | None,
        event: str | None,
        row: Row | None = None,
        site: Site | Awaitable[Any] | None = None,
    ) -> Sequence[FaultDraw]:
        life, scheduler = self.current, self.scheduler
        if get_ident() != self._thread and not self.is_on_its_thread():
            return ()
        if life is None:
            if scheduler.closed:
                self.check_not_stale()
            return ()
        scheduler.steps_left -= 1
        if scheduler.steps_left < 0 or scheduler.halted:
            self._out_of_steps()
            scheduler.park_for_good()
        if self.settled:
            return ()
        visits, faults = self._visits, self._faults
        visits.append(((life.name, operation.name, target, event), operation, scheduler.now_ns, row))
        if len(visits) <= faults.quiet_visits and event not in faults.watched and target not in faults.watched:
            return ()
        draws = faults.strike()
        for draw in draws:
            place = calling_site() if site is None else site if isinstance(site, Site) else awaiting_site(site)
            self.trace.firings.append(Firing(draw, faults.trail.latest(), len(visits) - 1, place))
            self.journal.entries.append((notes.fault, scheduler.now_ns, draw))
        return draws

    def injected(self, raises: Raises, draw: FaultDraw) -> BaseException:
        error = super().injected(raises, draw)
        self._injected[id(error)] = error
        return error

    def was_injected(self, error: BaseException) -> bool:
        return is_injected(error, self._injected)

    def pause(self, duration_ns: int) -> None:
        life, strand = self.current, self.strand
        if life is None or not duration_ns:
            return
        if strand is not None and strand.name is not None:
            self.event_loop().dispatcher.pause(strand, duration_ns)
        else:
            life.frozen = []
            self.stand_still(duration_ns, life.waker)
            self.scheduler.thaw(life)

    def stand_still(self, duration_ns: int, owner: Owner | None) -> None:
        self.setback(duration_ns, TIMER, owner, self.scheduler.resume, getcurrent())
        self.block()

    def crash(self) -> NoReturn:
        if self.current is not None:
            self.blocked[getcurrent()] = self.current
            self.lives.kill(self.current, "crash")
        self.scheduler.park_for_good()

    def setback(
        self,
        duration_ns: int,
        rank: int,
        owner: Owner | None,
        job: Callable[[Any], None],
        argument: Any,
        ticket: int | None = None,
    ) -> Entry:
        """Schedule the end of a pause or delay, which `settle` may bring forward."""
        due_ns = self.scheduler.now_ns + (0 if self.settled else duration_ns)
        self._setbacks.append(self.scheduler.schedule(due_ns, rank, owner, job, argument, ticket))
        return self._setbacks[-1]

    # Time

    def clock_ns(self, *, point: bool = True) -> int:
        """Read the running process's wall clock, which `skew` can move."""
        life = self.current
        if life is None:
            return self.scheduler.now_ns
        if point and self.clock_points:
            for draw in self.visit(CLOCK, None, None):
                life.process.skew_ns += draw.by_ns
        return self.scheduler.now_ns + life.process.skew_ns

    def sleep(self, duration_ns: int | None) -> None:
        """Let time pass for the caller; with None, for good. The outside world sleeps by running the rest."""
        if not self.is_on_its_thread():
            return
        if self.current is None:
            self.run(duration_ns)
        else:
            Wait(self).block(duration_ns)

    def timer(self, duration_ns: int) -> int:
        """Return when a wait that starts now ends, and tell the search, which sizes its faults by it."""
        now_ns = self.scheduler.now_ns
        self.trace.timers.append((now_ns, now_ns + duration_ns))
        return now_ns + duration_ns

    def block(self) -> None:
        """Give way until a job resumes this greenlet."""
        life = self.blocked[getcurrent()] = self.current
        self.scheduler.park()
        self.current = life
        del self.blocked[getcurrent()]

    def at(self, time_ns: int, action: Callable[[], object]) -> None:
        """Act from the outside world at an exact time, ahead of all that is scheduled later for that instant."""
        self.scheduler.schedule(time_ns, READY, None, self.outside, action)

    def run(self, duration_ns: int | None) -> None:
        scheduler = self.scheduler
        self.check_open()
        if scheduler.in_job:
            self.check_outside()
            self.event_loop().run_world_blocking(duration_ns)
            return
        scheduler.steps_left -= 1
        if scheduler.steps_left < 0:
            self._out_of_steps()
        self.drive(None if duration_ns is None else self.timer(duration_ns))

    def check_open(self) -> None:
        if self.scheduler.closed:
            raise WorldEnded

    def check_not_stale(self) -> None:
        """An ended world can still be looked at, but not from another, where none of its points would be faulted."""
        if here.kernel not in (None, self):
            self.check_open()

    def check_outside(self) -> None:
        if self.current is None and self.strand is None:
            raise InputError("an observer or an on_exit function cannot sleep or run the world; spawn a process")
        if self.current is not None or (self.strand is not None and self.strand.crew.life is not None):
            raise InputError("only the subject's own body can run the world; a process waits with world.sleep")

    def drive(self, until_ns: int | None) -> None:
        try:
            self.scheduler.drive(until_ns)
        finally:
            self.current = None
        if self.failure is not None:
            raise Halted

    def settle(self) -> None:
        self.check_open()
        if self.loop is not None and not self.scheduler.halted:
            self.loop.dispatcher.review_on_settling()
        if not self.settled:
            self.settled = True
            self.note("Settled", {})
        for entry in sorted(filter(self.scheduler.is_waiting, self._setbacks + self.lives.restarts)):
            self.scheduler.hasten(entry)

    def is_paused(self, life: Incarnation) -> bool:
        """Whether a pause still holds the life, or one of its tasks or threads."""
        return self.scheduler.has_timer(self._setbacks, (life, life.waker))

    def count_pending(self) -> int:
        return sum(map(self.scheduler.is_waiting, self._setbacks + self.lives.restarts))

    # Async code

    def event_loop(self) -> WorldLoop:
        if self.loop is None:
            from elsewhen.world.aio.loop import WorldLoop

            self.loop = WorldLoop(self)
        return self.loop

    def finish(self, awaitable: Awaitable[Any], context: Context | None = None) -> Any:
        """Run an awaitable to its end in the running life, from blocking code, and return its result."""
        return self.event_loop().finish(awaitable, context)

    # The user's code

    def call(self, life: Incarnation, invoke: Callable[..., Any], *args: Any, context: Context | None = None) -> Any:
        """Run the user's code in a life. What it raises ends the life or the world, and then this returns None."""
        self.current = life
        try:
            result = invoke(*args) if context is None else context.run(invoke, *args)
            return self.finish(result, context) if result is not None and is_unstarted(result) else result
        except BaseException as error:
            self.uncaught(error, life)
            return None

    def outside(self, action: Callable[..., object], *args: Any) -> None:
        """Run the user's code as the outside world, where no fault strikes."""
        life, self.current = self.current, None
        try:
            result: Any = action(*args)
            if result is not None and is_unstarted(result):
                self.event_loop().observe(result)
        except BaseException as error:
            if is_signal(error):
                raise
            self.uncaught(error, None)
        finally:
            self.current = life

    def on_exit(self, life: Incarnation, action: Callable[[], object]) -> None:
        life.exits.append(action)

    def uncaught(self, error: BaseException, life: Incarnation | None) -> None:
        if is_signal(error):
            self.scheduler.escape(error)
        elif life is not None and self.was_injected(error) and not self.scheduler.closed:
            self.lives.kill(life, "error")
        elif life is not None and isinstance(error, SystemExit) and not self.scheduler.closed:
            self._exit(error, life)
        else:
            self.fail(error, life)

    def fail(self, error: BaseException, life: Incarnation | None = None) -> None:
        """Stop the world. The first failure is the one that counts."""
        if not self.scheduler.halted:
            self.failure = as_internal(error) if is_internal(error) else error, None if life is None else life.name
            self.scheduler.halted = True

    def close(self) -> None:
        """After the verdicts: unwind the processes, then release what they and the world hold."""
        with self.resources as resources:
            for life in self.lives.all:
                for action in life.exits:
                    resources.callback(clean_up, action)
            try:
                # Code that is unwinding counts as a process, so each thing that it tries is refused.
                self.scheduler.close(lambda: setattr(self, "current", next(iter(self.lives.all), None)))
            finally:
                if self.loop is not None:
                    self.loop.unwind()
                self.ambient.release_all()
                self._injected.clear()  # their tracebacks would leave the dead's finalisers to a later world
                self.current = here.kernel = None  # what is released may be real, and wait in real time
        self.scheduler.raise_interrupt()

    def _exit(self, request: SystemExit, life: Incarnation) -> None:
        """A supervisor leaves a clean exit alone, and restarts a process that gives up on a fault."""
        if request.code in (0, None):
            self.lives.exit(life)
        elif request.__context__ is not None and self.was_injected(request.__context__):
            self.lives.kill(life, "error")
        else:
            self.fail(request, life)

    def _out_of_steps(self) -> None:
        held_up = any(map(self.scheduler.is_waiting, self._setbacks))
        cause = (
            "while a pause or delay was pending, so it proves nothing"
            if held_up
            else "and is still busy. End a world that polls with world.run(30); world.settle(30), or raise max_steps"
        )
        self.fail(WorldFailure("max_steps", f"the world took {self._max_steps:,} steps {cause}", certain=not held_up))
