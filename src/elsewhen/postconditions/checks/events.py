"""The `events` check: how many events of some sort a store holds, or a field of the last of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import attrs

from elsewhen.postconditions.access.sandbox import Sandbox, kind_of, open_saved_store, require_regular
from elsewhen.postconditions.checks.comparisons import OPERANDS, Comparison, all_of, same, type_name
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.checks.json_data import pick
from elsewhen.postconditions.checks.timestamps import staleness
from elsewhen.postconditions.findings import CannotTell, Finding, Seen, failed, shown
from elsewhen_spi import EventStore, InputError, InvalidData, Record, StoreError
from elsewhen_spi.canonical import decode, encode
from elsewhen_spi.journal import is_journal
from elsewhen_spi.values import check_name


class Selection(NamedTuple):
    """The truth records that have this stream and kind, where each is given, and these values in their payload."""

    stream: str | None
    kind: str | None
    where: dict[str, Any]

    @classmethod
    def checked(cls, stream: str | None, kind: str | None, where: dict[str, Any]) -> Self:
        """Return a selection, or raise `InvalidData` for one that no record could ever fit."""
        if stream is not None and is_journal(check_name(stream, "a stream's name")):
            raise InvalidData(f"{stream!r} is part of the journal, and only a subject's own streams can be selected")
        return cls(stream, kind if kind is None else check_name(kind, "a kind"), decode(encode(where, "where")))

    def __str__(self) -> str:
        stream = f" in {self.stream}" if self.stream else ""
        where = f" with {shown(self.where)}" if self.where else ""
        return f"{self.kind or ''} event{stream}{where}".lstrip()

    def records(self, store: EventStore) -> Iterator[Record]:
        for record in store.scan(self.stream):
            if self.kind in (None, record.kind) and not is_journal(record.stream) and self._fits(record):
                yield record

    def _fits(self, record: Record) -> bool:
        found = {field: pick(record.payload, field) for field in self.where}
        answers = {field: _is(found[field], wanted) for field, wanted in self.where.items()}
        fits = all_of(answers.values())
        if fits is None:  # skipping it would let "there is no such event" pass by a mismatch of types
            field = next(field for field, answer in answers.items() if answer is None)
            raise CannotTell(
                f"{field} of the event {record.id} is {type_name(found[field]['value'])}, "
                f"which cannot be compared with {shown(self.where[field])}"
            )
        return fits


def _is(found: dict[str, Any], wanted: Any) -> bool | None:
    if not found:
        return False
    return found["value"] is wanted if found["value"] is None or wanted is None else same(found["value"], wanted)


@attrs.frozen
class EventsProbe:
    KEYS: ClassVar[Keys] = Keys(
        ["operator"], ["path", "stream", "kind", "where", "field", "max_age_seconds", *OPERANDS]
    )

    path: str | None
    selection: Selection
    field: str | None
    max_age_seconds: float | None
    comparison: Comparison

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        where = entry.mapping("where") if "where" in entry else {}
        try:
            selection = Selection.checked(entry.optional_text("stream"), entry.optional_text("kind"), where)
        except InvalidData as error:
            raise entry.error("type", f"is events, but {error}") from None
        comparison = Comparison.parse(entry)
        if "field" not in entry and not comparison.is_about_numbers:
            raise entry.error("operator", "needs a number: without 'field' it compares the count of events")
        age = entry.optional_amount("max_age_seconds")
        return cls(entry.optional_text("path"), selection, entry.optional_text("field"), age, comparison)

    def question(self) -> list[Any]:
        return [self.path, *self.selection, self.field]

    def look(self, sandbox: Sandbox) -> Seen:
        if sandbox.in_world:
            return self._survey(sandbox.vantage.store)
        if self.path is None:
            raise CannotTell("outside a search, an events check needs the 'path' of a saved store")
        path = sandbox.locate(self.path)
        if kind_of(path) == "missing":
            return {"missing": True}
        require_regular(path)
        try:
            with open_saved_store(path) as store:
                return self._survey(store)
        except (InputError, StoreError) as error:
            raise CannotTell(str(error).replace(str(path), self.path)) from None

    def _survey(self, store: EventStore) -> Seen:
        count, last = 0, None
        for record in self.selection.records(store):
            count, last = count + 1, record
        if last is None:
            return {"count": 0}
        value = pick(last.payload, self.field) if self.field else {}
        return {"count": count, "last": last.id, "timestamp": last.time_ns / 1e9} | value

    def assess(self, seen: Seen, now: float) -> Finding:
        if "missing" in seen:
            return failed(f"{self.path} does not exist")
        if "last" in seen:
            return self._compare(seen, now)._replace(witness=(seen["last"],))
        if self.field is None and self.max_age_seconds is None:
            return self._compare(seen, now)
        return failed(f"there is no {self.selection}")

    def _compare(self, seen: Seen, now: float) -> Finding:
        if self.field is None:
            subject, value = f"the count ({self.selection})", seen["count"]
        elif "value" in seen:
            subject, value = f"{self.field} of the last {self.selection}", seen["value"]
        else:
            return failed(f"the last {self.selection} has no field {self.field}")
        stale = None if self.max_age_seconds is None else staleness(seen["timestamp"], now, self.max_age_seconds, value)
        return stale or self.comparison.assess(subject, value)

    def expected(self) -> Any:
        return self.comparison.expected

    def evidence(self) -> dict[str, Any]:
        place = {"path": self.path, **self.selection._asdict(), "field": self.field}
        return {key: value for key, value in place.items() if value}
