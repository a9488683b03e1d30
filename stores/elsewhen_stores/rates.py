"""Choosing faults at random, each kind at its own rate."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from elsewhen_spi import InputError
from elsewhen_stores.corruption import corruptions
from elsewhen_stores.draws import KINDS, TIMED_KINDS, FaultDraw, check_choice
from elsewhen_stores.points import Point

PLAIN_RATE = 0.02

Chance: TypeAlias = Callable[[], float]
Sizer: TypeAlias = Callable[[str, Point, Chance], Mapping[str, Any]]


def check_rates(faults: Iterable[str] | Mapping[str, float]) -> dict[str, float | None]:
    """Return the kinds that can fire, in their fixed order, each with its rate if one was given."""
    if not isinstance(faults, Iterable):
        raise InputError(f"faults must be a list of kinds or a mapping from kinds to rates, not {faults!r}")
    named = [faults] if isinstance(faults, str) else list(faults)
    for kind in named:
        check_choice("fault kind", kind, KINDS)
    if not isinstance(faults, Mapping):
        return {kind: None for kind in KINDS if kind in named}
    for kind, rate in faults.items():
        if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 <= rate <= 1:
            raise InputError(f"the rate of {kind} must be a number from 0 to 1, not {rate!r}")
    return {kind: faults[kind] for kind in KINDS if faults.get(kind)}


def any_size(kind: str, point: Point, chance: Chance) -> Mapping[str, Any]:
    """Choose a fault's parameters with no knowledge of the subject: from a millisecond to 100 seconds."""
    if kind == "corrupt" and point.row is not None:
        changes = corruptions(point.row)
        return changes[int(chance() * len(changes))]
    if kind not in TIMED_KINDS or kind == "duplicate":
        return {}
    by_ns = (1 + int(chance() * 10)) * 10 ** (6 + int(chance() * 5))
    return {"by_ns": -by_ns if kind == "skew" and chance() < 0.5 else by_ns}


class RateChooser:
    """Strikes at most once at a point. Kinds with no rate of their own share 2% between them."""

    def __init__(self, seed: int, rates: Mapping[str, float | None], sizer: Sizer = any_size) -> None:
        # `random()` is the one method whose sequence Python promises to keep.
        self._chance = random.Random(seed if seed >= 0 else f"{seed}").random
        self._rates = rates
        self._sizer = sizer
        self._thresholds: dict[frozenset[str], tuple[float, list[tuple[float, str]]]] = {}

    def __call__(self, point: Point) -> Sequence[FaultDraw]:
        total, thresholds = self._thresholds.get(point.kinds) or self._share_out(point.kinds)
        roll = self._chance()
        if roll >= total:
            return ()
        kind = next(kind for threshold, kind in thresholds if roll < threshold)
        return (point.draw(kind, self._sizer(kind, point, self._chance)),)

    def _share_out(self, kinds: frozenset[str]) -> tuple[float, list[tuple[float, str]]]:
        fitting = {kind: rate for kind, rate in self._rates.items() if kind in kinds}
        shares = {kind: PLAIN_RATE / len(fitting) if rate is None else rate for kind, rate in fitting.items()}
        scale = max(1.0, sum(shares.values()))
        total, thresholds = 0.0, []
        for kind, share in shares.items():
            total += share / scale
            thresholds.append((total, kind))
        self._thresholds[kinds] = total, thresholds
        return total, thresholds
