"""Putting aside the event loop and the task that a world is started from."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def outer_loop_aside() -> Iterator[None]:
    """The caller may be in a task of a real event loop, or of another world's. The new world is in neither."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is None:
        yield
        return
    loop = asyncio._get_running_loop()
    task = None if loop is None else asyncio.current_task(loop)
    try:
        if task is not None:  # from Python 3.14 on a thread has one current task, whatever the loop
            asyncio._leave_task(loop, task)
        asyncio._set_running_loop(None)
        yield
    finally:  # Ctrl-C can come between any two steps, and leave the world's loop and task in place
        left = asyncio._get_running_loop()
        if left is not None and (stray := asyncio.current_task(left)) is not None:
            asyncio._leave_task(left, stray)
        asyncio._set_running_loop(loop)
        if task is not None:
            asyncio._enter_task(loop, task)
