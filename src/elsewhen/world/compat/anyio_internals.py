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


def worker_locals(loop: object, scope: Any, *, shielded: bool) -> Callable[[bool], None]:
    """Return the switch for what `anyio.from_thread` looks for in a worker thread."""
    backend, claims = sys.modules[BACKEND], []
    seen_scope = (scope._parent_scope or scope) if shielded else scope

    def switch(on: bool) -> None:
        if on:
            claims.append(backend.claim_worker_thread(backend.AsyncIOBackend, loop))
            claims[-1].__enter__()
            backend.threadlocals.current_cancel_scope = seen_scope
        else:
            claims.pop().__exit__(None, None, None)
            del backend.threadlocals.current_cancel_scope

    return switch


def forget_tasks(is_over: Callable[[Any], bool]) -> None:
    """anyio forgets a task in a callback. If that never runs, it keeps the task's whole world alive."""
    states = getattr(sys.modules.get(BACKEND), "_task_states", {})
    for task in list(filter(is_over, list(states))):
        del states[task]
