"""The `json` check: one field of a JSON file."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import attrs

from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.checks.comparisons import OPERANDS, Comparison
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.checks.json_data import parse_json, pick
from elsewhen.postconditions.findings import Finding, Seen, failed


@attrs.frozen
class JsonProbe:
    KEYS: ClassVar[Keys] = Keys(["path", "field", "operator"], [*OPERANDS, "max_read_bytes"])

    path: str
    field: str
    comparison: Comparison
    max_read_bytes: int

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        limit = entry.byte_limit("max_read_bytes", 2**20)
        return cls(entry.text("path"), entry.text("field"), Comparison.parse(entry), limit)

    def question(self) -> list[Any]:
        return [self.path, self.field, self.max_read_bytes]

    def look(self, sandbox: Sandbox) -> Seen:
        return sandbox.read(self.path, self.max_read_bytes, lambda text: pick(parse_json(text), self.field))

    def assess(self, seen: Seen, now: float) -> Finding:
        if "missing" in seen:
            return failed(f"{self.path} does not exist")
        if "value" not in seen:
            return failed(f"{self.path} has no field {self.field}")
        return self.comparison.assess(self.field, seen["value"], legacy_encoding="legacy_encoding" in seen)

    def expected(self) -> Any:
        return self.comparison.expected

    def evidence(self) -> dict[str, Any]:
        return {"path": self.path, "field": self.field}
