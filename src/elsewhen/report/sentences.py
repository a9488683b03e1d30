"""Faults, records and times in plain words. The text is raw: whoever shows it escapes it.

A fault's words come from the templates of its `FaultKind` and its `Operation`, which may use these fields:

    {process} {target} {event}  the point's names
    {what} {how}                the event, or "data" if there is none; and what the kind's `describe` says
    {call}                      the target and the event as a call, such as "charge(7)"
    {doing}                     the operation's own template, filled in
    {kind} {size}               the kind's name, and all its parameters, such as " for 2s (count=3)"
    {span} {apart} {way}        the duration, as "2s", as ", 2s apart" if it is not 0, and as "back" or "ahead"
    {count}                     a parameter by its name; {count:json} as JSON; {count:record} as "record" or "3 records"
"""

from __future__ import annotations

import json
import linecache
from typing import Any, NamedTuple

from elsewhen.world.core.sites import Site
from elsewhen.world.core.trace import Firing
from elsewhen_spi import Record
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.kinds import CALL, KINDS, SECOND_NS
from elsewhen_stores.injecting import ALL

_MOST_NAME, _MOST_PAYLOAD, _MOST_SOURCE, _MOST_DESCRIPTION = 60, 60, 90, 200


def fault_sentence(firing: Firing) -> str:
    """Such as "worker crashes just after calling charge(0)"."""
    template, parts = firing.point.operation.wording_of(firing.draw.kind, firing.draw.params).sentence, _parts(firing)
    if firing.point.nth:
        which = _ordinal(firing.point.nth + 1)
        parts["doing"] += f" for the {which} time"
        if "{doing}" not in template:
            template += f", at its {which} {firing.point.operation.noun}"
    return template.format_map(parts)


def fault_phrase(firing: Firing) -> str:
    """The same without its process, for a timeline."""
    return firing.point.operation.wording_of(firing.draw.kind, firing.draw.params).in_timeline.format_map(
        _parts(firing)
    )


def call_words(name: str, key: str | None) -> str:
    """An effect's key is shown as its argument, unless it is a request or a statement."""
    if key is not None and " " in key:
        return request_words(name, key)
    return f"{clipped(name, _MOST_NAME)}({clipped(key or '', _MOST_NAME)})"


def request_words(server: str, request: str) -> str:
    """Such as "db: BEGIN"."""
    return f"{clipped(server, _MOST_NAME)}: {clipped(request, _MOST_NAME)}"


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


class _Parameter(NamedTuple):
    value: Any

    def __format__(self, form: str) -> str:
        if form not in ("", "json"):
            return form if self.value == 1 else f"{self.value} {form}s"
        return clipped(self.value, _MOST_NAME) if isinstance(self.value, str) and not form else value_words(self.value)


def _parts(firing: Firing) -> dict[str, Any]:
    draw, point, kind = firing.draw, firing.point, KINDS[firing.draw.kind]
    target, event = clipped(point.target or "", _MOST_NAME), clipped(point.event or "", _MOST_NAME)
    if point.row is not None:
        record = as_record(point.row)
        if record.id == f"{record.stream}:{record.version}":
            event = f"{clipped(record.kind, _MOST_NAME)} ({event})"
    given = draw.params or (kind.candidates(point.operation, point.row)[0] if kind.variants else {})
    params = dict.fromkeys(kind.parameters) | dict.fromkeys(kind.counts, 1) | dict(given)
    listed = ", ".join(f"{name}={value_words(value)}" for name, value in given.items() if name != "by_ns")
    span = duration_words(draw.by_ns)
    is_request = point.op == CALL.name and point.operation.event_is_shape and point.event
    parts = {name: _Parameter(value) for name, value in params.items()} | {
        "process": clipped(" of ".join(filter(None, (firing.thread, point.process))) or "the caller", _MOST_NAME),
        "target": "the whole store" if target == ALL else target,
        "event": event,
        "what": event or "data",
        "how": clipped(kind.describe(draw.params), _MOST_DESCRIPTION) if kind.describe else "",
        "call": request_words(target, point.event or "") if is_request else call_words(target, point.event),
        "kind": kind.name,
        "size": f" for {span}" * bool(kind.duration) + f" ({listed})" * bool(listed),
        "span": span,
        "apart": f", {span} apart" if draw.by_ns else "",
        "way": "back" if draw.by_ns < 0 else "ahead",
    }
    return parts | {"doing": point.operation.doing.format_map(parts)}


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 11 <= number % 100 <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
