"""State that an adapter keeps for one world."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from elsewhen.world import World
from elsewhen_spi import InputError

State = TypeVar("State")


def attached(world: World, key: str, make: Callable[[], State]) -> State:
    """Return what was made for this key, making it the first time. It lives on the world, so it dies with it."""
    if not isinstance(world, World):
        raise InputError(f"the first argument must be the World, not {world!r}")
    kept: dict[str, State] = vars(world).setdefault(__name__, {})
    if key not in kept:
        kept[key] = make()
    return kept[key]
