"""Which world, if any, the running code is in."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from elsewhen.world.core.kernel import Kernel


class _Here(threading.local):
    kernel: Kernel | None = None
    """The world whose clock this thread reads."""
    served: Kernel | None = None
    """The world whose store backend is running, on the real clock."""


class _Collector(threading.local):
    """Whether the cycle collector is at work. When that happens is no function of the seed."""

    running = False

    def before_others(self, phase: str, info: object) -> None:
        self.running = True

    def after_others(self, phase: str, info: object) -> None:
        self.running = phase == "start"


here = _Here()
collector = _Collector()

IN_EFFECT: ContextVar[bool] = ContextVar("elsewhen_in_effect", default=False)


@contextmanager
def real_world() -> Iterator[None]:
    """Step out of the world, for a store backend, whose timeouts and threads are real."""
    kernel, served = here.kernel, here.served
    here.kernel, here.served = None, kernel or served
    try:
        yield
    finally:
        here.kernel, here.served = kernel, served
