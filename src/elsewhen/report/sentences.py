"""Faults, records and times in plain words. The text is raw: whoever shows it escapes it."""

from __future__ import annotations

import json
import linecache
from typing import Any

from elsewhen.world.core.sites import Site
from elsewhen.world.core.trace import Firing
from elsewhen_spi import Record
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.corruption import corruptions
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import SECOND_NS

_MOST_NAME, _MOST_PAYLOAD, _MOST_SOURCE = 60, 60, 90

# For each kind: the whole sentence, and what is left to say in a timeline that shows the operation itself.
_WORDINGS = {
    "crash": ("{process} crashes just before {doing}", "crashes before {doing}"),
    "crash_after": ("{process} crashes just after {doing}", "crashes"),
    "reject": ("{process} gets an error when {doing}, and nothing happens", "gets an error instead of {doing}"),
    "lost_ack": ("{process} gets an error after {doing}, though it worked", "gets an error, though that worked"),
    "pause": ("{process} stands still for {span} just before {doing}", "stands still for {span} before {doing}"),
    "delay": ("{event} reaches {process} {span} late", "should receive {event} now, but it is held up"),
    "duplicate": ("{event} reaches {process} twice{apart}", "is sent {event} twice{apart}"),
    "drop": ("{event} never reaches {process}", "should receive {event} now, but it is lost"),
    "corrupt": ("{event} reaches {process} with {change}", "is sent {event} with {change}"),
    "revoke": ("the feed of {target} to {process} ends silently at {event}", "is cut off from {target} at {event}"),
    "stale": ("{process} misses {newest} when {doing}", "misses {newest} when {doing}"),
    "late_commit": ("{process} commits {span} late when {doing}", "has its next write hidden from read_all for {span}"),
    "skew": ("the clock of {process} jumps {span} {way}", "sees its clock jump {span} {way}"),
}


def fault_sentence(firing: Firing) -> str:
    """Such as "worker crashes just after calling charge(0)"."""
    wording, parts = _WORDINGS[firing.draw.kind][0], _parts(firing)
    if firing.point.nth:
        which = _ordinal(firing.point.nth + 1)
        parts["doing"] += f" for the {which} time"
        if "{doing}" not in wording:
            wording += f", at its {which} {'reading' if firing.point.op == 'clock' else 'delivery'}"
    return wording.format_map(parts)


def fault_phrase(firing: Firing) -> str:
    """The same without its process, for a timeline."""
    return _WORDINGS[firing.draw.kind][1].format_map(_parts(firing))


def call_words(name: str, key: str | None) -> str:
    """An effect's key is shown as its argument, unless it is a request or a statement."""
    if key is not None and " " in key:
        return f"{clipped(name, _MOST_NAME)}: {clipped(key, _MOST_NAME)}"
    return f"{clipped(name, _MOST_NAME)}({clipped(key or '', _MOST_NAME)})"


def event_words(record: Record, default_id: str) -> str:
    """Name an event by its kind, and by its id if somebody chose one, or else its payload."""
    kind = clipped(record.kind, _MOST_NAME)
    if record.id != default_id:
        return f"{kind} {clipped(record.id, _MOST_NAME)}"
    payload = record.payload
    if not isinstance(payload, dict):
        return f"{kind} {value_words(payload)}"
    fields = clipped(", ".join(f"{key}={value_words(value)}" for key, value in payload.items()), _MOST_PAYLOAD)
    return f"{kind}({fields})" if fields else kind


def value_words(value: Any) -> str:
    return clipped(json.dumps(value, ensure_ascii=False), _MOST_PAYLOAD)


def duration_words(duration_ns: int) -> str:
    """Exact, since a threshold is often a nanosecond past a round number."""
    seconds, nanoseconds = divmod(abs(duration_ns), SECOND_NS)
    return f"{seconds}.{nanoseconds:09}".rstrip("0").rstrip(".") + "s"


def time_words(time_ns: int) -> str:
    """Such as "1h 2m 3.5s", to the millisecond."""
    minutes, milliseconds = divmod(time_ns // 10**6, 60_000)
    parts = {"h": minutes // 60, "m": minutes % 60, "s": milliseconds / 1000}
    return " ".join(f"{count:g}{unit}" for unit, count in parts.items() if count) or "0s"


def source_words(site: Site) -> str:
    """Such as "orders.py:12  charge(order)"."""
    return f"{site}  {clipped(linecache.getline(site.file, site.line).strip(), _MOST_SOURCE)}".rstrip()


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _parts(firing: Firing) -> dict[str, str]:
    draw, point = firing.draw, firing.point
    target, event = clipped(point.target or "", _MOST_NAME), clipped(point.event or "", _MOST_NAME)
    if point.row is not None:
        record = as_record(point.row)
        if record.id == f"{record.stream}:{record.version}":
            event = f"{clipped(record.kind, _MOST_NAME)} ({event})"
    doing = {
        "append": f"appending {event} to {target}",
        "read": "reading the whole store" if target == "$all" else f"reading {target}",
        "call": f"calling {call_words(target, point.event)}",
        "deliver": f"receiving {event}",
        "resume": f"resuming its task {target}",
        "clock": "reading its clock",
    }
    count = draw.params.get("count", 1)
    return {
        "process": clipped(point.process or "the caller", _MOST_NAME),
        "target": target,
        "event": event,
        "doing": doing[point.op],
        "span": duration_words(draw.by_ns),
        "apart": f", {duration_words(draw.by_ns)} apart" if draw.by_ns else "",
        "way": "back" if draw.by_ns < 0 else "ahead",
        "newest": "the newest record" if count == 1 else f"the newest {count} records",
        "change": _change(draw, firing) if draw.kind == "corrupt" else "",
    }


def _change(draw: FaultDraw, firing: Firing) -> str:
    assert firing.point.row is not None
    params = draw.params or corruptions(firing.point.row)[0]
    return f"{clipped(params['field'], _MOST_NAME)} changed to {value_words(params.get('value'))}"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 11 <= number % 100 <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
