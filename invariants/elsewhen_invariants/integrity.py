"""Judging a saved store with none of its subject's code: is it as it was written, and what does it record?"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from elsewhen_invariants.library import standard_invariants
from elsewhen_invariants.reading.journal import Ended, entries
from elsewhen_invariants.verdicts import Invariant, Outcome, Verdict, judge, name_of
from elsewhen_spi import EventStore, InvalidData, Record
from elsewhen_spi.canonical import decode
from elsewhen_spi.digests import chain
from elsewhen_spi.journal import DECISIONS, EFFECTS, FAULTS, FORMAT, VIEW_PREFIX, WORLD, seal

INTEGRITY = "integrity"
SUBJECT = "subject"

_STREAMS_REMEMBERED = 20_000
_WORLD_ONLY = (WORLD, FAULTS, EFFECTS, DECISIONS)


def judge_saved(store: EventStore, declared: Iterable[Invariant] = ()) -> list[Verdict]:
    """Return the verdicts on integrity, on how the subject ended, and of the standard and declared invariants.

    A plain store has no seal to verify, so if no invariant applies to it either, the result is UNKNOWN.
    """
    declared = list(declared)
    soundness = _integrity(store)
    verdicts = [] if soundness is None else [soundness]
    if soundness is not None and soundness.outcome is Outcome.FAIL:
        return verdicts  # what the records say is no longer evidence
    named = set(map(name_of, declared))
    judged = judge(store, [*(built for built in standard_invariants(store) if built.id not in named), *declared])
    if soundness is not None and soundness.outcome is Outcome.PASS:
        verdicts += _recorded(store, {verdict.invariant for verdict in judged})
    verdicts += judged
    nothing = "nothing was judged: this is not a saved run, and no invariant was given"
    return verdicts or [Verdict(INTEGRITY, Outcome.UNKNOWN, (), nothing, missing=WORLD)]


class _Altered(Exception):
    def __init__(self, record: Record | None, cause: str) -> None:
        self.verdict = Verdict(INTEGRITY, Outcome.FAIL, () if record is None else record.id, cause)


class _Walk:
    """One pass over a store that checks each record as it goes by, in bounded memory."""

    def __init__(self, store: EventStore) -> None:
        self.count = 0
        self.is_run = False
        self.started: Record | None = None
        self.ended: Record | None = None
        self._store = store
        self._versions: dict[str, int] = {}

    def __iter__(self) -> Iterator[Record]:
        """Yield the records that a run's digest covers."""
        for record in self._store.scan():
            if self.ended is not None:
                raise _Altered(record, f"{record.id} comes after the closing record: it was added or moved")
            self._check(record)
            self.count += 1
            self.is_run = self.is_run or record.stream in _WORLD_ONLY or record.stream.startswith(VIEW_PREFIX)
            if record.stream == WORLD and record.kind == "Ended":
                self.ended = record
                continue
            if record.stream == WORLD and record.kind == "Started":
                self.started = record
            yield record

    def _check(self, record: Record) -> None:
        stream, version = record.stream, record.version
        if version != self._version_before(record) + 1:
            cause = f"version {version} of {stream!r} does not follow version {version - 1}"
            raise _Altered(record, f"{cause}: a record was removed or moved")
        if len(self._versions) >= _STREAMS_REMEMBERED:
            self._versions.clear()
        self._versions[stream] = version
        try:
            decode(record.payload_json)
            decode(record.meta_json)
        except InvalidData as error:
            raise _Altered(record, f"{record.id} was edited: {error}") from None

    def _version_before(self, record: Record) -> int:
        if (remembered := self._versions.get(record.stream)) is not None:
            return remembered
        earlier = self._store.read(record.stream, after=record.version - 2, limit=1) if record.version > 1 else []
        return earlier[0].version if earlier and earlier[0].position < record.position else 0


def _integrity(store: EventStore) -> Verdict | None:
    """Return None for a plain store in which nothing is out of place."""
    walk = _Walk(store)
    try:
        digest = chain(walk)
        if not walk.is_run:
            return None
        written_in = _field(walk.started, "format")
        if isinstance(written_in, int) and written_in > FORMAT:
            cause = f"its journal is format {written_in}, and this elsewhen reads format {FORMAT}"
            return Verdict(INTEGRITY, Outcome.UNKNOWN, (), cause, missing="format")
        if walk.ended is None:
            cause = "the run is incomplete: it has no closing record, so it was cut short or never finished"
            return Verdict(INTEGRITY, Outcome.UNKNOWN, (), cause, missing="Ended")
        _check_ending(walk.ended, digest)
    except _Altered as altered:
        return altered.verdict
    return Verdict(INTEGRITY, Outcome.PASS, (), f"{walk.count:,} records match the digest {digest}")


def _check_ending(ended: Record, digest: str) -> None:
    recorded, time_ns = _field(ended, "digest"), _field(ended, "time_ns")
    try:
        sealed = isinstance(ended.payload, dict) and _field(ended, "seal") == seal(ended.payload)
    except InvalidData:
        sealed = False
    if not sealed or (ended.id, ended.time_ns, ended.meta_json) != (f"{WORLD}:{ended.version}", time_ns, "{}"):
        raise _Altered(ended, "the closing record does not match its seal: it was edited")
    if recorded != digest:
        raise _Altered(None, f"the digest is {digest}, not {recorded}: records were edited, reordered or removed")


def _recorded(store: EventStore, judged_again: set[str]) -> Iterator[Verdict]:
    """Yield how the subject ended, and each verdict short of a pass that cannot be reached again here."""
    ended = next(entries(store, Ended))
    if (failure := ended.failure) is None:
        yield Verdict(SUBJECT, Outcome.PASS, (), "it raised no error")
    else:
        yield Verdict(SUBJECT, failure["outcome"], (), failure["message"])
    for verdict in ended.verdicts:
        if verdict["outcome"] != Outcome.PASS and verdict["invariant"] not in judged_again:
            yield Verdict(
                verdict["invariant"], Outcome(verdict["outcome"]), (), f"as recorded: {verdict['explanation']}"
            )


def _field(record: Record | None, name: str) -> Any:
    return record.payload.get(name) if record is not None and isinstance(record.payload, dict) else None
