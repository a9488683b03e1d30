"""Choosing faults at random, each kind at its own rate."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import accumulate
from typing import Any, TypeAlias

from elsewhen_spi import InputError
from elsewhen_stores.faults.corruption import corruptions
from elsewhen_stores.faults.draws import FaultDraw, check_choice
from elsewhen_stores.faults.kinds import KINDS
from elsewhen_stores.faults.points import Point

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
    if KINDS[kind].duration is None or kind == "duplicate":
        return {}
    by_ns = (1 + int(chance() * 10)) * 10 ** (6 + int(chance() * 5))
    return {"by_ns": -by_ns if kind == "skew" and chance() < 0.5 else by_ns}


class Odds:
    """Each kind's chance at a point. Kinds with no rate of their own share 2% between them."""

    def __init__(self, rates: Mapping[str, float | None], sizer: Sizer = any_size) -> None:
        self.sizer = sizer
        self.highest = min(1.0, sum(filter(None, rates.values())) + PLAIN_RATE * (None in rates.values()))
        """No point's chance of any fault is above this."""
        self._rates = rates
        self._thresholds: dict[frozenset[str], list[tuple[float, str]]] = {}

    def kind_for(self, roll: float, kinds: frozenset[str]) -> str | None:
        if kinds not in self._thresholds:
            fitting = {kind: rate for kind, rate in self._rates.items() if kind in kinds}
            shares = [PLAIN_RATE / len(fitting) if rate is None else rate for rate in fitting.values()]
            scale = max(1.0, sum(shares))
            self._thresholds[kinds] = list(zip((total / scale for total in accumulate(shares)), fitting, strict=True))
        for threshold, kind in self._thresholds[kinds]:
            if roll < threshold:
                return kind
        return None


class RateChooser:
    """Strikes at most once at a point. It skips ahead at the highest rate, then thins out to the point's own."""

    def __init__(self, seed: int, odds: Odds) -> None:
        self._seed = seed
        self._rolls = 0
        self._odds = odds

    def gap(self) -> int:
        highest = self._odds.highest
        return 0 if highest >= 1 else int(min(math.log1p(-self._chance()) / math.log1p(-highest), 2**61))

    def choose(self, point: Point) -> Sequence[FaultDraw]:
        kind = self._odds.kind_for(self._chance() * self._odds.highest, point.kinds)
        return () if kind is None else (point.draw(kind, self._odds.sizer(kind, point, self._chance)),)

    def _chance(self) -> float:
        # A sparse world rolls a few times, which costs less by hashing than seeding a generator would.
        self._rolls += 1
        return (int.from_bytes(blake2b(b"%d %d" % (self._seed, self._rolls), digest_size=8).digest()) >> 11) / 2**53
