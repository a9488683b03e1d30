"""Locks and conditions that wait in virtual time. Events, semaphores, barriers and queues are built on those.

The locks stay real, so they work as ever outside a world. Only the waiting is ours.
"""

from __future__ import annotations

import _thread
import sys
import threading
from contextlib import suppress
from types import BuiltinMethodType
from typing import Any, NamedTuple

from elsewhen.world.compat.cpython import methods
from elsewhen.world.compat.patching import Patch, stored_attribute, wrapped
from elsewhen.world.compat.threading_internals import (
    OWNERS_QUESTIONS,
    RLock,
    is_owned,
    lock_of,
    reacquire,
    release_fully,
    waiters_of,
)
from elsewhen.world.core.kernel import Kernel, here, real_world
from elsewhen.world.core.processes import IN_EFFECT, Incarnation
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen.world.core.sites import is_library, is_users
from elsewhen.world.core.strands import Strand
from elsewhen.world.core.waits import Meaning, Wait, WaitQueue
from elsewhen.world.threads.points import SyncPoints
from elsewhen.world.uncontrolled.seeing import Started

_REAL_THREAD_GRACE_SECONDS = 2.0


class Grace(NamedTuple):
    """How long to wait in real time, for a real thread that knows nothing of virtual time."""

    seconds: float | None
    is_whole: bool
    """Whether that is the whole wait, as it is in an effect."""


def real_grace(kernel: Kernel, timeout: float | None) -> Grace | None:
    if not (kernel.state[Started].threads and (IN_EFFECT.get() or kernel.trace.has_escaped_by_thread)):
        return None
    if IN_EFFECT.get():
        return Grace(timeout, True)
    return Grace(_REAL_THREAD_GRACE_SECONDS if timeout is None else min(timeout, _REAL_THREAD_GRACE_SECONDS), False)


class _Locks:
    """The locks that were taken in one world."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.holders: dict[Any, tuple[Strand, str]] = {}
        """For each, the strand and the file of the code that took it."""
        self._queues: dict[object, WaitQueue] = {}
        self.points = kernel.state[SyncPoints]
        self.has_woken = False
        """Whether the running strand has woken another since it last released a lock."""
        kernel.supervisor.on_end.append(self._free_libraries)
        kernel.on_unwind.append(self._free_all)

    def is_taken(self, lock: Any) -> bool:
        """Whether another part of this world holds a lock."""
        if lock not in self.holders:
            return False
        if isinstance(lock, RLock):
            return is_owned(lock) and self.holders[lock][0].thread() is not self._kernel.strands.current.thread()
        return isinstance(lock, _thread.LockType) and lock.locked()

    def refuse_if_taken(self, lock: Any) -> None:
        """At a debugger's prompt. A driver that a fault has stopped holds its connection's lock."""
        if self.is_taken(lock):
            raise RuntimeError("the world stands still at the debugger's prompt, and holds a lock that this needs")

    def wait_until_free(self, lock: Any, duration_ns: int | None) -> bool:
        scheduler = self._kernel.scheduler
        deadline_ns = None if duration_ns is None else scheduler.now_ns + duration_ns
        while self.is_taken(lock):
            queue = self._queues.setdefault(lock, WaitQueue(self._kernel.waits, "a lock", Meaning.STUCK))
            queue.holder = self.holders[lock][0]
            if not queue.wait(None if deadline_ns is None else max(0, deadline_ns - scheduler.now_ns)):
                return False
        return True

    def freed(self, lock: object) -> None:
        self.holders.pop(lock, None)
        # All try again, in their order, so that one that dies in the meantime takes nothing with it.
        if lock in self._queues:
            self._queues.pop(lock).wake()
            self.has_woken = True

    def _free_libraries(self, life: Incarnation) -> None:
        """A library's locks would vanish with a dead process's memory. The user's own may stand for more."""
        self._break([lock for lock, (strand, file) in self.holders.items() if strand.life is life and is_library(file)])

    def _free_all(self) -> None:
        """A lock that outlives the world must not be left taken by one of its processes."""
        self._break([lock for lock, (strand, _) in self.holders.items() if strand.life is not None])

    def _break(self, locks: list[Any]) -> None:
        for lock in locks:
            with suppress(RuntimeError):
                release_fully(lock)
            self.freed(lock)


def patches() -> list[Patch]:
    return [
        _lock_methods(_thread.LockType),
        _lock_methods(RLock),
        wrapped(threading.Condition, "wait", _condition_wait),
        *map(_condition_method, ("acquire", "release")),
    ]


