"""Breaking a world that is stuck in real time."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import gc
import math
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

from elsewhen.world.core.errors import Halted, WorldFailure
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.real_thread import real_thread
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import is_ours, parked_site
from elsewhen_spi import InputError

VARIABLE = "ELSEWHEN_WATCHDOG"
_DEFAULT_SECONDS = 60.0
_SECONDS_ONCE_TRIPPED = 2.0  # a search may meet the same hang in hundreds of worlds
_TICK_SECONDS = 0.1
_DEBUGGERS = ("pydevd", "debugpy")
_SIGNAL = getattr(signal, "SIGURG", None)  # ignored by default, and SIGALRM is pytest-timeout's


class _Watch:
    """The watch on one thread's session."""

    def __init__(self, limit: float) -> None:
        self.kernel: Kernel | None = None
        self._limit = limit
        self._thread = real_thread.ident
        self._progress: object = None
        self._since = 0.0
        self._tripped: Kernel | None = None
        self.by_signal = False

    def check(self, now: float) -> None:
        kernel = self.kernel
        progress = kernel and (kernel, kernel.scheduler.steps_left)
        if kernel is None or progress != self._progress or _is_debugging(frame := _frame_of(self._thread)):
            self._progress, self._since = progress, now
        elif now - self._since > self._limit:
            self._trip(kernel, frame)
            self._since, self._limit = now, min(self._limit, _SECONDS_ONCE_TRIPPED)

    def interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._tripped is not None and self._tripped is self.kernel:
            raise Halted

    def _trip(self, kernel: Kernel, frame: FrameType | None) -> None:
        site = parked_site(frame)
        who = "the subject" if kernel.strands.life is None else f"process {kernel.strands.life.name}"
        message = f"{who} was stuck in real time{f' at {site}' if site else ''}; {VARIABLE} sets the limit in seconds"
        if self._tripped is None:
            print(_account(kernel, message, frame), file=sys.stderr, flush=True)
        self._tripped = kernel
        kernel.trace.see(Sighting("a wait in real time", None, True, site), locate=False)
        kernel.fail(WorldFailure("watchdog", message, certain=False))
        if self.by_signal and _SIGNAL is not None:
            signal.pthread_kill(self._thread, _SIGNAL)
        else:  # this ends a busy loop, but cannot end a system call
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread), ctypes.py_object(Halted))


class _Patrol:
    """One thread for all watches. It ends by itself, and `threading` does not know of it."""

    def __init__(self) -> None:
        self.watches: dict[int, _Watch] = {}
        self._start_thread = _thread.start_new_thread
        self._lock = _thread.allocate_lock()
        self._running_in: int | None = None

    def ensure_running(self) -> None:
        with self._lock:
            if self._running_in != os.getpid():
                self._running_in = os.getpid()
                self._start_thread(self._run, ())

    def _run(self) -> None:
        ticks = 0  # counted, so that time spent suspended is not held against the world
        never = _thread.allocate_lock()  # `time.sleep` may be somebody's mock
        never.acquire()
        while not never.acquire(timeout=_TICK_SECONDS):
            ticks += 1
            with self._lock:
                if not self.watches:
                    self._running_in = None
                    return
            for watch in list(self.watches.values()):
                watch.check(ticks * _TICK_SECONDS)


_patrol = _Patrol()


def forget_watches() -> None:
    """For a forked process, which has no patrol, and perhaps a lock that the parent's held."""
    global _patrol
    _patrol = _Patrol()


def move_into(kernel: Kernel | None) -> None:
    """Put this thread in a world, or in none. The watchdog minds only the time that is spent in one."""
    here.kernel = kernel
    if watch := _patrol.watches.get(real_thread.ident):
        watch.kernel = kernel


@contextlib.contextmanager
def watched() -> Iterator[None]:
    limit, thread = _limit(), real_thread.ident
    if thread in _patrol.watches or limit == math.inf:
        yield
        return
    watch = _patrol.watches[thread] = _Watch(limit)
    try:
        if _SIGNAL is not None and thread == threading.main_thread().ident:
            earlier = signal.signal(_SIGNAL, watch.interrupt)
            watch.by_signal = True
        _patrol.ensure_running()
        yield
    finally:
        del _patrol.watches[thread]
        if watch.by_signal and _SIGNAL is not None:
            signal.signal(_SIGNAL, signal.SIG_DFL if earlier is None else earlier)


def _limit() -> float:
    text = os.environ.get(VARIABLE, "").strip()
    with contextlib.suppress(ValueError):
        if (seconds := float(text or _DEFAULT_SECONDS)) >= 0:
            return seconds or math.inf
    raise InputError(f"{VARIABLE} must be a number of seconds, or 0 for no watchdog, not {text!r}")


def _frame_of(thread: int) -> FrameType | None:
    """Python 3.11 can collect garbage while it holds the lock on its threads, which a finaliser then waits for."""
    pauses = sys.version_info < (3, 12) and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        return sys._current_frames().get(thread)
    finally:
        if pauses:
            gc.enable()


def _is_debugging(frame: FrameType | None) -> bool:
    if any(name in sys.modules for name in _DEBUGGERS):
        return True
    return frame is not None and any(
        outer.f_globals.get("__name__") in ("bdb", "pdb") for outer, _ in traceback.walk_stack(frame)
    )


def _account(kernel: Kernel, message: str, frame: FrameType | None) -> str:
    lines = [f"elsewhen watchdog: {message}", *_stack(frame)]
    for parked, strand in list(kernel.strands.parked.items()):
        life = strand.life
        lines += [f"Parked: {'the subject' if life is None else f'process {life.name}'}", *_stack(parked.gr_frame)]
    draws = [f"  {firing.draw!r}" for firing in kernel.trace.firings]
    return "\n".join([*lines, "Draws so far:", *(draws or ["  none"])])


def _stack(frame: FrameType | None) -> list[str]:
    entries = [entry for entry in traceback.extract_stack(frame) if not is_ours(entry.filename)] if frame else []
    return [text.rstrip("\n") for text in traceback.format_list(entries)]
