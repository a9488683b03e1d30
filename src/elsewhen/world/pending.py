"""A wait that a task may await or not: `await world.sleep(1)` lets other tasks run, and `world.sleep(1)` blocks."""

from __future__ import annotations

import sys
from collections.abc import Callable, Coroutine, Generator
from typing import Any

from elsewhen.world.compat.frames import raise_in
from elsewhen.world.core.awaiting import Done
from elsewhen.world.core.collector import collector
from elsewhen.world.core.kernel import Kernel


class Pending(Coroutine[Any, Any, None]):
    """A coroutine which, if its strand drops it unused, waits in the blocking way there and then."""

    def __init__(self, kernel: Kernel, coroutine: Coroutine[Any, Any, None], block: Callable[[], None]) -> None:
        self._kernel = kernel
        self._strand = kernel.strands.current
        self._coroutine = coroutine
        self._block: Callable[[], None] | None = block
        self.__name__ = coroutine.__name__  # type: ignore[attr-defined]

    def block(self) -> Done:
        block = self._block
        self.close()
        if block is not None:
            block()
        return Done()

    def __await__(self) -> Generator[Any, None, None]:
        return self._used().__await__()

    def send(self, value: Any) -> Any:
        return self._used().send(value)

    def throw(self, *error: Any) -> Any:
        return self._used().throw(*error)

    def close(self) -> None:
        self._used().close()

    def __del__(self) -> None:
        kernel = self._kernel
        if self._block is None:
            return
        if kernel.strands.current is not self._strand or kernel.scheduler.closed or collector.running:
            self.close()
            return
        try:
            self.block()
        except BaseException as error:  # the world has ended, and the code after the wait must not run
            kernel.resources.callback(raise_in(sys._getframe(1), error))

    def _used(self) -> Coroutine[Any, Any, None]:
        self._block = None
        return self._coroutine
