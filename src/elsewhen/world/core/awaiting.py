"""Recognising async code without importing asyncio, and telling `await world.sleep(1)` from `world.sleep(1)`."""

from __future__ import annotations

import inspect
from collections.abc import Generator
from opcode import opmap
from types import FrameType
from typing import Any

from elsewhen_spi import InputError

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_FILLER = opmap["CACHE"], opmap["EXTENDED_ARG"]
_UNUSED = opmap["POP_TOP"], opmap["RETURN_VALUE"]


class Done:
    """What a call returns once it has blocked, in case it is awaited after all."""

    def __await__(self) -> Generator[Any, None, None]:
        yield from ()


def is_unstarted(result: object) -> bool:
    """Whether a function's result is work that is still to be run. A task or future is under way already."""
    if inspect.isawaitable(result):
        return not hasattr(result, "add_done_callback") and not isinstance(result, Done)
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise InputError(f"{result!r} would never run: use a plain or `async def` function, with no `yield`")
    return False


def awaits_result(caller: FrameType) -> bool:
    """Whether the call that a frame is making is the operand of an `await`."""
    return _next_operation(caller) == opmap["GET_AWAITABLE"]


def uses_result(caller: FrameType) -> bool:
    """Whether a coroutine awaits the call that it is making, or hands it on, say to `gather`."""
    return bool(caller.f_code.co_flags & _ASYNC) and _next_operation(caller) not in _UNUSED


def _next_operation(frame: FrameType) -> int:
    code, at = frame.f_code.co_code, frame.f_lasti + 2
    while code[at] in _FILLER:
        at += 2
    return code[at]
