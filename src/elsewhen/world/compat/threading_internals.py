"""The private parts of `threading` that a world relies on."""

from __future__ import annotations

import _thread
import gc
import sys
import threading
from contextvars import Context
from types import SimpleNamespace
from typing import Any

from elsewhen.world.compat.patching import require

RLock: Any = _thread.RLock

require(RLock, "_is_owned", "_release_save", "_acquire_restore")
require(threading.Condition(), "_is_owned", "_release_save", "_acquire_restore", "_lock", "_waiters")
require(threading, "_counter")
require(threading.Thread(name="probe"), "_started", "_ident", "_target")

_HANDLE = next(
    (name for name in ("_os_thread_handle", "_handle") if hasattr(threading.Thread(name="probe"), name)), None
)
"""From Python 3.13 on, what says whether a thread is over."""
_is_owned = RLock._is_owned
OWNERS_QUESTIONS = [name for name in ("_is_owned", "_recursion_count") if hasattr(RLock, name)]
"""A reentrant lock's methods whose answer is 0 or False for any thread but its holder."""
LOCKS_BY_ADDRESS = "_AcquireFutures."
"""It takes the locks of several futures in an order that differs from run to run."""
THREAD_NUMBERS = threading, "_counter"


def is_started(thread: Any) -> bool:
    if not hasattr(thread, "_started"):
        raise RuntimeError("thread.__init__() not called")
    return bool(thread._started.is_set())


def mark_started(thread: Any, ident: int) -> None:
    thread._ident = thread._native_id = ident
    thread._started.set()


def mark_over(thread: Any) -> None:
    """So that the real `join` and `is_alive` answer for it, once the world's have gone."""
    if _HANDLE is None:
        thread._is_stopped = True
    else:
        setattr(
            thread, _HANDLE, SimpleNamespace(is_done=lambda: True, join=lambda timeout=None: None, ident=thread.ident)
        )


def work_of(thread: Any) -> object:
    """Return the function that a thread was given, or else its class."""
    return getattr(thread, "_target", None) or (
        thread.function if isinstance(thread, threading.Timer) else type(thread)
    )


def context_of(thread: Any) -> Context:
    """From Python 3.14 on, a thread can be given one."""
    given = getattr(thread, "_context", None) if sys.version_info >= (3, 14) else None
    return given if isinstance(given, Context) else Context()


def arguments_of(local: threading.local) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return what a thread-local was made with, which its `__init__` gets again in each thread."""
    held = gc.get_referents(local)
    keywords = (each for each in held if type(each) is dict and each and all(type(key) is str for key in each))
    return next((each for each in held if type(each) is tuple), ()), next(keywords, {})


def is_owned(lock: Any) -> bool:
    """For a reentrant lock or a condition: whether this real thread holds it."""
    return bool(_is_owned(lock) if isinstance(lock, RLock) else lock._is_owned())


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
