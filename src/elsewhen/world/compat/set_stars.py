"""`[*s]`, `(*s,)` and `f(x, *s)`, which from Python 3.13 are one instruction that reads the set's table.

`sys.monitoring` stops at that instruction alone, and its operand is exchanged for a list.
"""

from __future__ import annotations

import dis
import functools
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from elsewhen.world.compat.patching import Undo
from elsewhen.world.compat.set_layout import address_in, depths, put_in, set_in, top_of_stack
from elsewhen.world.core.kernel import here
from elsewhen.world.core.sites import is_ours
from elsewhen_spi import InputError

_LIST_EXTEND = dis.opmap["LIST_EXTEND"]
_TOOLS = (4, 3, 5, 2)  # the first two have no customary owner
_monitoring: Any = getattr(sys, "monitoring", None)
_applied: list[Stars] = []


def is_watched(code: CodeType) -> bool:
    return _monitoring is not None and _LIST_EXTEND in code.co_code[::2] and not is_ours(code.co_filename)


def set_trace(function: Any) -> None:
    sys.settrace(function)
    watch_stars_again()


def watch_stars_again() -> None:
    """On Python 3.13 a change of what is traced drops the events of watched code, so ask for them again."""
    for stars in _applied:
        stars.watch_again()


class Stars:
    def __init__(self, listed: Callable[[Any, FrameType], Any]) -> None:
        self._listed = listed
        self._tool = 0
        self._watched: weakref.WeakValueDictionary[int, CodeType] = weakref.WeakValueDictionary()
        self._depths: dict[int, tuple[weakref.ref[CodeType], dict[int, int]]] = {}
        self._checked = False

    def apply(self) -> Undo:
        free = [tool for tool in _TOOLS if _monitoring.get_tool(tool) is None]
        if not free:
            raise InputError("a world needs a sys.monitoring tool id to order its sets, and all are in use")
        tool = self._tool = free[0]
        events = _monitoring.events
        _monitoring.use_tool_id(tool, "elsewhen")
        try:
            if not self._checked:
                self._check_layout()
        except BaseException:
            self._undo()
            raise
        _monitoring.register_callback(tool, events.INSTRUCTION, self._before_instruction)
        for event in (events.PY_START, events.PY_RESUME):
            _monitoring.register_callback(tool, event, self._on_entry)
        _monitoring.set_events(tool, events.PY_START | events.PY_RESUME)
        _applied.append(self)
        return self._undo

    def watch_again(self) -> None:
        for code in list(self._watched.values()):
            _monitoring.set_local_events(self._tool, code, 0)
            self._watch(code)

    def _undo(self) -> None:
        events = _monitoring.events
        _applied[:] = [stars for stars in _applied if stars is not self]
        _monitoring.set_events(self._tool, 0)
        for event in (events.PY_START, events.PY_RESUME, events.INSTRUCTION):
            _monitoring.register_callback(self._tool, event, None)
        while self._watched:
            _monitoring.set_local_events(self._tool, self._watched.popitem()[1], 0)
        _monitoring.free_tool_id(self._tool)

    def _watch(self, code: CodeType) -> None:
        self._watched[id(code)] = code
        _monitoring.set_local_events(self._tool, code, _monitoring.events.INSTRUCTION)

    def _on_entry(self, code: CodeType, offset: int) -> object:
        if is_watched(code):
            self._watch(code)
        return _monitoring.DISABLE

    def _before_instruction(self, code: CodeType, offset: int) -> object:
        if code.co_code[offset] != _LIST_EXTEND:
            return _monitoring.DISABLE
        if here.kernel is not None:
            frame = sys._getframe(1)
            slot = top_of_stack(frame, self._depth(code, offset))
            items = set_in(slot)
            if items is not None and (listed := self._listed(items, frame)) is not items:
                put_in(slot, listed)
        return None

    def _depth(self, code: CodeType, offset: int) -> int:
        known = self._depths.get(id(code))
        if known is None:
            forget = functools.partial(self._depths.pop, id(code))
            known = self._depths[id(code)] = weakref.ref(code, forget), depths(code, _LIST_EXTEND)
        return known[1][offset]

    def _check_layout(self) -> None:
        """Find a known operand before any unknown one is touched."""
        operand, found = [None], []

        def probe() -> object:
            return [None, *operand]

        def look(code: CodeType, offset: int) -> None:
            if code.co_code[offset] == _LIST_EXTEND:
                found.append(address_in(top_of_stack(sys._getframe(1), self._depth(code, offset))))

        _monitoring.register_callback(self._tool, _monitoring.events.INSTRUCTION, look)
        self._watch(probe.__code__)
        probe()
        if found not in ([], [id(operand)]):  # nothing is monitored at a debugger's prompt
            raise InputError(f"elsewhen does not know the frames of Python {sys.version.split()[0]}")
        self._checked = bool(found)
