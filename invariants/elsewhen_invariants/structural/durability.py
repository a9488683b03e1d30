"""What was acknowledged is in the store."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import BadParameter, Field, Names, configurable
from elsewhen_invariants.reading.journal import Acknowledged, entries
from elsewhen_invariants.reading.rows import record_at, truth
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.structural.evidence import (
    add_overdue,
    key_in,
    lacking_altogether,
    never_seen,
    require_distinct,
)
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore


@configurable
def no_acknowledged_write_lost(
    *, acknowledged: Names | None = None, written: Names | None = None, key: Field | None = None
) -> Invariant:
    """Each `acknowledged` event has a `written` event with the same `key`.

    With no parameters it checks the store itself: each record that a process was told was written is there.
    """
    if acknowledged is None and written is None and key is None:
        return _store_kept_its_word
    if acknowledged is None or written is None or key is None:
        raise BadParameter("no_acknowledged_write_lost takes all of acknowledged, written and key, or none")
    require_distinct(acknowledged=acknowledged, written=written)
    return partial(_subject_kept_its_word, acknowledged, written, key)


def _store_kept_its_word(store: EventStore) -> Verdict:
    offences, told = Offences(), None
    for told in entries(store, Acknowledged):
        kept = record_at(store, told.stream, told.version)
        if kept is None or (kept.version, kept.id, kept.kind) != (told.version, told.id, told.kind):
            promise = f"{told.id} is version {told.version} of {told.stream!r}"
            offences.add([told.id], f"{told.process} was told that {promise}, and it is not there")
    return unknown("Acknowledged", "no write was acknowledged") if told is None else offences.verdict()


def _subject_kept_its_word(
    acknowledged: Collection[str], written: Collection[str], field: str, store: EventStore
) -> Verdict:
    offences, seen = Offences(), set()
    promises: SpillingDict[str, str] = SpillingDict()
    writes: SpillingDict[str, bool] = SpillingDict()
    unplaced_write = False
    for event in truth(store, {*acknowledged, *written}):
        seen.add(event.kind)
        if (key := key_in(event, field, offences)) is None:
            unplaced_write |= event.kind in written
        elif event.kind in written:
            writes[key] = True
        else:
            promises[key] = promises.get(key) or event.id
    if seen.isdisjoint(acknowledged):
        return never_seen(acknowledged)
    if not unplaced_write:
        lost = (
            ([promise], f"{promise} acknowledged {key}, which was never written")
            for key, promise in promises.items()
            if key not in writes
        )
        add_overdue(store, lost, offences)
    if seen.isdisjoint(written):
        return lacking_altogether(store, never_seen(written), offences.verdict())
    return offences.verdict()


store_keeps_its_word = NamedInvariant("no_acknowledged_write_lost", _store_kept_its_word)
