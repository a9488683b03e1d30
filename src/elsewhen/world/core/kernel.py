"""The inside of a world: the parts of the core put together, and which world the running code is in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from elsewhen.world.core.awaiting import AsyncRuntime
from elsewhen.world.core.descriptors import Descriptors
from elsewhen.world.core.faults import FaultPoints
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.real_thread import RealLocal
from elsewhen.world.core.scheduler import Scheduler
from elsewhen.world.core.signals import SignalHandlers
from elsewhen.world.core.strands import Aside, Strands
from elsewhen.world.core.supervisor import Supervisor
from elsewhen.world.core.trace import Trace
from elsewhen.world.core.waits import Wait, Waits
from elsewhen_spi import InputError
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import CLOCK

Part = TypeVar("Part")


class Settings(NamedTuple):
    seed: int
    max_steps: int
    clock_points: bool
    set_order: int
    start_aio: Callable[[Kernel], AsyncRuntime]
    describe_deadlock: Callable[[Kernel], BaseException]
    kept: dict[object, Any]


class _State(dict[Any, Any]):
    """`kernel.state[factory]` is what `factory(kernel)` returned, the first time that it was asked for."""

    __slots__ = ("kernel",)
    kernel: Kernel

    def __missing__(self, factory: Callable[[Kernel], object]) -> object:
        return self.setdefault(factory, factory(self.kernel))

    if TYPE_CHECKING:

        def __getitem__(self, factory: Callable[[Kernel], Part]) -> Part: ...


class Kernel:
    def __init__(self, journal: Journal, faults: Faults, settings: Settings) -> None:
        self.journal = journal
        self.seed = settings.seed
        self.clock_points = settings.clock_points
        self.kept = settings.kept
        self.epoch_ns: int | None = None
        """What wall clocks say when the world begins, if the subject has set a date."""
        self.behind_ns = 0
        """How far every clock has been held back, servers' too. Only a diagnosis does that."""
        self.trace = trace = Trace(faults.trail, set_order=settings.set_order)
        self.scheduler = Scheduler(settings.max_steps, trace.timers)
        self.strands = strands = Strands(self.scheduler, trace)
        self.waits = Waits(strands, lambda: settings.describe_deadlock(self))
        self.supervisor = Supervisor(strands, journal, trace, self.aio)
        self.points = FaultPoints(
            faults, strands, self.supervisor, journal, trace, self.check_not_stale, lambda: self.signals
        )
        self.state = _State()
        """What the layers above keep for this world."""
        self.state.kernel = self
        self.runtime: AsyncRuntime | None = None
        """None until the world meets async code."""
        self.descriptors: Descriptors | None = None
        """None until it has a network."""
        self.on_settle: list[Callable[[], None]] = []
        self.on_rest: list[Callable[[], None]] = []
        """Called as each run ends, while faults can still strike. What they schedule for that instant is run too."""
        self.on_finish: list[Callable[[], None]] = []
        """Called once the subject has returned or failed, before the verdicts."""
        self.on_unwind: list[Callable[[], object]] = []
        """Called after the verdicts, once every blocked strand has been unwound."""
        self.resources = ExitStack()
        """Closed after that, in real time."""
        self._start_aio = settings.start_aio

    @cached_property
    def signals(self) -> SignalHandlers:
        return SignalHandlers(self.supervisor, self.waits, self.trace)

    def aio(self) -> AsyncRuntime:
        self.runtime = self.runtime or self._start_aio(self)
        return self.runtime

    def fail(self, error: BaseException) -> None:
        """Stop the world on an error of the running code."""
        life = self.strands.life
        self.scheduler.fail(error, None if life is None else life.name)

    def check_not_stale(self) -> None:
        """An ended world can still be looked at, but not from another, where none of its points would be faulted."""
        if here.kernel not in (None, self):
            self.scheduler.check_open()

    def clock_ns(self, *, point: bool = True) -> int:
        """Return the time since the world began by the running process's wall clock, which `skew` can move."""
        life = self.strands.life
        if life is None:
            return self.scheduler.now_ns
        if point and self.clock_points:
            for draw in self.points.visit(CLOCK, None, None):
                life.process.skew_ns += draw.by_ns
        return self.scheduler.now_ns + life.process.skew_ns - self.behind_ns

    def sleep(self, duration_ns: int | None) -> None:
        """Let time pass for the caller; with None, for good. The outside world sleeps by running the rest."""
        if not self.strands.is_on_its_thread():
            return
        if self.strands.life is None:
            self.run(duration_ns)
        else:
            Wait(self.waits).block(duration_ns)

    def run(self, duration_ns: int | None) -> None:
        scheduler = self.scheduler
        scheduler.check_open()
        if scheduler.in_job:
            self.check_may_run()
            self.aio().run_world_blocking(duration_ns)
            return
        scheduler.steps_left -= 1
        if scheduler.steps_left < 0:
            scheduler.run_out_of_steps()
        for stretch_ns in self.stretches(duration_ns):
            self.strands.drive(None if stretch_ns is None else scheduler.deadline(stretch_ns))

    def stretches(self, duration_ns: int | None) -> Iterator[int | None]:
        """Yield how long to run: as long as was asked, and then for what `on_rest` adds, until that meets no fault."""
        yield duration_ns
        fired = -1
        while self.on_rest and not self.scheduler.settled and fired < (fired := len(self.trace.firings)):
            for hook in self.on_rest:
                hook()
            yield None if duration_ns is None else 0

    def check_may_run(self) -> None:
        if isinstance(self.strands.current, Aside):
            raise InputError("an observer or an on_exit function cannot sleep or run the world; spawn a process")
        if self.strands.life is not None:
            raise InputError("only the subject's own body can run the world; a process waits with world.sleep")

    def settle(self) -> None:
        scheduler = self.scheduler
        scheduler.check_open()
        for hook in () if scheduler.halted else self.on_settle:
            hook()
        self.points.partitions.heal()
        if not scheduler.settled:
            self.journal.note(scheduler.now_ns, "Settled", {})
        scheduler.settle()

    def close(self, clean_up: Callable[[Callable[[], object]], None]) -> None:
        """After the verdicts: unwind the processes, then release what they and the world hold."""
        with _closing(self), self.resources as resources:
            for life in self.supervisor.lives:
                for action in life.exits:
                    resources.callback(clean_up, action)
            try:
                self.scheduler.close()
            finally:
                for hook in self.on_unwind:
                    hook()
                self.strands.leave()
                self.supervisor.injections.clear()  # their tracebacks would leave finalisers to a later world
                here.kernel = None  # what is released may be real, and wait in real time
        self.scheduler.raise_interrupt()


class _Here(RealLocal):
    kernel: Kernel | None = None
    """The world whose clock this thread reads."""
    served: Kernel | None = None
    """The world whose store backend is running, on the real clock."""
    closing: Kernel | None = None
    """The world whose cleanup is running."""
    stopped: Kernel | None = None
    """The world that waits for a debugger."""


here = _Here()


@contextmanager
def _closing(kernel: Kernel) -> Iterator[None]:
    outer, here.closing = here.closing, kernel
    try:
        yield
    finally:
        here.closing = outer


@contextmanager
def real_world() -> Iterator[None]:
    """Step out of the world, for a store backend, whose timeouts and threads are real."""
    kernel, served = here.kernel, here.served
    here.kernel, here.served = None, kernel or served
    try:
        yield
    finally:
        here.kernel, here.served = kernel, served
