"""What only CPython's frames and code objects can tell or do."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from opcode import opmap
from types import CodeType, FrameType
from typing import Any

from elsewhen.world.compat.patching import Undo, require

require(opmap, "CACHE", "EXTENDED_ARG", "GET_AWAITABLE", of="Python's opcodes")

_FILLER = opmap["CACHE"], opmap["EXTENDED_ARG"]


def awaits_result(caller: FrameType) -> bool:
    """Whether the call that a frame is making is the operand of an `await`."""
    code, at = caller.f_code.co_code, caller.f_lasti + 2
    while code[at] in _FILLER:
        at += 2
    return code[at] == opmap["GET_AWAITABLE"]


def is_sole_holder(method: FrameType) -> bool:
    """Whether nothing but a method's own frame refers to its `self`."""
    probe = _holding(object())
    return _references(method) <= _references(probe.gi_frame)


def _holding(self: object) -> Any:
    yield


def _references(method: FrameType) -> int:
    return sys.getrefcount(method.f_locals["self"])


def raise_in(frame: FrameType, error: BaseException) -> Undo:
    """Raise an error in a frame as soon as it goes on, for a finaliser, whose own errors Python drops.

    Only a trace function can do that, and Python then stops tracing. The result puts the earlier tracer back.
    """

    def trace(*_: object) -> None:
        raise error

    earlier = sys.gettrace()
    frame.f_trace, frame.f_trace_opcodes = trace, True
    sys.settrace(lambda *_: None)
    return lambda: sys.settrace(earlier)


def marked_async(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make frameworks take a plain function that returns a coroutine for an `async def`."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    function.__code__ = _flagged_async(function.__code__)
    return function


@functools.cache
def _flagged_async(code: CodeType) -> CodeType:
    return code.replace(co_flags=code.co_flags | inspect.CO_COROUTINE)
