"""All that is the same in every world of one search or replay."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import attrs

from elsewhen.world.core.sightings import Sightings
from elsewhen.world.world import World
from elsewhen_invariants import Invariant
from elsewhen_spi import EventStore, InputError
from elsewhen_stores import MemoryStore
from elsewhen_stores.backends import store_factory

Subject: TypeAlias = Callable[[World], object]
StoreChoice: TypeAlias = str | Callable[[], EventStore]

MAX_STEPS = 100_000
ASSERTS_ARE_OFF = "Python is skipping every assert, so a pass would mean nothing; run it without -O or PYTHONOPTIMIZE"


class Kept(dict[object, Any]):
    """What adapters make once for a search. It stays in its OS process, so each worker makes its own."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Kept, ()


@attrs.frozen
class Setup:
    subject: Subject
    seed: int
    invariants: tuple[Invariant, ...]
    checks_decisions: bool
    """Whether a world that makes decisions is also held to `decision.consistent_with_truth`."""
    new_store: Callable[[], EventStore]
    max_steps: int
    clock_points: bool
    """Whether each reading of a clock is a fault point. Only `skew` needs that."""
    set_order: int = 0
    """Which order its sets take. 0 is the seed's own; the others show whether the order matters."""
    sightings: Sightings = attrs.field(factory=Sightings, eq=False)
    """What its worlds have not controlled, so far."""
    kept: dict[object, Any] = attrs.field(factory=Kept, eq=False)

    @property
    def is_all_ours(self) -> bool:
        """Whether only elsewhen's own code runs in its worlds. A subclass does not inherit that."""
        has_observers = any(hasattr(invariant, "observe") for invariant in self.invariants)
        return "_is_all_ours" in vars(type(self.subject)) and self.new_store is MemoryStore and not has_observers


def set_up(
    subject: Subject,
    *,
    seed: int = 0,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    max_steps: int = MAX_STEPS,
    kinds: Iterable[str] = (),
) -> Setup:
    """Check the user's arguments. A subject may carry `default_invariants`, which `invariants` replaces."""
    if not callable(subject):
        advice = "; load a scenario file with ew.load_scenario" if isinstance(subject, str) else ""
        raise InputError(f"a subject is a function that takes a World, not {subject!r}{advice}")
    check_integer("seed", seed, None)
    check_integer("max_steps", max_steps, 1)
    carried = getattr(subject, "default_invariants", None)
    asked = carried if invariants is None else invariants
    if asked is not None and not isinstance(asked, Iterable):
        raise InputError(f"invariants must be a list, not {asked!r}")
    chosen = tuple(asked or ())
    for invariant in chosen:
        if not callable(invariant):
            raise InputError(f"an invariant is a function from a store to a Verdict, not {invariant!r}")
    checks_decisions = carried is None and (invariants is None or bool(chosen))
    return Setup(subject, seed, chosen, checks_decisions, store_factory(store), max_steps, "skew" in kinds)


def check_integer(name: str, value: object, least: int | None) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or (least is not None and value < least):
        raise InputError(f"{name} must be an integer{'' if least is None else f', {least} or more'}, not {value!r}")


def skips_asserts(subject: Subject) -> bool:
    """Whether `-O` has removed a subject's checks. It keeps those that pytest rewrote, and a scenario has none."""
    if not sys.flags.optimize or hasattr(subject, "default_invariants"):
        return False
    function = inspect.unwrap(subject)
    return "@pytest_ar" not in getattr(getattr(function, "func", function), "__globals__", ())


def subject_name(subject: Subject) -> str:
    return str(getattr(subject, "name", None) or getattr(subject, "__name__", type(subject).__name__))
