"""A projection equals the fold of its source."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection
from copy import deepcopy
from typing import Any, TypeVar

from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Field, Name, Names, configurable
from elsewhen_invariants.reading.fields import key_of, value_of
from elsewhen_invariants.reading.rows import truth
from elsewhen_invariants.structural.evidence import add_overdue, lacking_altogether, never_seen
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore, InputError, Record

State = TypeVar("State")


def projection_equals_fold(
    *,
    source: str,
    projection: str,
    fold: Callable[[State, Record], State],
    initial: State,
    field: str = "payload",
    kind: str | Collection[str] | None = None,
) -> NamedInvariant:
    """In the end, `field` of the last event in the stream `projection` is the fold of the events in `source`.

    `fold(state, record)` returns the next state, and the last state is a JSON value. `kind` narrows the source.
    """
    if not callable(fold):
        raise InputError(f"projection_equals_fold: fold must be a function of a state and a record, not {fold!r}")
    first_state = deepcopy(initial)

    def projection_equals_fold(*, source: Name, projection: Name, field: Field, kind: Names | None = None) -> Invariant:
        """A projection equals the fold of its source."""
        return lambda store: _compare(store, source, projection, field, kind, fold, deepcopy(first_state))

    # The fold and its state are the two arguments that are not JSON, so they go round the common check.
    return configurable(projection_equals_fold)(source=source, projection=projection, field=field, kind=kind)


def _compare(
    store: EventStore,
    source: str,
    projection: str,
    field: str,
    kinds: Collection[str] | None,
    fold: Callable[[Any, Record], Any],
    state: Any,
) -> Verdict:
    event = None
    for event in truth(store, kinds, source):
        state = fold(state, event)
    if event is None:
        return _empty(source) if kinds is None else never_seen(kinds, source)
    offences, folded = Offences(), key_of(state)
    if not (last := deque(truth(store, None, projection), maxlen=1)):
        add_overdue(store, [([event.id], f"{event.id} was never projected")], offences)
        return lacking_altogether(store, _empty(projection), offences.verdict())
    if (value := value_of(last[0], field)) is None:
        return unknown(f"field:{field}", f"{last[0].id}, the last event of the projection, has no {field}")
    if (projected := key_of(value)) != folded:
        explanation = f"{last[0].id} has {field} = {projected:.200}, where the fold of {source!r} is {folded:.200}"
        add_overdue(store, [([last[0].id], explanation)], offences)
    return offences.verdict()


def _empty(stream: str) -> Verdict:
    return unknown(f"stream:{stream}", f"the stream {stream!r} has no events")
