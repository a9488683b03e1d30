"""Collecting each world's garbage as soon as it has ended, while it is still in the processor's cache.

Left alone, the collector starts in the middle of a world, finds its objects alive, and comes back to them much later.
"""

from __future__ import annotations

import gc
import itertools

from elsewhen.world.compat.patching import Patch, Undo

_OBJECTS = 4000
"""How many more objects may be made before the collector starts by itself. Python's own figure is 700 or 2,000."""
_WORLDS_TO_MIDDLE, _WORLDS_TO_OLDEST = 32, 8192
_worlds = itertools.count(1)


def patches() -> list[Patch]:
    return [_wait_longer]


def _wait_longer() -> Undo:
    usual = gc.get_threshold()[0]
    if 0 < usual < _OBJECTS:
        gc.set_threshold(_OBJECTS)

    def undo() -> None:
        if gc.get_threshold()[0] == _OBJECTS:
            gc.set_threshold(usual)

    return undo


def collect_garbage() -> None:
    """Call this between worlds. The collector may then never start by itself, so older objects get their turn here."""
    if gc.isenabled() and gc.get_threshold()[0]:
        number = next(_worlds)
        gc.collect(0 if number % _WORLDS_TO_MIDDLE else 1 if number % _WORLDS_TO_OLDEST else 2)
