"""A field of truth stays within its limits."""

from __future__ import annotations

from typing import Any

from elsewhen_invariants.parameters import BadParameter, Field, Name, Number, configurable
from elsewhen_invariants.reading.fields import is_number, same, value_of
from elsewhen_invariants.reading.rows import truth
from elsewhen_invariants.verdicts import Invariant, Verdict, failed, passed, unknown
from elsewhen_spi import EventStore


@configurable
def always(
    *,
    field: Field,
    kind: Name | None = None,
    min: Number | None = None,
    max: Number | None = None,
    equals: Any = None,
    not_equals: Any = None,
) -> Invariant:
    """Every truth event that carries `field` meets the constraints. Bounds are inclusive."""
    if min is None and max is None and equals is None and not_equals is None:
        raise BadParameter("always needs one of min, max, equals and not_equals, or it could never fail")
    if min is not None and max is not None and min > max:
        raise BadParameter(f"min is {min}, which is above max, {max}", parameter="min")

    def breach(value: Any) -> str:
        if (min is not None or max is not None) and not is_number(value):
            return "which is not a number"
        if min is not None and value < min:
            return f"which is below {min}"
        if max is not None and value > max:
            return f"which is above {max}"
        if equals is not None and not same(value, equals):
            return f"not {equals!r}"
        return "which is forbidden" if same(value, not_equals) else ""

    def check(store: EventStore) -> Verdict:
        carried = False
        for event in truth(store, None if kind is None else (kind,)):
            if (value := value_of(event, field)) is not None:
                carried = True
                if cause := breach(value):
                    return failed([event.id], f"{event.id} has {field} = {value!r}, {cause}")
        events = "event" if kind is None else f"{kind!r} event"
        return passed() if carried else unknown(f"field:{field}", f"no {events} carries {field}")

    return check
