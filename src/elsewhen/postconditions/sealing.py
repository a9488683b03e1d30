"""The `report_sha256` rule, which any JSON record can carry. It is unkeyed: it shows edits, not authorship."""

from __future__ import annotations

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

SEAL_KEY = "report_sha256"


def seal_report(report: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `report` with the digest of all its other fields."""
    body = {key: value for key, value in report.items() if key != SEAL_KEY}
    # Not the store's encoder: its limits on size and depth are no part of this rule.
    text = json.dumps(body, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return {**body, SEAL_KEY: sha256(text.encode(errors="surrogatepass")).hexdigest()}


def is_sealed(report: object) -> bool:
    """Tell whether `report` is an object whose digest matches its other fields."""
    return isinstance(report, dict) and report.get(SEAL_KEY) == seal_report(report)[SEAL_KEY]


def report_text(report: Mapping[str, Any]) -> str:
    """Return a report as it is saved. It is ASCII, so that no terminal or locale can act on or alter it."""
    return json.dumps(report, sort_keys=True, indent=2, allow_nan=False) + "\n"
