"""`time` and `datetime` on the world's clock."""

from __future__ import annotations

import datetime
import functools
import sys
import time
from collections.abc import Callable
from typing import Any

from elsewhen.world.ambient.native import redirected
from elsewhen.world.ambient.patching import Patch, Undo, attribute
from elsewhen.world.ambient.presence import collector, here
from elsewhen.world.kernel import Kernel
from elsewhen.world.scheduler import nanoseconds
from elsewhen.world.sites import is_ours
from elsewhen_spi import InputError
from elsewhen_stores.draws import SECOND_NS

# Operations take no time, so a loop that watches the clock would stop it for good.
_FREE_READINGS = 100_000
_READING_NS = 1_000_000


def patches() -> list[Patch]:
    return [
        _wall_clock,
        redirected(time, "sleep", _sleep),
        redirected(time, "ctime", functools.partial(_now_by_default, time.time)),
        redirected(time, "asctime", functools.partial(_now_by_default, time.localtime)),
        *(redirected(time, name, functools.partial(_steady, False)) for name in ("monotonic", "perf_counter")),
        *(redirected(time, name, functools.partial(_steady, True)) for name in ("monotonic_ns", "perf_counter_ns")),
    ]


def _wall_clock() -> Undo:
    """time-machine reaches every reader of the wall clock, `datetime` included. We tell it the time."""
    if "freezegun" in sys.modules and datetime.datetime.__name__ == "FakeDatetime":
        raise InputError("a world keeps its own clock, and cannot start while freezegun has frozen time")
    time_machine = _time_machine()
    stack = time_machine.traveller_stack
    real: Callable[[], int] = stack[-1].time_ns if stack else time_machine.escape_hatch.time.time_ns

    def time_ns() -> int:
        kernel = here.kernel
        if kernel is None:
            try:
                return real()
            except ValueError:  # the session ended while another thread was on its way here
                return time.time_ns()
        if kernel.clock_points or kernel.ambient.readings >= _FREE_READINGS:
            caller = sys._getframe(1)
            if is_ours(caller.f_code.co_filename) or caller.f_globals.get("__name__") == "logging":
                return kernel.clock_ns(point=False)  # a draw must not depend on the log level
        _notice_spinning(kernel)
        return kernel.clock_ns(point=not collector.running)

    travel = time_machine.travel(0, tick=False)
    # Other threads read the clock meanwhile, so the traveller must have ours from the moment that it exists.
    undo_class = attribute(time_machine.Traveller, "time_ns", staticmethod(time_ns))()
    try:
        travel.start().time_ns = time_ns
    finally:
        undo_class()
    undo: Undo = travel.stop
    return undo


@functools.cache
def _time_machine() -> Any:
    """Import it without the quarter of a second that it spends importing pytest, unless pytest is in use."""
    hidden = "pytest" not in sys.modules
    if hidden:
        sys.modules["pytest"] = None  # type: ignore[assignment]
    try:
        import time_machine
    finally:
        if hidden:
            del sys.modules["pytest"]
    return time_machine


def _steady(in_ns: bool, real: Callable[[], float]) -> Callable[[], float]:
    def read() -> float:
        kernel = here.kernel
        if kernel is None or collector.running:  # Hypothesis times the collector from inside it
            return real()
        _notice_spinning(kernel)
        return kernel.scheduler.now_ns if in_ns else kernel.scheduler.now_ns / SECOND_NS

    return read


def _now_by_default(now: Callable[[], object], real: Callable[..., str]) -> Callable[..., str]:
    def spell_out(*when: object) -> str:
        return real(now()) if here.kernel is not None and when in ((), (None,)) else real(*when)

    return spell_out


def _sleep(real: Callable[[float], None]) -> Callable[[float], None]:
    def sleep(seconds: float, /) -> None:
        kernel = here.kernel
        if kernel is None or not 0 <= seconds < float("inf"):
            real(seconds)  # which refuses such a length in its own words
        else:
            kernel.sleep(nanoseconds(float(seconds)))

    return sleep


def _notice_spinning(kernel: Kernel) -> None:
    ambient, scheduler = kernel.ambient, kernel.scheduler
    if ambient.read_at_step != scheduler.steps_left:
        ambient.readings = 0
    elif ambient.readings < _FREE_READINGS:
        ambient.readings += 1
    else:
        kernel.sleep(_READING_NS)
        ambient.readings = _FREE_READINGS
    ambient.read_at_step = scheduler.steps_left
