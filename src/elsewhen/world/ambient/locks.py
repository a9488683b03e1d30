"""Locks and conditions that wait in virtual time. Events, semaphores, barriers and queues are built on those.

The locks stay real, so they work as ever outside a world. Only the waiting is ours.
"""

from __future__ import annotations

import _thread
import sys
import threading
from types import BuiltinMethodType
from typing import Any

from greenlet import getcurrent

from elsewhen.world.compat.cpython import methods
from elsewhen.world.compat.patching import Patch, stored_attribute, wrapped
from elsewhen.world.core.current import IN_EFFECT, here, real_world
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen.world.core.waits import Wait
from elsewhen.world.uncontrolled.seeing import see_unfaulted

_REAL_THREAD_GRACE_SECONDS = 2.0
_UNFAULTED = "passes no fault point, so races around it are not searched"

_RLock: Any = _thread.RLock
_is_owned = _RLock._is_owned


def patches() -> list[Patch]:
    return [
        _lock_methods(_thread.LockType),
        _lock_methods(_RLock),
        wrapped(threading.Condition, "wait", _condition_wait),
        *map(_condition_method, ("acquire", "release")),
    ]


def _lock_methods(cls: Any) -> Patch:
    real_acquire, real_release, reentrant = cls.acquire, cls.release, cls is _RLock

    def acquire(self: Any, blocking: bool = True, timeout: float = -1) -> Any:
        kernel = here.kernel
        if kernel is None:
            return real_acquire(self, blocking, timeout)
        taken = self in kernel.ambient.holders and _is_taken(kernel, self)
        if taken and not (blocking and _wait_until_free(kernel, self, None if timeout < 0 else nanoseconds(timeout))):
            return False
        acquired = real_acquire(self, blocking, timeout)  # only a real thread can be in the way now
        if acquired:
            file = sys._getframe(1).f_code.co_filename
            kernel.ambient.holders[self] = _thread_of(kernel), kernel.current, file
        return acquired

    def release(self: Any, *exc_info: object) -> None:
        real_release(self)
        kernel = here.kernel
        if kernel is not None and not (reentrant and _is_owned(self)):
            kernel.ambient.freed(self)

    return methods(cls, {"acquire": acquire, "__enter__": acquire, "release": release, "__exit__": release})


def _thread_of(kernel: Kernel) -> object:
    """Stand in for the thread's identity: a life's tasks all run on its loop's one thread."""
    strand = kernel.strand
    if strand is None:
        return getcurrent()
    return strand.crew if strand.on_loop else strand


def _is_taken(kernel: Kernel, lock: Any) -> bool:
    """Whether another part of this world holds a lock."""
    holder = kernel.ambient.holders.get(lock)
    if holder is None:
        return False
    if isinstance(lock, _RLock):
        return bool(_is_owned(lock)) and holder[:2] != (_thread_of(kernel), kernel.current)
    return isinstance(lock, _thread.LockType) and lock.locked()


def _wait_until_free(kernel: Kernel, lock: Any, duration_ns: int | None) -> bool:
    scheduler = kernel.scheduler
    deadline_ns = None if duration_ns is None else scheduler.now_ns + duration_ns
    while _is_taken(kernel, lock):
        wait = Wait(kernel, lock)
        kernel.ambient.queues.setdefault(lock, []).append(wait)
        if not wait.block(None if deadline_ns is None else max(0, deadline_ns - scheduler.now_ns)):
            return False
    return True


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
        kernel, sleeper = self._kernel, self._wait.life
        if not self._wait.wake():
            raise RuntimeError("this waiter has gone")  # on which `notify` turns to the next
        if kernel.is_on_its_thread() and sleeper not in (None, kernel.current):
            see_unfaulted("waking another process through threading", "sync", _UNFAULTED)


def _condition_wait(real: Any) -> Any:
    def wait(self: Any, timeout: float | None = None) -> Any:
        kernel = here.kernel
        if kernel is None:
            return real(self, timeout)
        if kernel.ambient.threaded and (IN_EFFECT.get() or kernel.trace.has_escaped_by_thread):
            # The notice may come from the real thread, which knows nothing of virtual time.
            grace = _REAL_THREAD_GRACE_SECONDS if timeout is None else min(timeout, _REAL_THREAD_GRACE_SECONDS)
            with real_world():
                if IN_EFFECT.get():
                    return real(self, timeout)
                if real(self, grace):
                    return True
        return _wait_for_notice(kernel, self, timeout)

    return wait


def _wait_for_notice(kernel: Kernel, condition: Any, timeout: float | None) -> bool:
    if not condition._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    wait, lock = Wait(kernel, condition), condition._lock
    sleeper = _Sleeper(kernel, wait)
    condition._waiters.append(sleeper)
    state = condition._release_save()
    kernel.ambient.freed(lock)
    try:
        return wait.block(None if timeout is None else nanoseconds(max(0.0, float(timeout))))
    finally:
        if sleeper in condition._waiters:
            condition._waiters.remove(sleeper)
        _wait_until_free(kernel, lock, None)
        condition._acquire_restore(state)
        kernel.ambient.holders[lock] = _thread_of(kernel), kernel.current, threading.__file__
