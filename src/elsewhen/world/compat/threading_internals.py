"""The private parts of `threading` and `concurrent.futures` that a world relies on."""

from __future__ import annotations

import _thread
import threading
from typing import Any

from elsewhen.world.compat.patching import require

RLock: Any = _thread.RLock

require(RLock, "_is_owned", "_release_save", "_acquire_restore")
require(threading.Condition(), "_is_owned", "_release_save", "_acquire_restore", "_lock", "_waiters")


def is_owned(lock: Any) -> bool:
    """For a reentrant lock or a condition: whether this real thread holds it."""
    return bool(lock._is_owned())


def release_fully(lock: Any) -> Any:
    """Release a lock or a condition however often it was taken, and return what `reacquire` needs."""
    return getattr(lock, "_release_save", lock.release)()


def reacquire(condition: Any, state: Any) -> None:
    condition._acquire_restore(state)


def lock_of(condition: Any) -> Any:
    return condition._lock


def waiters_of(condition: Any) -> Any:
    """Return the deque whose items `notify` calls `release` on. One that raises `RuntimeError` is passed over."""
    return condition._waiters
