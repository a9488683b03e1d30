"""The `events` check: how many events of some sort a store holds, or a field of the last of them."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import attrs

from elsewhen.postconditions.comparisons import COMPARISON_KEYS, Comparison
from elsewhen.postconditions.entries import Entry
from elsewhen.postconditions.findings import CannotTell, Finding, Seen, failed
from elsewhen.postconditions.json_data import pick
from elsewhen.postconditions.selections import Selection
from elsewhen.postconditions.surroundings import Surroundings, kind_of, require_regular
from elsewhen.postconditions.timestamps import staleness
from elsewhen_spi import EventStore, InputError, InvalidData, StoreError


@attrs.frozen
class EventsProbe:
    KEYS: ClassVar[tuple[str, ...]] = ("path", "stream", "kind", "where", "field", "max_age_seconds", *COMPARISON_KEYS)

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

    def look(self, surroundings: Surroundings) -> Seen:
        if surroundings.open_store is None:
            return self._survey(surroundings.vantage.store)
        if self.path is None:
            raise CannotTell("outside a search, an events check needs the 'path' of a saved store")
        path = surroundings.locate(self.path)
        if kind_of(path) == "missing":
            return {"missing": True}
        require_regular(path)
        try:
            with surroundings.open_store(path) as store:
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
