"""The retry loop that several subjects share."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import elsewhen as ew

P = ParamSpec("P")
T = TypeVar("T")


def retried(world: ew.World, operation: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `operation` once a second until it is available."""
    while True:
        try:
            return operation(*args, **kwargs)
        except ew.Unavailable:
            world.sleep(1)
