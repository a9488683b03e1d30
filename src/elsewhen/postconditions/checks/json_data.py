"""Observed JSON, and dotted paths into it."""

from __future__ import annotations

import json
import math
from typing import Any

from elsewhen.postconditions.findings import CannotTell, Seen, shown


def parse_json(text: str, *, lenient: bool = False) -> Any:
    """Parse one document. Unless `lenient`, it may not repeat a key or hold a number that is not finite."""
    try:
        if lenient:
            return json.loads(text)
        return json.loads(text, parse_float=_finite, parse_constant=_finite, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise CannotTell(f"not JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise CannotTell("the JSON is nested too deeply") from None
    except ValueError:
        raise CannotTell("the JSON holds an integer with too many digits") from None


def pick(document: Any, field: str, *, under: str = "value") -> Seen:
    """Return `{under: the value at field}`, or nothing if it is missing. Null is a value."""
    for step in field.split("."):
        try:
            document = document[int(step) if isinstance(document, list) else step]
        except (LookupError, TypeError, ValueError):
            return {}
    return {under: document}


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise CannotTell("the JSON holds NaN, an infinity or a number too large for a double")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise CannotTell(f"the JSON repeats the key {shown(key)}")
        mapping[key] = value
    return mapping
