"""Overhearing the standard `logging`.

A handler of ours would silence the last resort, make `basicConfig` do nothing, and miss loggers that do not propagate.
So two methods are wrapped instead. Neither is on the stack while a handler emits, since some count the frames.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from elsewhen.world.cleanup import is_unwinding
from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.core.details import Logged
from elsewhen.world.core.kernel import here
from elsewhen.world.details.inert import is_inert, stand_in
from elsewhen.world.details.keeper import Keeper
from elsewhen.world.uncontrolled.seeing import unwatched

_MOST_CHARACTERS = 4_000


def patches() -> list[Patch]:
    return [wrapped(logging.Filterer, "filter", _filtering), wrapped(logging.LogRecord, "getMessage", _formatting)]


def silence(record: logging.LogRecord) -> bool:
    """The filter that mutes a handler."""
    return False


def _keeper() -> Keeper | None:
    kernel = here.kernel
    return None if kernel is None or kernel.trace.details is None else kernel.state[Keeper]


def _filtering(real: Callable[..., Any]) -> Callable[..., Any]:
    def filtered(self: logging.Filterer, record: logging.LogRecord) -> Any:
        if is_unwinding():
            return False
        if (keeper := _keeper()) is None:
            return real(self, record)
        own = logging.Filterer()  # `silence` would hide what the others have made of the record
        own.filters = [each for each in self.filters if each is not silence]
        is_silent = len(own.filters) < len(self.filters)
        answer = real(own if is_silent else self, record)
        with unwatched():
            try:  # noqa: SIM105
                _hear(keeper, self, record, answer)
            except Exception:  # a record may be anything at all, and the world must go on as it does unheard
                pass
        return False if is_silent else answer

    return filtered


def _hear(keeper: Keeper, filterer: logging.Filterer, record: logging.LogRecord, answer: object) -> None:
    passed = answer if isinstance(answer, logging.LogRecord) else record  # from Python 3.12 a filter may swap it
    if isinstance(filterer, logging.Logger):
        logged = Logged(
            keeper.place(), str(passed.name), int(passed.levelno), str(passed.levelname), passed.pathname, passed.lineno
        )
        if not (answer and keeper.keep(logged)):
            return
    elif filterer.filters and record in keeper.logged:  # a handler's filter may have taken a secret out
        logged = keeper.logged.pop(record)  # if it was swapped, what other handlers make of it no longer counts
    else:
        return
    keeper.logged[passed] = logged
    logged.text, logged.error = _text_of(passed)[:_MOST_CHARACTERS], _error_of(passed)[:_MOST_CHARACTERS]


def _formatting(real: Callable[..., str]) -> Callable[..., str]:
    def get_message(self: logging.LogRecord) -> str:
        text = real(self)
        if (keeper := _keeper()) is not None and type(self).__hash__ is not None and self in keeper.logged:
            keeper.logged[self].text = text[:_MOST_CHARACTERS]  # a handler has run what we would not
        return text

    return get_message


def _text_of(record: logging.LogRecord) -> str:
    message, args = record.msg, record.args
    try:
        if is_inert(message) and is_inert(args):
            return str(record.getMessage())
        shown = stand_in(args)
        return str(stand_in(message)) % shown if args else str(stand_in(message))
    except Exception:  # the arguments do not fit the message
        return f"{stand_in(message)} % {stand_in(args)!r}"


def _error_of(record: logging.LogRecord) -> str:
    error = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
    if error is None:
        return ""
    said = str(error) if is_inert(error) else ""
    return f"{type(error).__name__}: {said}" if said else type(error).__name__
