"""Choosing a subject's events by stream, kind and payload."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from elsewhen.postconditions.comparisons import all_of, same, type_name
from elsewhen.postconditions.findings import CannotTell, shown
from elsewhen.postconditions.json_data import pick
from elsewhen_spi import EventStore, InvalidData, Record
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
