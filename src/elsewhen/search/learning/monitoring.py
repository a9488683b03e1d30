"""Following chosen code through `sys.monitoring`, which from Python 3.12 leaves all other code at full speed."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeAlias

from elsewhen.world.compat.set_stars import watch_stars_again
from elsewhen.world.core.real_thread import real_thread

Follower: TypeAlias = Callable[[int], object]
"""Given the offset of each instruction of one call, before it runs."""

_TOOL = 5  # Python keeps it for an optimiser that it does not have
_monitoring: Any = getattr(sys, "monitoring", None)


def monitor(wants: Callable[[CodeType], object], follow: Callable[[CodeType], Follower]) -> Callable[[], None] | None:
    """Follow this thread's calls of wanted code. Return what ends that, or None if it cannot be done this way."""
    if _monitoring is None or sys.gettrace() is not None:  # Python mixes up two tools that watch one function
        return None
    try:
        _monitoring.use_tool_id(_TOOL, "elsewhen")
    except ValueError:  # another thread's world has it
        return None
    events, thread = _monitoring.events, real_thread.ident
    watched: dict[int, CodeType] = {}
    calls: dict[int, Follower] = {}
    """By the id of the frame. Holding the frame itself would keep its locals alive."""

    def on_start(code: CodeType, offset: int) -> object:
        if id(code) not in watched:
            if not wants(code):
                return _monitoring.DISABLE
            watched[id(code)] = code
            _monitoring.set_local_events(_TOOL, code, events.INSTRUCTION)
        if real_thread.ident == thread:
            calls[id(sys._getframe(1))] = follow(code)
        return None

    def on_instruction(code: CodeType, offset: int) -> None:
        if real_thread.ident == thread and (follower := calls.get(id(sys._getframe(1)))):
            follower(offset)

    def stop() -> None:
        _monitoring.set_events(_TOOL, 0)
        for code in watched.values():
            _monitoring.set_local_events(_TOOL, code, 0)
        _monitoring.register_callback(_TOOL, events.PY_START, None)
        _monitoring.register_callback(_TOOL, events.INSTRUCTION, None)
        _monitoring.free_tool_id(_TOOL)
        watch_stars_again()

    _monitoring.register_callback(_TOOL, events.PY_START, on_start)
    _monitoring.register_callback(_TOOL, events.INSTRUCTION, on_instruction)
    _monitoring.set_events(_TOOL, events.PY_START)
    watch_stars_again()
    return stop
