"""Three-valued verdicts, and running invariants so that none can pass by accident."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Protocol, TypeAlias

import attrs

from elsewhen_spi import Event, EventStore


class Outcome(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    UNKNOWN = "UNKNOWN"


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@attrs.frozen
class Verdict:
    """What one invariant says of one store."""

    invariant: str
    outcome: Outcome = attrs.field(converter=Outcome)
    witness: tuple[str, ...] = attrs.field(default=(), converter=_names)
    """The ids of the events that matter, and no others."""
    explanation: str = ""
    missing: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    """For UNKNOWN: the evidence that was not there."""
    error: bool = attrs.field(default=False, kw_only=True)
    """The invariant itself broke. One such verdict keeps a whole search from passing."""


Invariant: TypeAlias = Callable[[EventStore], Verdict]


class Vantage(Protocol):
    """Where an invariant with an `observe(vantage)` method looks at the outside before it is judged."""

    @property
    def store(self) -> EventStore:
        """Truth so far."""

    def time(self) -> float:
        """Seconds since the epoch, on the vantage's clock."""

    def sleep(self, seconds: float) -> None:
        """Let that much time pass."""

    def record(self, event: Event) -> None:
        """Append an observation to `$observations`."""


def name_of(invariant: Invariant) -> str:
    """Return the name under which an invariant is reported before it has given a verdict."""
    return str(getattr(invariant, "id", None) or getattr(invariant, "__name__", type(invariant).__name__))


def judge(store: EventStore, invariants: Iterable[Invariant]) -> list[Verdict]:
    """Run each invariant. One that raises or returns no verdict gives an UNKNOWN marked as an error."""
    verdicts = []
    for invariant in invariants:
        try:
            verdict: object = invariant(store)
            problem = f"it returned {verdict!r}, not a Verdict" if not isinstance(verdict, Verdict) else ""
        except Exception as error:
            verdict, problem = None, f"it raised {type(error).__name__}: {error}"
        if not isinstance(verdict, Verdict):
            verdict = Verdict(name_of(invariant), Outcome.UNKNOWN, (), f"the invariant broke: {problem}", error=True)
        verdicts.append(verdict)
    return verdicts


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """Combine outcomes: FAIL outranks UNKNOWN, which outranks PASS."""
    seen = set(outcomes)
    return Outcome.FAIL if Outcome.FAIL in seen else Outcome.UNKNOWN if Outcome.UNKNOWN in seen else Outcome.PASS
