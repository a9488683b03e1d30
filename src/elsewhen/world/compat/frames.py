"""What only CPython's frames and code objects can tell or do."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from opcode import opmap, opname
from types import CodeType, FrameType
from typing import Any

from elsewhen.world.compat.patching import require
from elsewhen.world.core.sites import callers, is_ours

require(opmap, "CACHE", "EXTENDED_ARG", "GET_AWAITABLE", "POP_TOP", "RETURN_VALUE", of="Python's opcodes")

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_COLLECTING = ("LIST_APPEND", "SET_ADD", "MAP_ADD", "YIELD_VALUE")


def awaits_result(caller: FrameType) -> bool:
    """Whether the call that a frame is making is the operand of an `await`."""
    return next(_operations(caller)) == "GET_AWAITABLE"


def coroutine_uses_result(caller: FrameType) -> bool:
    """Whether a call's result is returned, alone or in a list, to a coroutine that awaits it or hands it on."""
    for frame in callers(caller):
        if is_ours(frame.f_code.co_filename):
            break
        first = next(_operations(frame))
        if frame.f_code.co_flags & _ASYNC:
            is_kept = frame is not caller and first.startswith("STORE_")
            return first not in ("POP_TOP", "RETURN_VALUE") and not is_kept
        endings = (each for each in _operations(frame) if each.startswith(("POP_TOP", "STORE_", "RETURN_")))
        if first not in _COLLECTING and next(endings, None) != "RETURN_VALUE":
            break
    return False


def _operations(frame: FrameType) -> Iterator[str]:
    """Yield those that follow the call which a frame is making."""
    names = (opname[number] for number in frame.f_code.co_code[frame.f_lasti + 2 :: 2])
    return (name for name in names if name not in ("CACHE", "EXTENDED_ARG"))


def is_sole_holder(method: FrameType) -> bool:
    """Whether nothing but a method's own frame refers to its `self`."""
    probe = _holding(object())
    return _references(method) <= _references(probe.gi_frame)


def _holding(self: object) -> Any:
    yield


def _references(method: FrameType) -> int:
    return sys.getrefcount(method.f_locals["self"])


def marked_async(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make frameworks take a plain function that returns a coroutine for an `async def`."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    function.__code__ = _flagged_async(function.__code__)
    return function


@functools.cache
def _flagged_async(code: CodeType) -> CodeType:
    return code.replace(co_flags=code.co_flags | inspect.CO_COROUTINE)
