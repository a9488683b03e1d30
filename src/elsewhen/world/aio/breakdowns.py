"""An error in the event loop's own workings: no bug of the user's, and nothing that their code can catch and hide."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from elsewhen.world.core.errors import WorldFailure, is_signal
from elsewhen.world.core.kernel import Kernel

Method = TypeVar("Method", bound=Callable[..., Any])


def break_down(kernel: Kernel, error: BaseException) -> WorldFailure:
    """End the world as UNKNOWN."""
    message = f"elsewhen's event loop broke, so this world proves nothing: {type(error).__name__}: {error}"
    failure = WorldFailure("internal", message, certain=False)
    failure.__cause__ = error
    kernel.fail(failure)
    return failure


def guarded(method: Method) -> Method:
    """For a method that lets no error of the user's out, of an object that has a `kernel`."""

    @functools.wraps(method)
    def guard(self: Any, *args: Any) -> Any:
        try:
            return method(self, *args)
        except Exception as error:
            if isinstance(error, WorldFailure) or is_signal(error):
                raise
            raise break_down(self.kernel, error) from error

    return cast(Method, guard)
