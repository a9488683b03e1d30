"""What a search is asked to do."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor

import attrs

from elsewhen.world.setup import Subject, check_integer
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw, check_choice
from elsewhen_stores.faults.kinds import DEFAULT, DEFAULT_KINDS, KINDS
from elsewhen_stores.faults.points import Point
from elsewhen_stores.faults.rates import FaultChoice, Rates, check_rates

STRATEGIES = ("auto", "random", "exhaustive")


def rates_for(subject: Subject, faults: FaultChoice | None, offered: Collection[str] = ()) -> Rates:
    """Return the kinds to inject: those asked for, or else the subject's default ones.

    Those are its `default_faults`, if it has any. Otherwise they are `DEFAULT_KINDS`, and each other kind that is
    declared a default and is `offered` by the points of its calm world.
    """
    usual = dict.fromkeys([*DEFAULT_KINDS, *(kind for kind in offered if KINDS[kind].default)])
    own = check_rates(getattr(subject, "default_faults", [DEFAULT]), usual)
    return own if faults is None else check_rates(faults, own)


@attrs.frozen(kw_only=True)
class Settings:
    rates: Rates
    possible_rates: Rates
    """The same with every declared default kind. The calm world shows which of those the subject has points for."""
    budget: int = 1000
    strategy: str = "auto"
    max_faults: int = 40
    max_failures: int = 5
    workers: int = 1
    executor: Executor | None = None
    time_limit: float | None = None
    stop_after: int | None = None

    def __attrs_post_init__(self) -> None:
        check_integer("workers", self.workers, 1)
        if not isinstance(self.executor, Executor | None):
            raise InputError(f"executor must be a concurrent.futures.Executor, not {self.executor!r}")
        check_integer("budget", self.budget, 1)
        check_choice("strategy", self.strategy, STRATEGIES)
        check_integer("max_faults", self.max_faults, 1)
        check_integer("max_failures", self.max_failures, 1)
        if self.stop_after is not None:
            check_integer("stop_after", self.stop_after, 1)
        limit = self.time_limit
        if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int | float) or not limit > 0):
            raise InputError(f"time_limit must be a number of seconds, more than 0, not {limit!r}")

    def fitted(self, calm: Iterable[Point]) -> Settings:
        """Turn on the default kinds that these points offer."""
        offers = {(point.kinds, point.operation.sort) for point in calm}
        kinds = set(self.rates) | {
            kind for offered, sort in offers for kind in offered if KINDS[kind].default_at in (None, sort)
        }
        return attrs.evolve(self, rates={kind: rate for kind, rate in self.possible_rates.items() if kind in kinds})

    def allows(self, draws: Sequence[FaultDraw]) -> bool:
        return len(draws) <= self.max_faults and all(draw.kind in self.rates for draw in draws)
