"""Times as people write them, to exact integer nanoseconds."""

from __future__ import annotations

import re
from fractions import Fraction

from elsewhen_files.nodes import Node

UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
MAX_TIME_NS = 2**62  # about 146 years, which leaves room in a 64-bit column for a delay on top

_WRITTEN = re.compile(r"\s*([-+]?[0-9]{1,30})\s*|\s*([-+]?[0-9]{1,30}(?:\.[0-9]{1,30})?)\s*(ns|us|ms|s|m|h)\s*")
_WANTED = "a whole number of nanoseconds, or a number with a unit (ns, us, ms, s, m or h) such as 1.5s"


def nanoseconds(number: str, unit: str) -> int:
    """Return a decimal number of units, rounded to the nearest nanosecond."""
    return round(Fraction(number) * UNITS[unit])


def read_offset(node: Node) -> int:
    """Read a time that may be negative."""
    value, text = node.content, node.text or ""
    if isinstance(value, str) and (match := _WRITTEN.fullmatch(value)):
        time_ns = int(match[1]) if match[1] else nanoseconds(match[2], match[3])
    elif type(value) is int or (type(value) is float and value.is_integer()):
        time_ns = int(value)
        # YAML 1.1 reads 12:30 in base 60 and 0100 in base 8. Nobody means either as nanoseconds.
        if ":" in text or (text.lstrip("+-").isdigit() and int(text) != time_ns):
            raise node.mismatch(_WANTED)
    else:
        raise node.mismatch(_WANTED)
    if abs(time_ns) > MAX_TIME_NS:
        raise node.mismatch("within the limit of 2**62 nanoseconds (146 years)")
    return time_ns


def read_time(node: Node) -> int:
    """Read a time that may not be negative."""
    if (time_ns := read_offset(node)) < 0:
        raise node.mismatch("zero or more")
    return time_ns
