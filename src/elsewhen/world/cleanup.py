"""The user's code that runs after the verdicts, when the world refuses whatever it asks."""

from __future__ import annotations

import contextlib
import inspect
import sys
import traceback
from collections.abc import Callable
from typing import Any

from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.core.errors import WorldEnded
from elsewhen.world.core.kernel import here
from elsewhen_stores.faults.host import Crashed


def clean_up(action: Callable[[], object]) -> None:
    """Release something. With no loop left, an async function runs until it first has to wait."""
    with contextlib.suppress(WorldEnded):
        result = action()
        if inspect.iscoroutine(result):
            with contextlib.closing(result), contextlib.suppress(StopIteration):
                result.send(None)


def patches() -> list[Patch]:
    return [
        wrapped(sys, "unraisablehook", _finaliser_errors),
        wrapped(traceback, "print_exception", _printing),
    ]


def is_unwinding() -> bool:
    """Whether a process is being unwound after its world's end. Nothing that it reports then has happened."""
    kernel = here.kernel
    return kernel is not None and kernel.scheduler.closed


def _printing(real: Callable[..., None]) -> Callable[..., None]:
    def print_exception(*args: Any, **kwargs: Any) -> None:
        if not is_unwinding():
            real(*args, **kwargs)

    return print_exception


def _finaliser_errors(real: Callable[[Any], object]) -> Callable[[Any], None]:
    """Python prints and drops what a finaliser raises: our refusal of a dead process's generator, or a Ctrl-C."""

    def report(unraisable: Any) -> None:
        error = unraisable.exc_value
        if isinstance(error, KeyboardInterrupt) and here.kernel is not None:
            here.kernel.scheduler.escape(error)
        elif not isinstance(error, WorldEnded | Crashed):
            real(unraisable)

    return report
