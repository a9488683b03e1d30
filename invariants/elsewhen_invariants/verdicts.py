"""Three-valued verdicts, and running invariants so that none can pass by accident."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Protocol, TypeAlias

import attrs

from elsewhen_spi import Event, EventStore


class Outcome(StrEnum):
    """The three results of a check. UNKNOWN never counts as a pass."""

    PASS = "PASS"
    """There was evidence, and the claim holds."""
    FAIL = "FAIL"
    """The claim is broken."""
    UNKNOWN = "UNKNOWN"
    """The check could not tell."""


def _names(names: Iterable[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"a verdict lists ids and names as strings, such as record.id, not {type(name).__name__}")
    return listed


@attrs.frozen
class Verdict:
    """What one invariant says of one store."""

    invariant: str
    """The invariant's id."""
    outcome: Outcome = attrs.field(converter=Outcome)
    """PASS, FAIL or UNKNOWN."""
    witness: tuple[str, ...] = attrs.field(default=(), converter=_names)
    """The ids of the events that matter, and no others."""
    explanation: str = ""
    """Why, in words."""
    missing: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    """The evidence that was not there."""
    error: bool = attrs.field(default=False, kw_only=True)
    """The invariant itself broke. One such verdict keeps a whole search from passing."""


Invariant: TypeAlias = Callable[[EventStore], Verdict]
"""Any function that reads a store and returns a `Verdict`."""

_PASSED = Verdict("", Outcome.PASS)


def passed() -> Verdict:
    """Say that there was evidence and it holds. As with `failed` and `unknown`, the name is filled in later."""
    return _PASSED


def failed(witness: Iterable[str], explanation: str) -> Verdict:
    """Say that the events with these ids break the invariant."""
    return Verdict("", Outcome.FAIL, witness, explanation)


def unknown(missing: Iterable[str], explanation: str = "") -> Verdict:
    """Say that the store lacks this evidence."""
    missing = _names(missing)
    return Verdict("", Outcome.UNKNOWN, (), explanation or f"the store has no {', '.join(missing)}", missing=missing)


def signed(verdict: Verdict, name: str) -> Verdict:
    """Return the same verdict under another name."""
    return Verdict(
        name, verdict.outcome, verdict.witness, verdict.explanation, missing=verdict.missing, error=verdict.error
    )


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
    """Run each invariant. One that raises or returns no verdict gives an UNKNOWN marked as an error.

    A repeated name gets `#2`, `#3` and so on, or one invariant's PASS could stand in for its namesake's UNKNOWN.
    """
    verdicts: dict[str, Verdict] = {}
    for invariant in invariants:
        verdict = _verdict_of(invariant, store)
        name, ordinal = verdict.invariant, 1
        while name in verdicts:
            ordinal += 1
            name = f"{verdict.invariant}#{ordinal}"
        verdicts[name] = verdict if ordinal == 1 else signed(verdict, name)
    return list(verdicts.values())


def _verdict_of(invariant: Invariant, store: EventStore) -> Verdict:
    try:
        verdict: object = invariant(store)
    except (Exception, SystemExit) as error:  # a stray sys.exit(0) would end the whole run as a success
        problem = f"it raised {type(error).__name__}: {error}"
    else:
        if isinstance(verdict, Verdict):
            return verdict if verdict.invariant else signed(verdict, name_of(invariant))
        problem = f"it returned {verdict!r}, not a Verdict"
        if callable(verdict):
            problem = f"it returned a function, not a Verdict; if it makes invariants, write {name_of(invariant)}(...)"
    return Verdict(name_of(invariant), Outcome.UNKNOWN, (), f"the invariant broke: {problem}", error=True)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """Combine outcomes: FAIL outranks UNKNOWN, which outranks PASS."""
    seen = set(outcomes)
    return Outcome.FAIL if Outcome.FAIL in seen else Outcome.UNKNOWN if Outcome.UNKNOWN in seen else Outcome.PASS
