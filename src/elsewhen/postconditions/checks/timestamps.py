"""Reading timestamps, and the age of what was observed."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from elsewhen.postconditions.checks.comparisons import exact
from elsewhen.postconditions.findings import CannotTell, Finding, failed, shown
from elsewhen_invariants.reading.fields import is_number

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECONDS_FROM = 10**12  # the year 2001 in milliseconds; as seconds it would be the year 33658
_ALLOWED_LEAD = timedelta(seconds=1)


def read_timestamp(stamp: Any) -> datetime:
    """Read Unix seconds, Unix milliseconds or ISO 8601. The result has a zone only if `stamp` settles it."""
    try:
        if isinstance(stamp, str):
            try:
                return from_unix(float(stamp.replace(",", ".")))
            except ValueError:
                return datetime.fromisoformat(stamp.strip())
        if is_number(stamp):
            return from_unix(stamp)
    except (ValueError, OverflowError):
        pass
    raise CannotTell(f"the timestamp {shown(stamp)} is not ISO 8601, Unix seconds or Unix milliseconds")


def from_unix(number: float) -> datetime:
    return _EPOCH + (timedelta(milliseconds=number) if number >= _MILLISECONDS_FROM else timedelta(seconds=number))


def staleness(stamp: Any, now: float, max_age_seconds: float, value: Any) -> Finding | None:
    """Return the failure, if `value` was stamped more than `max_age_seconds` before `now`."""
    moment = read_timestamp(stamp)
    if moment.tzinfo is None:
        raise CannotTell(f"the timestamp {shown(stamp)} has no time zone; end it with Z or an offset such as +01:00")
    age = from_unix(now) - moment
    if -age > _ALLOWED_LEAD:
        raise CannotTell(f"the timestamp {shown(stamp)} is {-age.total_seconds():g} s in the future")
    seconds = age.total_seconds()
    if exact(seconds) <= exact(max_age_seconds):
        return None
    summary = f"the value is stale: it is {seconds} s old, and may be at most {max_age_seconds}"
    return failed(summary, {"value": value, "age_seconds": seconds})
