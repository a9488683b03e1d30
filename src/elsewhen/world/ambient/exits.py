"""`atexit` for each life. What a library registers is for the whole interpreter, and stays so."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from elsewhen.world.compat.cpython import redirected
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core.kernel import here
from elsewhen.world.core.sites import is_users
from elsewhen.world.fresh_imports import is_imported_once


def patches() -> list[Patch]:
    return [redirected(atexit, "register", _registering), redirected(atexit, "unregister", _unregistering)]


def _registering(real: Callable[..., Any]) -> Callable[..., Any]:
    def register(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        kernel, caller = here.kernel, sys._getframe(1)
        if (
            kernel
            and kernel.strands.life
            and is_users(caller.f_code.co_filename)
            and not is_imported_once(kernel, caller)
        ):
            kernel.strands.life.at_exit.append(partial(function, *args, **kwargs))
            return function
        return real(function, *args, **kwargs)

    return register


def _unregistering(real: Callable[[Any], None]) -> Callable[[Any], None]:
    def unregister(function: Any, /) -> None:
        if here.kernel and (life := here.kernel.strands.life):
            life.at_exit[:] = [each for each in life.at_exit if each.func != function]
        real(function)

    return unregister
