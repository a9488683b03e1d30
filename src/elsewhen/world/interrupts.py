"""Remembering a Ctrl-C, so that a bare `except:` in the subject cannot keep a search going."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from elsewhen.world.core.kernel import here
from elsewhen.world.core.real_thread import RealLocal


class _Pending(RealLocal):
    interrupt: KeyboardInterrupt | None = None
    is_kept = False


_pending = _Pending()


@contextmanager
def interrupts_kept() -> Iterator[None]:
    earlier = signal.getsignal(signal.SIGINT)
    if _pending.is_kept or not callable(earlier) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            earlier(number, frame)
        except KeyboardInterrupt as interrupt:
            _pending.interrupt = interrupt
            if here.kernel is not None:
                here.kernel.scheduler.escape(interrupt)
            raise

    signal.signal(signal.SIGINT, handle)
    try:
        _pending.is_kept = True
        yield
    finally:
        _pending.interrupt, _pending.is_kept = None, False
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def interrupts_forgotten() -> Iterator[None]:
    """At a debugger's prompt, Ctrl-C only clears the line."""
    earlier = _pending.interrupt
    try:
        yield
    finally:
        _pending.interrupt = earlier


def raise_pending_interrupt() -> None:
    if _pending.interrupt is not None:
        raise _pending.interrupt
