"""The private parts of `concurrent.futures` that a world relies on."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from elsewhen.world.compat.patching import require

require(ThreadPoolExecutor(1, "elsewhen"), "_max_workers", "_shutdown", "_threads", "_thread_name_prefix")
require(ThreadPoolExecutor(1, "elsewhen"), "_create_worker_context" if sys.version_info >= (3, 14) else "_initializer")


def name_prefix_of(executor: Any) -> str:
    """The default one ends in a count of all pools so far, which would differ from world to world."""
    prefix = str(getattr(executor, "_thread_name_prefix", "asyncio"))
    return "ThreadPoolExecutor-0" if prefix.startswith("ThreadPoolExecutor-") else prefix


def most_workers(executor: Any) -> float:
    return float(getattr(executor, "_max_workers", math.inf))


def is_shut_down(executor: Any) -> bool:
    return bool(getattr(executor, "_shutdown", False))


def has_real_threads(executor: Any) -> bool:
    return bool(executor._threads)


def initializer_of(executor: Any) -> Callable[[], object] | None:
    if not isinstance(executor, ThreadPoolExecutor):
        return None
    if sys.version_info >= (3, 14):
        return executor._create_worker_context().initialize
    function, args = executor._initializer, executor._initargs
    return None if function is None else lambda: function(*args)
