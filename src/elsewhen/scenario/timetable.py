"""A scenario's deliveries as a table that can be edited, and the draws that bring an edited table about."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import attrs

from elsewhen.scenario.subject import TRUTH, Scenario
from elsewhen_files.hints import shown
from elsewhen_files.nodes import Node
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw


class Receipt(NamedTuple):
    name: str
    time_ns: int
    corruptions: tuple[dict[str, Any], ...] = ()


@attrs.define(eq=False)
class Slot:
    """One event on its way to one role, or with no `role`, to each."""

    role: str | None
    event: str
    source_id: str | None
    calm_ns: int
    receipts: list[Receipt]
    changed_by: Node | None = None

    def draw(self, kind: str, nth: int = 0, **params: Any) -> FaultDraw:
        return FaultDraw(kind, process=self.role, op="deliver", target=TRUTH, event=self.event, nth=nth, params=params)


@attrs.define
class Timetable:
    by_event: dict[str, dict[str | None, Slot]] = attrs.Factory(dict)
    roles: Collection[str] | None = None
    horizon_ns: int | None = None
    revoked: set[str | None] = attrs.Factory(set)

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """Return the calm world's timetable."""
        by_event: dict[str, dict[str | None, Slot]] = {inject.id: {} for inject in scenario.spec.injects}
        for index, inject in enumerate(scenario.truth):
            del by_event[inject.id]  # to keep canonical order
            by_event[inject.id] = {
                role: Slot(role, inject.id, inject.source_id, time_ns, [Receipt(inject.id, time_ns)])
                for role, arrivals in scenario.arrivals.items()
                if (time_ns := arrivals[index]) is not None
            }
        return cls(by_event, scenario.arrivals.keys(), scenario.spec.clock.horizon_ns)

    def slots(self) -> list[Slot]:
        return [slot for roles in self.by_event.values() for slot in roles.values()]

    def draws(self) -> Iterator[FaultDraw]:
        """Yield the draws in the order in which the calm world reaches their points."""
        slots = sorted(self.slots(), key=lambda slot: slot.calm_ns)
        ends = {role: _end_of_feed([slot for slot in slots if slot.role == role]) for role in self.revoked}
        ended = set()
        for slot in slots:
            if slot.changed_by is None or slot.role in ended:
                continue
            if ends.get(slot.role) is slot:
                ended.add(slot.role)
                yield slot.draw("revoke")
                continue
            try:
                yield from self._draws_at(slot)
            except InputError as error:
                raise slot.changed_by.error(error.cause) from None

    def _draws_at(self, slot: Slot) -> Iterator[FaultDraw]:
        if not slot.receipts:
            yield slot.draw("drop")
            return
        first, *copies = sorted(slot.receipts, key=lambda receipt: receipt.time_ns)
        copies = [copy for copy in copies if self.horizon_ns is None or copy.time_ns <= self.horizon_ns]
        late_ns = first.time_ns - slot.calm_ns
        if late_ns < 0:
            raise InputError(f"{shown(slot.event)} would arrive before its calm time, and a fault only delays")
        # Of the faults that share a point, only a delay and a duplicate combine.
        receipts = [first, *copies]
        last = receipts[-1]
        if any(r.corruptions for r in receipts[:-1]) or len(last.corruptions) > (1 if copies or not late_ns else 0):
            raise InputError(f"one delivery of {shown(slot.event)} cannot be corrupted and struck by another fault too")
        if late_ns:
            yield slot.draw("delay", by_ns=late_ns)
        for nth, (earlier, later) in enumerate(pairwise(receipts)):
            gap_ns = later.time_ns - earlier.time_ns
            yield slot.draw("duplicate", nth, **({"by_ns": gap_ns} if gap_ns else {}))
        if last.corruptions:
            yield slot.draw("corrupt", len(copies), **last.corruptions[0])


def _end_of_feed(slots: list[Slot]) -> Slot | None:
    """Return the first slot from which on nothing reaches the role, so that one `revoke` can stand for many drops."""
    last_ns = max((receipt.time_ns for slot in slots for receipt in slot.receipts), default=-1)
    return next((slot for slot in slots if slot.calm_ns > last_ns), None)
