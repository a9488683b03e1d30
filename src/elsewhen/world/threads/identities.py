"""Which thread the running strand is, as `get_ident` and `current_thread` tell it."""

from __future__ import annotations

import _thread
import functools
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from elsewhen.world.compat.cpython import redirected, rerouted
from elsewhen.world.compat.patching import Patch, in_world
from elsewhen.world.compat.threading_internals import THREAD_NUMBERS, mark_over, mark_started
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.waits import Meaning, WaitQueue

_FIRST_IDENT, _LAST_IDENT = 0x1E15_0000_0001, 0x1E15_FFFF_FFFF
_KEY = "_elsewhen_identity"


class Identity:
    """One thread of a process. A pool's thread lends its identity to one strand after another."""

    def __init__(self, kernel: Kernel, life: Incarnation | None, ident: int, name: str) -> None:
        self.life = life
        self.ident = ident
        self.locals: dict[int, tuple[object, dict[str, Any]]] = {}
        """By the id of each thread-local: a weak reference to it, and its attributes."""
        self.ended = WaitQueue(kernel.waits, "a thread to end", Meaning.IDLE)  # the thread speaks for its joiners
        self.name = name
        self.object: threading.Thread | None = None
        self.is_main = self._is_over = False

    @property
    def is_alive(self) -> bool:
        return not self._is_over and (self.life is None or self.life.alive)

    def thread(self) -> threading.Thread:
        return self.object or self.adopt(threading.Thread(name=self.name, daemon=False))

    def adopt(self, thread: threading.Thread) -> threading.Thread:
        self.object, vars(thread)[_KEY] = thread, self
        mark_started(thread, self.ident)
        return thread

    def stop(self) -> None:
        self._is_over = True
        self.ended.wake()

    def end(self) -> None:
        self.stop()
        if self.object is not None:
            mark_over(self.object)
            del vars(self.object)[_KEY]  # the object may outlive the world, and must not keep it
            self.object = None


class Identities:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._idents = itertools.count(_FIRST_IDENT)
        self._mains: dict[Incarnation, Identity] = {}
        self.unfinished: dict[Identity, None] = {}
        self.numbers: Counter[object] = Counter()
        """By life, how many threads have been given a default name."""
        kernel.supervisor.on_end.append(self._wake_joiners)
        kernel.resources.callback(self._close)

    def new(self, life: Incarnation | None, name: str) -> Identity:
        identity = Identity(self._kernel, life, next(self._idents), name)
        self.unfinished[identity] = None
        return identity

    def main_of(self, life: Incarnation) -> Identity:
        if life not in self._mains:
            self._mains[life] = self.new(life, "MainThread")
            self._mains[life].is_main, self._mains[life].ended.holder = True, life.main
        return self._mains[life]

    def end(self, identity: Identity) -> None:
        """Its thread-locals go first, since their finalisers run on it."""
        identity.locals.clear()
        del self.unfinished[identity]
        identity.end()

    def _wake_joiners(self, life: Incarnation) -> None:
        for identity in self.unfinished:
            if identity.life is life:
                identity.ended.wake()

    def _close(self) -> None:
        for identity in list(self.unfinished):
            self.end(identity)


def running_identity(kernel: Kernel) -> Identity | None:
    """Return None for the subject's body, which is the real thread."""
    strand = kernel.strands.current.thread()
    if strand.identity is None and strand.life is not None:
        identities = kernel.state[Identities]
        strand.identity = (
            identities.new(strand.life, "Thread") if strand.is_request else identities.main_of(strand.life)
        )
    identity: Identity | None = strand.identity
    return identity


def identity_of(thread: object) -> Identity | None:
    """Return None unless it is a thread of a world that is still running."""
    return vars(thread).get(_KEY)


def is_virtual(ident: int) -> bool:
    """Such an id must never reach the C library, which takes it for a pointer."""
    return _FIRST_IDENT <= ident <= _LAST_IDENT


def patches() -> list[Patch]:
    return [
        redirected(_thread, "get_ident", functools.partial(_in_a_process, lambda kernel, me: me.ident)),
        rerouted(threading, "current_thread", functools.partial(_in_a_process, lambda kernel, me: me.thread())),
        rerouted(threading, "main_thread", functools.partial(_in_a_process, _main_thread)),
        rerouted(threading, "enumerate", functools.partial(_in_a_process, _threads)),
        rerouted(threading, "active_count", functools.partial(_in_a_process, lambda *me: len(_threads(*me)))),
        in_world(*THREAD_NUMBERS, _number),
        *(
            [redirected(time, "pthread_getcpuclockid", _processor_clock)]
            if hasattr(time, "pthread_getcpuclockid")
            else []
        ),
    ]


def _in_a_process(virtual: Callable[[Kernel, Identity], Any], real: Callable[[], Any]) -> Callable[[], Any]:
    def stand_in() -> Any:
        kernel = here.kernel
        return real() if kernel is None or (me := running_identity(kernel)) is None else virtual(kernel, me)

    return stand_in


def _main_thread(kernel: Kernel, me: Identity) -> threading.Thread:
    return (me if me.life is None else kernel.state[Identities].main_of(me.life)).thread()


def _threads(kernel: Kernel, me: Identity) -> list[threading.Thread]:
    others = [each.thread() for each in list(kernel.state[Identities].unfinished) if each.life is me.life]
    return list(dict.fromkeys([_main_thread(kernel, me), *others]))


def _number(kernel: Kernel) -> int:
    numbers = kernel.state[Identities].numbers
    numbers[kernel.strands.life] += 1
    return numbers[kernel.strands.life]


def _processor_clock(real: Callable[[int], int]) -> Callable[[int], int]:
    return lambda ident: time.CLOCK_THREAD_CPUTIME_ID if is_virtual(ident) else real(ident)
