"""The private parts of anyio's asyncio backend that a world relies on. Importing this does not import anyio."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from elsewhen.world.compat.patching import require

BACKEND = "anyio._backends._asyncio"
REPEATED_CANCEL = "_deliver_cancellation"
"""The name of the callback that a cancel scope schedules again and again, until its tasks have gone."""


def checked_backend() -> Any:
    backend = sys.modules[BACKEND]
    require(backend, "AsyncIOBackend", "CancelScope", "claim_worker_thread", "threadlocals", "_task_states")
    require(backend.AsyncIOBackend, "run_sync_in_worker_thread")
    require(backend.CancelScope, REPEATED_CANCEL)
    return backend


def as_a_worker(loop: object, scope: Any, shielded: bool, function: Callable[..., Any], *args: Any) -> Any:
    """Call a function with the thread-locals in place that `anyio.from_thread` looks for."""
    backend = sys.modules[BACKEND]
    with backend.claim_worker_thread(backend.AsyncIOBackend, loop):
        backend.threadlocals.current_cancel_scope = (scope._parent_scope or scope) if shielded else scope
        try:
            return function(*args)
        finally:
            del backend.threadlocals.current_cancel_scope


def forget_tasks(is_over: Callable[[Any], bool]) -> None:
    """anyio forgets a task in a callback. If that never runs, it keeps the task's whole world alive."""
    states = getattr(sys.modules.get(BACKEND), "_task_states", {})
    for task in list(filter(is_over, list(states))):
        del states[task]
