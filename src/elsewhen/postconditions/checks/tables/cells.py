"""What the text of a CSV cell means."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from elsewhen.postconditions.findings import Seen, shown

_GROUP_MARKS = "'\u2019 \u00a0\u202f"
_POINT = re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[,{_GROUP_MARKS}]\d{{3}})+|\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?")
_COMMA = re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[.{_GROUP_MARKS}]\d{{3}})+|\d*)(?:,\d+)?(?:[eE][+-]?\d+)?")
_STYLES = {
    ".": (_POINT, str.maketrans("", "", f",{_GROUP_MARKS}")),
    ",": (_COMMA, str.maketrans(",", ".", f".{_GROUP_MARKS}")),
}


def read_cell(text: str, column: Iterable[str], table: Iterable[str]) -> Seen:
    """Return the cell's plain `value`, and its `number` or a `doubt` where it is written in a local style.

    `1,234` is a different number in each style, so the other cells of its column must settle which is in use. Where
    they do not, `1.234` is what it seems, unless another cell of the `table` has a decimal comma.
    """
    seen: Seen = {"value": _plain(text)}
    readings = _readings(text)
    if len(set(readings.values())) > 1:
        styles = {style for other in map(_readings, column) if len(other) == 1 for style in other}
        if len(styles) == 1:
            readings = {style: readings[style] for style in styles}
        elif not styles and "," not in text and not any(map(_has_decimal_comma, table)):
            return seen
    numbers = sorted(set(readings.values()))
    if len(numbers) > 1:
        seen["doubt"] = f"{shown(text)} may be {numbers[0]} or {numbers[1]}; write it with no thousands separator"
    elif numbers and numbers[0] != seen["value"]:
        seen["number"] = numbers[0]
    return seen


def number_in_style(text: str, mark: str) -> float | None:
    """Return the number that `text` is if `mark` is the decimal one."""
    pattern, table = _STYLES[mark]
    text = text.replace("\u2212", "-")
    return _number(text.translate(table)) if pattern.fullmatch(text) else None


def _has_decimal_comma(text: str) -> bool:
    return "," in text and list(_readings(text)) == [","]


def _plain(text: str) -> bool | float | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    number = _number(text)
    return text if number is None else number


def _number(text: str) -> float | None:
    try:
        if not any(mark in text for mark in ".eE"):
            return int(text)
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _readings(text: str) -> dict[str, float]:
    """Return the number that `text` is under each decimal mark that fits it."""
    return {mark: number for mark in _STYLES if (number := number_in_style(text, mark)) is not None}
