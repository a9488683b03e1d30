"""Keeping what a thousand worlds print, log and warn of off the screen."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from elsewhen.world.debugging.watching import unseen_replays
from elsewhen.world.details.logs import silence

_STDOUT, _STDERR = 1, 2


@contextmanager
def muted(*, heard: Collection[str] = (), handlers: Iterable[logging.Handler] = ()) -> Iterator[Callable[[], None]]:
    """Drop prints, warnings, and logs bound for the terminal or for `handlers`. Yield a function that repeats each
    distinct warning once, for afterwards.

    `heard` names what the subject itself listens to, and so must be left alone: `prints` or `warnings`.
    """
    held: dict[object, tuple[Any, ...]] = {}

    def hold(*warning: Any, **_: object) -> None:
        held.setdefault(warning[1:4], warning[:4])  # the message, then its category, file and line

    def repeat_warnings() -> None:
        for warning in held.values():
            warnings.warn_explicit(*warning)

    with ExitStack() as stack:
        stack.enter_context(unseen_replays())
        for handler in (*handlers, *_terminal_handlers()):
            handler.addFilter(silence)
            stack.callback(handler.removeFilter, silence)
        if "warnings" not in heard:
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = hold
        if "prints" not in heard:
            _mute_prints(stack)
        yield repeat_warnings


@contextmanager
def stdout_kept_clear() -> Iterator[None]:
    """Send to stderr all that a subject writes to stdout, even from C or a child process."""
    with _redirected(_STDOUT, _STDERR), redirect_stdout(sys.stderr):
        yield


def _mute_prints(stack: ExitStack) -> None:
    """Descriptors are redirected as well as Python's streams, since workers and child processes inherit them."""
    sink = stack.enter_context(open(os.devnull, "w", encoding="utf-8", errors="ignore"))  # noqa: SIM115
    stack.enter_context(_redirected(_STDOUT, sink.fileno()))
    stack.enter_context(_redirected(_STDERR, sink.fileno()))
    out: Any = _Gate("stdout", sink, stack.close)
    err: Any = _Gate("stderr", sink, stack.close)
    stack.enter_context(redirect_stdout(out))
    stack.enter_context(redirect_stderr(err))


class _Gate:
    """Stands for a muted stream. Whatever keeps hold of it, as a new log handler does, gets the real one later."""

    def __init__(self, name: str, sink: TextIO, unmute: Callable[[], None]) -> None:
        self._name = name
        self._real: TextIO = getattr(sys, name)
        self._sink = sink
        self._unmute = unmute

    def __getattr__(self, name: str) -> Any:
        if hasattr(getattr(sys.gettrace(), "__self__", None), "set_trace"):
            self._unmute()  # a breakpoint has stopped here, and its prompt must be seen
        if not self._sink.closed:
            return getattr(self._sink, name)
        current = getattr(sys, self._name)
        return getattr(self._real if current is self else current, name)


@contextmanager
def _redirected(descriptor: int, to: int) -> Iterator[None]:
    _flush()
    original = os.dup(descriptor)
    os.dup2(to, descriptor)
    try:
        yield
    finally:
        _flush()
        os.dup2(original, descriptor)
        os.close(original)


def _flush() -> None:
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with suppress(OSError, ValueError):
            stream.flush()


def _terminal_handlers() -> Iterator[logging.Handler]:
    terminal = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.StreamHandler) and handler.stream in terminal:
                yield handler
