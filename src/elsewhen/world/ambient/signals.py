"""`signal` for each life. No handler of a process is really installed, and no signal to itself is really sent."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from elsewhen.world.compat.cpython import redirected
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core.kernel import Kernel, here, real_world
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.real_thread import real_thread
from elsewhen.world.core.scheduler import TIMER, Entry, nanoseconds
from elsewhen.world.threads.identities import is_virtual
from elsewhen_stores.faults.kinds import SECOND_NS


def patches() -> list[Patch]:
    inner = sys.modules["_signal"]  # the functions of `signal` call it, under whatever name they are held
    stand_ins: list[tuple[object, str, Callable[..., Any]]] = [
        (inner, "signal", _install),
        (inner, "getsignal", _installed),
        (os, "kill", _kill),
        (signal, "raise_signal", _raise),
        (signal, "pthread_kill", _kill_thread),
        (signal, "alarm", _alarm),
        (signal, "setitimer", _set_timer),
    ]
    return [
        redirected(owner, name, partial(_in_a_process, each)) for owner, name, each in stand_ins if hasattr(owner, name)
    ]


def _in_a_process(virtual: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any) -> Any:
        kernel = here.kernel
        if kernel is not None and kernel.strands.life is not None:
            return virtual(kernel, kernel.strands.life, real, *args)
        return real(real_thread.ident, *args[1:]) if virtual is _kill_thread and is_virtual(args[0]) else real(*args)

    return stand_in


def _install(kernel: Kernel, life: Incarnation, real: object, number: int, handler: object) -> object:
    thread = kernel.strands.current.thread()
    if thread.is_thread or thread.is_request:
        raise ValueError("signal only works in main thread of the main interpreter")
    if signal.Signals(number).name in ("SIGKILL", "SIGSTOP"):
        raise OSError(22, "Invalid argument")
    if not callable(handler) and handler not in (signal.SIG_DFL, signal.SIG_IGN):
        raise TypeError("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object")
    earlier = _installed(kernel, life, real, number)
    kernel.signals.set(life, number, handler)
    return earlier


def _installed(kernel: Kernel, life: Incarnation, real: object, number: int) -> object:
    handler = kernel.signals.get(life, number)
    return signal.default_int_handler if number == signal.SIGINT and handler is signal.SIG_DFL else handler


def _raise(kernel: Kernel, life: Incarnation, real: object, number: int) -> None:
    if number == signal.SIGINT and _installed(kernel, life, real, number) is signal.default_int_handler:
        with real_world():  # it is a Ctrl-C, which is the test's
            signal.raise_signal(number)

    elif number and not kernel.scheduler.closed:
        kernel.signals.send(life, number, may_raise=True)


def _kill(kernel: Kernel, life: Incarnation, real: Callable[[int, int], None], pid: int, number: int) -> None:
    if pid == os.getpid():
        _raise(kernel, life, real, number)
    else:
        real(pid, number)


def _kill_thread(kernel: Kernel, life: Incarnation, real: object, ident: int, number: int) -> None:
    _raise(kernel, life, real, number)


def _alarms(kernel: Kernel) -> dict[Incarnation, tuple[Entry, int, float]]:
    """By life: the job, its time and the interval."""
    return {}


def _alarm(kernel: Kernel, life: Incarnation, real: Any, seconds: int) -> int:
    left, _ = _set_timer(kernel, life, real, signal.ITIMER_REAL, seconds)
    return max(round(left), int(left > 0))


def _set_timer(kernel: Kernel, life: Incarnation, real: Any, which: int, seconds: float, interval: float = 0.0) -> Any:
    def ring(_: None) -> None:
        _set_timer(kernel, life, real, which, interval, interval)
        kernel.strands.end_job()
        kernel.signals.send(life, signal.SIGALRM, may_raise=False)

    if which != signal.ITIMER_REAL:  # the others count the processor's time, of which none passes
        return 0.0, 0.0
    scheduler, earlier = kernel.scheduler, kernel.state[_alarms].pop(life, None)
    if duration_ns := nanoseconds(float(seconds)):
        due_ns = scheduler.deadline(duration_ns)
        kernel.state[_alarms][life] = (
            scheduler.schedule(due_ns, TIMER, life.unfrozen_owner, ring, None),
            due_ns,
            interval,
        )
    if earlier is None:
        return 0.0, 0.0
    scheduler.cancel(earlier[0])
    return (earlier[1] - scheduler.now_ns) / SECOND_NS, earlier[2]
