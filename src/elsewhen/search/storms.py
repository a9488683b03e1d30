"""The dense, random rest of a swarm world."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from elsewhen.search.shapes import Shape, Step, shape_of
from elsewhen.search.sizes import Sizes
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, Action
from elsewhen_stores.faults.points import Point

_LEAST_RATE, _MOST_RATE = 0.05, 0.6
_RECOVERY_RATE = 0.5
_AFTERSHOCK_RATE = 0.35
_AFTERSHOCK_POINTS = 4
_ECHO_RATE = 0.75


class Terrain(NamedTuple):
    """What every storm of one search knows of the calm world."""

    rates: Mapping[str, float | None]
    sizes: Sizes
    shapes: frozenset[Shape]
    points: int


class StormSpec(NamedTuple):
    seed: int
    most: int
    """How many draws the world may have."""
    banned: frozenset[Step]
    """Steps of failures that are known already."""
    polling_ns: int | None


class Storm:
    """One world's weather. Leaving out some kinds and some shapes keeps faults from masking one another."""

    def __init__(self, terrain: Terrain, spec: StormSpec, opening: Sequence[FaultDraw]) -> None:
        self._terrain = terrain
        self._spec = spec
        chance = self._chance = random.Random(spec.seed).random
        share = 0.5 if chance() < 0.6 else 1.0
        self._kinds = [kind for kind in terrain.rates if chance() < share] or [opening[-1].kind]
        self._rate = _LEAST_RATE * (_MOST_RATE / _LEAST_RATE) ** chance()
        self._aftershocks = _AFTERSHOCK_POINTS if chance() < 0.5 else 0
        if terrain.points * _LEAST_RATE > spec.most and chance() < 0.5:
            self._rate = spec.most / terrain.points  # thin enough to last to the end of a long world
        self._focused = chance() < 0.5
        self._menus: dict[tuple[Shape, frozenset[str]], tuple[float, list[str]]] = {}
        last = opening[-1]
        self._shaken = {last.process: self._aftershocks}
        # An outage meets each retry with the same fault, which independent draws would seldom do.
        self._echoes: dict[tuple[object, ...], str] | None = None
        if chance() < 0.4:
            self._echoes = {(last.process, last.op, last.target, last.event): last.kind}

    def gap(self) -> int:
        return 0

    def choose(self, point: Point) -> Sequence[FaultDraw]:
        chance, place = self._chance, (shape_of(point), point.kinds)
        rate, kinds = self._menus.get(place) or self._menu(*place)
        if (
            self._echoes
            and (again := self._echoes.pop(point.name, None))
            and again in point.kinds
            and chance() < _ECHO_RATE
        ):
            self._echoes[point.name] = again
            return [self._draw(again, point)]
        if shaken := self._shaken.get(point.process):
            self._shaken[point.process] = shaken - 1
            rate = max(rate, _AFTERSHOCK_RATE)
        if not kinds or chance() >= rate:
            return ()
        if not shaken:
            self._shaken[point.process] = self._aftershocks
        kind = self._one_of(kinds)
        if self._echoes is not None:
            self._echoes[point.name] = kind
        # A pause can share its point with another fault, which then strikes once others have run.
        if KINDS[kind].action is Action.HOLD and chance() < 0.25:
            partner = self._one_of(kinds)
            if KINDS[kind].precedes(KINDS[partner]):
                return [self._draw(kind, point), self._draw(partner, point)]
        return [self._draw(kind, point)]

    def _draw(self, kind: str, point: Point) -> FaultDraw:
        return point.draw(kind, self._terrain.sizes.venture(kind, point, self._chance, self._spec.polling_ns))

    def _one_of(self, kinds: list[str]) -> str:
        weights = [self._terrain.rates[kind] or 1.0 for kind in kinds]
        roll = self._chance() * sum(weights)
        for kind, weight in zip(kinds, weights, strict=True):
            roll -= weight
            if roll < 0:
                return kind
        return kinds[-1]

    def _menu(self, shape: Shape, fitting: frozenset[str]) -> tuple[float, list[str]]:
        kinds = [kind for kind in self._kinds if kind in fitting and (kind, shape) not in self._spec.banned]
        rate = self._rate
        if self._focused:
            kinds, rate = [kind for kind in kinds if self._chance() < 0.5], min(2 * rate, 0.8)
        if shape not in self._terrain.shapes:
            rate = max(rate, _RECOVERY_RATE)
        menu = self._menus[shape, fitting] = rate, kinds
        return menu
