"""The `http` check: the status, text or one JSON field of a GET."""

from __future__ import annotations

from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

import attrs

from elsewhen.postconditions.access import network
from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.checks.comparisons import COMPARISON_KEYS, Comparison
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.checks.json_data import parse_json, pick
from elsewhen.postconditions.findings import CannotTell, Finding, Seen, failed, shown, unless_any
from elsewhen_invariants.verdicts import Outcome

_MAX_BODY_BYTES = 2**20


@attrs.frozen
class HttpProbe:
    KEYS: ClassVar[Keys] = Keys(
        ["url"], ["timeout_seconds", *COMPARISON_KEYS], any_of=["status", "text_contains", "json_field"]
    )

    url: str = attrs.field(repr=False)
    status: int | None
    text_contains: str | None
    json_field: str | None
    comparison: Comparison | None
    timeout_seconds: float

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        if not _is_web_address(entry.text("url")):
            raise entry.error("url", "must be an absolute http or https URL, with a valid host and port")
        for key in COMPARISON_KEYS:
            if key in entry and "json_field" not in entry:
                raise entry.error(key, "has nothing to compare without 'json_field'")
        return cls(
            entry.text("url").strip(),
            entry.integer("status", 100, 599) if "status" in entry else None,
            entry.optional_text("text_contains"),
            entry.optional_text("json_field"),
            Comparison.parse(entry) if "json_field" in entry else None,
            entry.timeout(3),
        )

    def question(self) -> list[Any]:
        # Without the credentials: a question's hash is stored, and a short password can be found from a hash.
        return [self._shown_url(), urlsplit(self.url).query, self.text_contains, self.json_field, self.timeout_seconds]

    def look(self, sandbox: Sandbox) -> Seen:
        sandbox.require("network", "an http check")
        try:
            status, body = network.get(self.url, self.timeout_seconds, _MAX_BODY_BYTES + 1)
        except network.Unreachable as cause:
            return {"unreachable": str(cause)}
        if len(body) > _MAX_BODY_BYTES:
            raise CannotTell("the body is larger than the limit of 1 MiB")
        text = body.decode(errors="replace")
        seen: Seen = {"status": status}
        if self.text_contains is not None:
            seen["text_contains"] = self.text_contains in text
        if self.json_field is not None:
            try:
                seen |= pick(parse_json(text, lenient=True), self.json_field)
            except CannotTell as cause:
                raise CannotTell(f"the status is {status}, and the body cannot be read: {cause}") from None
        return seen

    def assess(self, seen: Seen, now: float) -> Finding:
        if "unreachable" in seen:
            return failed(f"the request failed: {seen['unreachable']}")
        complaints = {
            f"the status is {seen['status']}, expected {self.status}": self.status not in (None, seen["status"]),
            f"the body lacks {shown(self.text_contains)}": seen.get("text_contains") is False,
        }
        if self.comparison is not None:
            if "value" not in seen:
                raise CannotTell(f"the status is {seen['status']}, and the body has no field {self.json_field}")
            compared = self.comparison.assess(str(self.json_field), seen["value"])
            if compared.outcome is Outcome.UNKNOWN:
                return compared._replace(observed=seen)
            complaints[compared.summary] = compared.outcome is Outcome.FAIL
        return unless_any(complaints, seen)

    def expected(self) -> Any:
        asserted = {"status": self.status, "text_contains": self.text_contains}
        compared = {} if self.comparison is None else {"value": self.comparison.expected}
        return {key: value for key, value in asserted.items() if value is not None} | compared

    def evidence(self) -> dict[str, Any]:
        return {"url": self._shown_url()} | ({} if self.json_field is None else {"json_field": self.json_field})

    def _shown_url(self) -> str:
        """Return the URL without its credentials, query and fragment."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
