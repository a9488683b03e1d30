"""Whether the cycle collector is at work. When that happens is no function of the seed, so nothing may come of it."""

from __future__ import annotations

from elsewhen.world.core.real_thread import RealLocal


class _Collector(RealLocal):
    running = False

    def before_others(self, phase: str, info: object) -> None:
        self.running = True

    def after_others(self, phase: str, info: object) -> None:
        self.running = phase == "start"


collector = _Collector()
