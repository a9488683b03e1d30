"""The `metric` check: the newest reading in a JSON or CSV file, and how fresh it is."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import attrs

from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.checks.comparisons import OPERANDS, Comparison
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.checks.json_data import parse_json, pick
from elsewhen.postconditions.checks.tables.newest import newest_reading
from elsewhen.postconditions.checks.timestamps import staleness
from elsewhen.postconditions.findings import CannotTell, Finding, Seen, failed

NAME_KEYS = {"json": "field", "csv": "column"}


def source_keys(name_key: str) -> tuple[str, ...]:
    return "path", name_key, f"timestamp_{name_key}", "max_age_seconds", "max_read_bytes"


@attrs.frozen
class MetricProbe:
    KEYS: ClassVar[Keys] = Keys(["source", "operator"], OPERANDS)

    source_type: str
    path: str
    name: str
    timestamp_name: str | None
    max_age_seconds: float | None
    max_read_bytes: int
    comparison: Comparison

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        source = entry.child("source")
        source_type = source.choice("type", NAME_KEYS)
        name_key = NAME_KEYS[source_type]
        stamp_key = f"timestamp_{name_key}"
        source.allow_only("type", *source_keys(name_key))
        if "max_age_seconds" in source and stamp_key not in source:
            raise source.error("max_age_seconds", f"needs {stamp_key!r} beside it")
        return cls(
            source_type,
            source.text("path"),
            source.text(name_key),
            source.optional_text(stamp_key),
            source.optional_amount("max_age_seconds"),
            source.byte_limit("max_read_bytes", 16 * 2**20),
            Comparison.parse(entry),
        )

    def question(self) -> list[Any]:
        return [self.source_type, self.path, self.name, self.timestamp_name, self.max_read_bytes]

    def look(self, sandbox: Sandbox) -> Seen:
        return sandbox.read(self.path, self.max_read_bytes, self._reading)

    def _reading(self, text: str) -> Seen:
        if self.source_type == "csv":
            return newest_reading(text, self.name, self.timestamp_name)
        document = parse_json(text)
        stamp = pick(document, self.timestamp_name, under="timestamp") if self.timestamp_name else {}
        return pick(document, self.name) | stamp

    def assess(self, seen: Seen, now: float) -> Finding:
        if "missing" in seen:
            return failed(f"{self.path} does not exist")
        if "value" not in seen:
            raise CannotTell(f"{self.path} has no field {self.name}")
        value = seen["value"]
        if self.max_age_seconds is not None:
            if "timestamp" not in seen:
                raise CannotTell(f"{self.path} has no timestamp {NAME_KEYS[self.source_type]} {self.timestamp_name}")
            if stale := staleness(seen["timestamp"], now, self.max_age_seconds, value):
                return stale
        if self.comparison.is_about_numbers:
            if "doubt" in seen:
                raise CannotTell(seen["doubt"])
            value = seen.get("number", value)
        is_empty_cell = self.source_type == "csv" and value == ""
        if is_empty_cell and self.comparison.operator == "ne" and self.comparison.expected != "":
            raise CannotTell(f"the newest cell under {self.name} is empty, which is no reading")
        return self.comparison.assess(self.name, value, legacy_encoding="legacy_encoding" in seen)

    def expected(self) -> Any:
        return self.comparison.expected

    def evidence(self) -> dict[str, Any]:
        freshness = {} if self.max_age_seconds is None else {"max_age_seconds": self.max_age_seconds}
        return {"path": self.path, "source_type": self.source_type, NAME_KEYS[self.source_type]: self.name} | freshness
