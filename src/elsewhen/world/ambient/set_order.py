"""The order of sets, and `hash`, from the world's seed."""

from __future__ import annotations

from elsewhen.world.ambient.patching import Patch


class SetOrder:
    def __init__(self, seed: int, variant: int) -> None:
        self.seed, self.variant = seed, variant


def patches() -> list[Patch]:
    return []
