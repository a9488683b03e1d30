"""What a subject is handed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from elsewhen.world.cleanup import clean_up
from elsewhen.world.compat.frames import coroutine_uses_result
from elsewhen.world.core.awaiting import Done
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen.world.core.sightings import check_words
from elsewhen.world.events.decisions import decide
from elsewhen.world.events.deferred import Coroutines
from elsewhen.world.events.effects import Effects
from elsewhen.world.events.operations import History, OpenOperation
from elsewhen.world.events.store import new_store
from elsewhen.world.events.subscriptions import Subscriptions
from elsewhen.world.fresh_imports import EntryPoint
from elsewhen.world.rng import Rng
from elsewhen.world.seam import Seam
from elsewhen.world.threads.preemption import Preemption
from elsewhen.world.uncontrolled.inspection import Inspector
from elsewhen_spi import EventStore, InputError, Record, Unavailable
from elsewhen_spi.values import check_name
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import SECOND_NS

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LAST_YEAR = 2200  # 64 bits of nanoseconds run out in 2262


class World:
    """One deterministic run of a subject. Faults strike inside processes; the subject's body is the outside."""

    store: EventStore
    """An event store whose operations are fault points. Its records carry the world's time."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.store = new_store(kernel, kernel.state[Subscriptions])

    def __repr__(self) -> str:
        return f"<World with seed {self._kernel.seed}>"

    @cached_property
    def rng(self) -> Rng:
        """Random numbers that depend on the seed alone. `fork(label)` gives an independent stream."""
        return Rng(self._kernel.seed)

    def spawn(self, name: str, fn: Callable[..., object] | str, *args: Any, restart: bool = True) -> None:
        """Start a process. After a crash it starts again from `fn`, one second later.

        Given as "package.module:function", each life imports the package afresh, and so has its own globals.
        """
        if isinstance(fn, str):
            fn = EntryPoint(self._kernel, fn)
        if not callable(fn):
            raise InputError(f"process {name!r} needs a function to call, not {fn!r}")
        self._kernel.scheduler.check_open()
        self._kernel.supervisor.spawn(check_name(name, "a process's name"), fn, args, bool(restart))

    def kill(self, name: str) -> None:
        """Crash a process now, as the fault `crash` does. Nothing happens if it is not running."""
        kernel = self._kernel
        kernel.scheduler.check_open()
        if life := kernel.supervisor.running(name):
            kernel.waits.fail_on_a_ring(life)
            kernel.supervisor.kill(life, FaultDraw("crash", process=name))
            if life is kernel.strands.life:
                kernel.strands.park_for_good()

    def terminate(self, name: str) -> None:
        """Send a process SIGTERM, as the fault `terminate` does. Nothing happens if it is not running."""
        self._kernel.scheduler.check_open()
        if life := self._kernel.supervisor.running(name):
            self._kernel.signals.terminate(life, FaultDraw("terminate", process=name), may_raise=True)

    def preempt(self, *modules: ModuleType | str) -> None:
        """Let a search pause a thread between any two lines of these modules or packages."""
        if not modules:
            raise InputError("world.preempt needs a module, or its name")
        self._kernel.scheduler.check_open()
        for module in modules:
            self._kernel.state[Preemption].add(module)

    def effect(
        self,
        name: str,
        fn: Callable[Arguments, Result],
        *,
        key: Callable[..., object] | None = None,
        raises: Callable[[], BaseException] = Unavailable,
        idempotent: bool = False,
        faults: Iterable[str] | None = None,
    ) -> Callable[Arguments, Result]:
        """Wrap a callable as a fault point.

        `key` maps the arguments to a name for the call. `raises()` makes the error that a fault throws.
        `idempotent` says that a repeat does no harm, and `faults` lists the only kinds that may strike it.
        """
        return self._kernel.state[Seam].state(Effects).wrap(name, fn, key, raises, idempotent, faults)

    def operation(self, f: str, value: object = None, *, key: object = None) -> OpenOperation:
        """Journal a client's operation, for `linearizable`: `with world.operation("read", key="x") as op`.

        Set `op.value` to its result, or call `op.fail()` if it certainly did not happen. If the block raises or its
        process dies, it may take effect at any later time.
        """
        self._kernel.scheduler.check_open()
        return OpenOperation(self._kernel.state[History], f, value, key)

    def run(self, seconds: float | None = None) -> Any:
        """Let the processes work until all are idle, or `seconds` have passed. An async subject may await it."""
        return self._run(None if seconds is None else nanoseconds(seconds))

    def settle(self, seconds: float) -> Any:
        """Inject no more faults, end pauses and delays, restart the dead, and then run that long."""
        duration_ns = nanoseconds(seconds)
        self._kernel.settle()
        return self._run(duration_ns)

    def on_exit(self, fn: Callable[[], object]) -> None:
        """Call `fn` when this process ends, however it ends: for what an operating system would release."""
        if not callable(fn):
            raise InputError(f"on_exit needs a function to call, not {fn!r}")
        self._kernel.scheduler.check_open()
        life = self._kernel.strands.life
        if life is None:
            self._kernel.resources.callback(clean_up, fn)
        else:
            inspector = self._kernel.state.get(Inspector)
            life.exits.append(fn if inspector is None else inspector.watching_exit(life, fn))

    def enter(self, cm: AbstractContextManager[Result]) -> Result:
        """Enter a context manager that lives for this world and closes after its processes."""
        if not hasattr(cm, "__enter__"):
            advice = "; enter an async one with `async with`" if hasattr(cm, "__aenter__") else ""
            raise InputError(f"world.enter needs a context manager, not {cm!r}{advice}")
        return self._kernel.state[Seam].enter(cm)

    def sleep(self, seconds: float) -> Any:
        """Wait in virtual time: like `asyncio.sleep` if awaited, and otherwise like `time.sleep`."""
        kernel, duration_ns = self._kernel, nanoseconds(seconds)
        if kernel.strands.current.on_loop and coroutine_uses_result(sys._getframe(1)):
            return kernel.state[Seam].state(Coroutines).add(kernel.aio().sleep(duration_ns), "world.sleep")
        kernel.sleep(duration_ns)
        return Done() if kernel.strands.current.on_loop else None

    def time(self) -> float:
        """Return this process's clock, in seconds since the world began."""
        return self._kernel.clock_ns() / SECOND_NS

    def set_date(self, when: datetime | str) -> None:
        """Begin the wall clocks at a `datetime` or an ISO date, in UTC unless it says. `time` still counts from 0."""
        kernel = self._kernel
        kernel.scheduler.check_open()
        if kernel.supervisor.has_started:
            raise InputError("call world.set_date before any process starts")
        kernel.epoch_ns = _since_1970_ns(when) - kernel.scheduler.now_ns

    def decide(self, name: str, rule: Callable[[list[Record]], Result]) -> Result:
        """Return `rule(view)` over what this process has received, and journal what truth would have given."""
        option: Result = decide(self._kernel, name, rule)
        return option

    def sometimes(self, label: str, condition: object) -> None:
        """Make the search UNKNOWN unless `condition` holds in some world, to show that a rare path really ran."""
        if callable(condition):
            raise InputError(f"sometimes({label!r}, ...) takes a condition's value; a function is always true")
        self._kernel.check_not_stale()
        if not self._kernel.scheduler.closed:
            trace = self._kernel.trace
            if condition:
                trace.first_held.setdefault(label, len(trace.trail.visits))
            trace.sometimes[label] = label in trace.first_held

    def allow(self, *what: str) -> None:
        """Accept things that the world does not control, by the words that a verdict or a note offers for them."""
        if not what:
            raise InputError('world.allow needs the words that a message offers, such as world.allow("thread")')
        self._kernel.trace.allowed.update(map(check_words, what))

    def _run(self, duration_ns: int | None) -> Any:
        kernel = self._kernel
        if kernel.strands.current.on_loop and coroutine_uses_result(sys._getframe(2)):
            kernel.check_may_run()
            return kernel.state[Seam].state(Coroutines).add(kernel.aio().run_world(duration_ns), "world.run")
        kernel.run(duration_ns)
        return Done() if kernel.strands.current.on_loop else None


def _since_1970_ns(when: object) -> int:
    advice = 'world.set_date takes a datetime or an ISO date such as "2026-03-01T09:30"'
    try:
        moment = datetime.fromisoformat(when.isoformat() if isinstance(when, date) else when)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InputError(f"{advice}, not {when!r}") from None
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    if since.days < 0 or moment.year > _LAST_YEAR:
        raise InputError(f"world.set_date takes a date from 1970 to {_LAST_YEAR}, not {when!r}")
    return since // timedelta(microseconds=1) * 1000


def kernel_of(world: World) -> Kernel:
    return world._kernel


def seam_of(world: World) -> Seam:
    if not isinstance(world, World):
        raise InputError(f"the first argument must be the World, not {world!r}")
    return world._kernel.state[Seam]
