"""The ids that hold a time, a machine's address or a process id. Those of chance alone need only `randomness.py`."""

from __future__ import annotations

import functools
import os
import sys
import uuid
from collections.abc import Callable
from hashlib import sha256
from types import FunctionType
from typing import Any

from elsewhen.world.compat.cpython import redirected, rerouted
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core.kernel import Kernel, here, real_world
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.fresh_imports import is_imported_once

_MULTICAST = 1 << 40  # marks an address that no network card has
_PROCESS_ID = 1

# These functions never go back before the last time that they saw, which they keep in their module.
_FRESH = dict.fromkeys(("_last_timestamp", "_last_timestamp_v6", "_last_timestamp_v7", "_generate_time_safe"))


def _memories(kernel: Kernel) -> dict[object, dict[str, Any]]:
    return {}


def patches() -> list[Patch]:
    return [
        *(rerouted(uuid, name, _timed) for name in ("uuid1", "uuid6", "uuid7") if hasattr(uuid, name)),
        rerouted(uuid, "getnode", _getnode),
        redirected(os, "getpid", _getpid),
    ]


def _timed(real: FunctionType) -> Callable[..., uuid.UUID]:
    """Run the standard library's own code, on a copy of its module that belongs to the running life."""

    def make(*args: Any, **kwargs: Any) -> Any:
        kernel = here.kernel
        if kernel is None:
            return real(*args, **kwargs)
        if _is_for_an_import():
            with real_world():
                return _on(vars(uuid) | _FRESH | {"getnode": functools.partial(_node, None)}, real)(*args, **kwargs)
        # Time stands still between operations, so processes that give one node would collide if they counted apart.
        life = kernel.strands.life if (args[0] if args else kwargs.get("node")) is None else None
        memories, whose = kernel.state[_memories], life
        if whose not in memories:
            memories[whose] = vars(uuid) | _FRESH | {"getnode": lambda: uuid.getnode()}  # which may be mocked later
        return _on(memories[whose], real)(*args, **kwargs)

    return make


def _on(module: dict[str, Any], function: FunctionType) -> FunctionType:
    return FunctionType(function.__code__, module, argdefs=function.__defaults__)


def _getnode(real: FunctionType) -> Callable[[], int]:
    def getnode() -> Any:
        kernel = here.kernel
        return real() if kernel is None else _node(None if _is_for_an_import() else kernel.strands.life)

    return getnode


def _node(life: Incarnation | None) -> int:
    """Each process has a clock of its own, and so counts as a machine of its own."""
    name = "" if life is None else life.name
    return int.from_bytes(sha256(name.encode(errors="surrogatepass")).digest()[:6]) | _MULTICAST


def _is_for_an_import() -> bool:
    """What a module makes as it is imported outlives the world, and would shift the first world's ids alone."""
    caller = sys._getframe(2).f_back  # past the stand-in and the rerouted function
    return here.kernel is not None and is_imported_once(here.kernel, caller)


def _getpid(real: Callable[[], int]) -> Callable[[], int]:
    """It stays real for all but `make_msgid`, since code signals by it and detects a fork by it."""

    def getpid() -> int:
        caller = None if here.kernel is None else sys._getframe().f_back
        return _PROCESS_ID if caller is not None and caller.f_globals.get("__name__") == "email.utils" else real()

    return getpid
