"""What a search is asked to do."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import attrs

from elsewhen.world.setup import Subject, check_integer
from elsewhen_stores.faults.draws import FaultDraw, check_choice
from elsewhen_stores.faults.kinds import DEFAULT_KINDS
from elsewhen_stores.faults.rates import check_rates

STRATEGIES = ("auto", "random", "exhaustive")

FaultChoice: TypeAlias = Iterable[str] | Mapping[str, float]


def rates_for(subject: Subject, faults: FaultChoice | None) -> dict[str, float | None]:
    """Return the kinds to inject: those asked for, or else the subject's own, or else the usual ones."""
    return check_rates(getattr(subject, "default_faults", DEFAULT_KINDS) if faults is None else faults)


@attrs.frozen
class Settings:
    rates: Mapping[str, float | None]
    budget: int
    strategy: str
    max_faults: int
    max_failures: int

    def __attrs_post_init__(self) -> None:
        check_integer("budget", self.budget, 1)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_integer("max_faults", self.max_faults, 1)
        check_integer("max_failures", self.max_failures, 1)

    def allows(self, draws: Sequence[FaultDraw]) -> bool:
        return len(draws) <= self.max_faults and all(draw.kind in self.rates for draw in draws)