def _lock_methods(cls: Any) -> Patch:
    real_acquire, real_release, reentrant = cls.acquire, cls.release, cls is RLock

    def acquire(self: Any, blocking: bool = True, timeout: float = -1) -> Any:
        kernel = here.kernel
        if kernel is None:
            if here.stopped is not None and blocking and not reentrant:
                here.stopped.state[_Locks].refuse_if_taken(self)
            return real_acquire(self, blocking, timeout)
        locks = kernel.state[_Locks]
        if timeout != -1:
            real_acquire(_thread.allocate_lock() if not reentrant else cls(), blocking, timeout)  # it may refuse them
        locks.points.before(sys._getframe(1))
        taken = self in locks.holders and locks.is_taken(self)
        if taken and not (blocking and locks.wait_until_free(self, None if timeout < 0 else nanoseconds(timeout))):
            return False
        acquired = real_acquire(self, blocking, timeout)  # only a real thread can be in the way now
        if acquired:
            locks.holders[self] = kernel.strands.current, sys._getframe(1).f_code.co_filename
        return acquired

    def release(self: Any, *exc_info: object) -> None:
        kernel = here.kernel
        if kernel is None:
            real_release(self)
            return
        locks = kernel.state[_Locks]
        if reentrant and locks.is_taken(self) and not kernel.scheduler.closed:
            raise RuntimeError("cannot release un-acquired lock")
        try:
            real_release(self)
        except RuntimeError:
            if not kernel.scheduler.closed:  # a dead process is being unwound, and its death has freed the lock
                raise
        if not (reentrant and is_owned(self)):
            locks.freed(self)
            caller, is_shared = sys._getframe(1), kernel.strands.life in locks.points.threaded
            if locks.has_woken or (is_shared and is_users(caller.f_code.co_filename)):
                locks.has_woken = False
                locks.points.after(caller)

    def asking(real: Any) -> Any:
        def ask(self: Any) -> Any:
            answer = real(self)
            return type(answer)() if here.kernel and here.kernel.state[_Locks].is_taken(self) else answer

        return ask

    questions = {name: asking(getattr(cls, name)) for name in OWNERS_QUESTIONS if reentrant}
    return methods(
        cls, {"acquire": acquire, "__enter__": acquire, "release": release, "__exit__": release, **questions}
    )


def _condition_method(name: str) -> Patch:
    """A condition keeps its lock's methods. One that is older than the session would keep the real ones."""

    def get(self: Any) -> object:
        if name not in vars(self):
            raise AttributeError(name)
        kept = vars(self)[name]
        return getattr(kept.__self__, name) if isinstance(kept, BuiltinMethodType) else kept

    return stored_attribute(threading.Condition, name, get)


class _Sleeper:
    """What `Condition.notify` finds among its waiters."""

    def __init__(self, kernel: Kernel, wait: Wait) -> None:
        self._kernel = kernel
        self._wait = wait

    def release(self) -> None:
        if not self._wait.wake():
            raise RuntimeError("this waiter has gone")  # on which `notify` turns to the next
        if self._kernel.strands.is_on_its_thread():
            self._kernel.state[_Locks].has_woken = True


def _condition_wait(real: Any) -> Any:
    def wait(self: Any, timeout: float | None = None) -> Any:
        kernel = here.kernel
        if kernel is None:
            return real(self, timeout)
        if grace := real_grace(kernel, timeout):
            with real_world():
                if (notified := real(self, grace.seconds)) or grace.is_whole:
                    return notified
        return _wait_for_notice(kernel, self, timeout)

    return wait


def _wait_for_notice(kernel: Kernel, condition: Any, timeout: float | None) -> bool:
    if not is_owned(condition):
        raise RuntimeError("cannot wait on un-acquired lock")
    wait, locks, lock, waiters = (
        Wait(kernel.waits, condition),
        kernel.state[_Locks],
        lock_of(condition),
        waiters_of(condition),
    )
    waiters.append(sleeper := _Sleeper(kernel, wait))
    state = release_fully(condition)
    locks.freed(lock)
    locks.has_woken = False
    try:
        duration_ns = None if timeout is None else nanoseconds(max(0.0, float(timeout)))
        # `as_completed` waits for no time, again and again, until its deadline is in the past.
        return wait.block(locks.points.cost_of_a_turn() if duration_ns == 0 else duration_ns)
    finally:
        if sleeper in waiters:
            waiters.remove(sleeper)
        locks.wait_until_free(lock, None)
        reacquire(condition, state)
        locks.holders[lock] = kernel.strands.current, threading.__file__
