"""WORLDLINE's schedules, turned into draws.

An entry acts on the result of those before it, whereas a draw strikes one point. So the entries are first applied to
a timetable of the calm world, and the draws are then read off from what changed.
"""

from __future__ import annotations

from typing import Any

import attrs

from elsewhen.scenario.durations import read_offset
from elsewhen.scenario.subject import Scenario
from elsewhen.scenario.timetable import Receipt, Slot, Timetable
from elsewhen_files.hints import shown, unknown
from elsewhen_files.nodes import Node
from elsewhen_stores.faults.draws import FaultDraw

MAX_CHANGES = 1_000_000

# Each op's required and optional params. Any may also have `role`.
_PARAMS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "delay": ((), ("by_ns",)),
    "drop": ((), ()),
    "duplicate": ((), ("count", "spacing_ns")),
    "reorder": (("by_ns",), ("margin_ns",)),
    "corrupt": (("field",), ("value", "quality")),
    "revoke": ((), ("from_ns",)),
    "clock_skew": (("source_id",), ("offset_ns",)),
}
_ABSTRACT = ("kind", "source_id", "payload_match", "nth")
_META_FIELDS = ("source_id", "priority", "policy_labels", "geometry", "unit", "quality", "event_time_ns")


@attrs.frozen
class _Entry:
    node: Node
    op: str
    role: str | None
    event: str | None
    params: dict[str, Node]

    @property
    def origin(self) -> str | None:
        """The event of which `event` may be a copy."""
        return self.event and self.event.partition("#dup")[0]

    def time(self, name: str) -> int:
        return read_offset(self.params[name]) if name in self.params else 0


def draws_of_schedule(root: Node, scenario: Scenario | None) -> tuple[FaultDraw, ...]:
    """Return the draws that give the same views as the schedule."""
    entries = [_read_entry(node) for node in root.as_list()]
    timetable = _blind_timetable(entries) if scenario is None else Timetable.of(scenario)
    changes = 0
    for entry in entries:
        count = entry.params["count"].as_int() if "count" in entry.params else 1
        for slot in _slots(entry, timetable):
            changes += 1 + len(slot.receipts) * max(count, 1)
            if changes > MAX_CHANGES:
                raise entry.node.error(f"the schedule makes more changes than the limit of {MAX_CHANGES:,}")
            slot.changed_by = entry.node
            slot.receipts = [after for before in slot.receipts for after in _apply(entry, slot, before, count)]
        if entry.op == "revoke":
            timetable.revoked.add(entry.role)
    return tuple(timetable.draws())


def _read_entry(node: Node) -> _Entry:
    fields = node.as_fields(["op"], ["target", "params"])
    op = fields["op"].as_choice(_PARAMS)
    target = fields["target"].as_fields((), ("event_id", "role", *_ABSTRACT)) if "target" in fields else {}
    if "event_id" not in target and (abstract := [key for key in _ABSTRACT if key in target]):
        raise target[abstract[0]].error(f"a target chosen by {abstract[0]!r} is abstract; name an 'event_id'")
    required, optional = _PARAMS[op]
    params = fields["params"].as_fields((), (*required, *optional, "role")) if "params" in fields else {}
    for name in required:
        if name not in params:
            raise node.error(f"{op} needs params.{name}")
    role, event = target.get("role") or params.get("role"), target.get("event_id")
    if op == "revoke" and role is None:
        raise node.error("revoke needs a role")
    return _Entry(
        node,
        op,
        None if role is None or op == "clock_skew" else role.as_text(),
        None if event is None or op in ("revoke", "clock_skew") else event.as_text(),
        params,
    )


def _blind_timetable(entries: list[_Entry]) -> Timetable:
    """With no scenario, each named delivery is taken to exist, and times count from its own calm arrival."""
    timetable = Timetable()
    for entry in entries:
        if entry.origin is None:
            raise entry.node.error(f"this {entry.op} names no event, so it can only be loaded along with its scenario")
        roles = timetable.by_event.setdefault(entry.origin, {})
        if entry.role not in roles:
            if roles and (entry.role is None or None in roles):
                cause = f"{shown(entry.origin)} is struck both for one role and for all"
                raise entry.node.error(f"{cause}, so this can only be loaded along with its scenario")
            roles[entry.role] = Slot(entry.role, entry.origin, None, 0, [Receipt(entry.origin, 0)])
    return timetable


def _slots(entry: _Entry, timetable: Timetable) -> list[Slot]:
    if timetable.roles is not None and entry.role is not None and entry.role not in timetable.roles:
        raise entry.node.error(unknown("role", entry.role, timetable.roles))
    if entry.event is None:
        slots = timetable.slots()
    elif (roles := timetable.by_event.get(entry.event, timetable.by_event.get(entry.origin or ""))) is not None:
        slots = list(roles.values())
    else:
        raise entry.node.error(unknown("event", entry.event, timetable.by_event))
    if entry.op == "clock_skew":
        slots = [slot for slot in slots if slot.source_id == entry.params["source_id"].as_text()]
    if not (slots := [slot for slot in slots if entry.role in (None, slot.role)]):
        raise entry.node.error(f"this {entry.op} matches no delivery of the calm world, so it would do nothing")
    return slots


def _apply(entry: _Entry, slot: Slot, receipt: Receipt, count: int) -> list[Receipt]:
    if entry.event not in (None, slot.event, receipt.name):
        return [receipt]
    match entry.op:
        case "drop":
            return []
        case "revoke":
            return [receipt] if receipt.time_ns < entry.time("from_ns") else []
        case "corrupt":
            return [receipt._replace(corruptions=(*receipt.corruptions, _corruption(entry)))]
        case "duplicate":
            spacing_ns = entry.time("spacing_ns")
            copies = (
                receipt._replace(name=f"{slot.event}#dup{number}", time_ns=receipt.time_ns + number * spacing_ns)
                for number in range(1, count + 1)
            )
            return [receipt, *copies]
        case _:
            by_ns = entry.time("offset_ns" if entry.op == "clock_skew" else "by_ns")
            return [receipt._replace(time_ns=receipt.time_ns + by_ns)]


def _corruption(entry: _Entry) -> dict[str, Any]:
    field = entry.params["field"].as_text()
    value = entry.params["value"].as_json() if "value" in entry.params else None
    quality = entry.params["quality"].as_float() if "quality" in entry.params else 0.0
    if field == "quality":
        value = quality
    elif quality:
        raise entry.params["quality"].error("a corrupted event's quality is always 0.0")
    if field in _META_FIELDS:
        field = f"meta.{field}"
    elif field != "kind" and field.partition(".")[0] != "payload":
        raise entry.params["field"].error(
            unknown("field to corrupt", field, ["kind", f"payload.{field}", *_META_FIELDS])
        )
    return {"field": field, "value": value}
