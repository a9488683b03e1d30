"""The journal's commonest records.

A world adds each to its journal as one of these functions followed by its arguments, and it is called only if somebody
reads the journal. The texts are canonical JSON, written out because that is several times quicker than encoding.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from elsewhen_spi import Row
from elsewhen_spi.canonical import encode, quote
from elsewhen_spi.journal import EFFECTS, FAULTS, WORLD
from elsewhen_stores.faults.draws import FaultDraw

Note: TypeAlias = tuple[str, int, str | None, str, str, str]
"""A journal record to be: stream, time_ns, id, kind, payload text, meta text."""


def plain(stream: str, time_ns: int, event_id: str | None, kind: str, payload: dict[str, Any]) -> Note:
    return stream, time_ns, event_id, kind, encode(payload), "{}"


def written(*note: Any) -> Note:
    return note


def view(view_stream: str, delivery: tuple[Row, Row, int], copy: bool) -> Note:
    sent, received, time_ns = delivery
    stream, version, _, sent_ns, event_id, kind, payload, meta = received
    marks = ('"copy":true,' if copy else "") + ("" if received is sent else '"corrupted":true,')
    meta = f'{{{marks}"meta":{meta},"sent_ns":{sent_ns},"stream":{quote(stream)},"version":{version}}}'
    return view_stream, time_ns, event_id, kind, payload, meta


def acknowledged(process: str, row: Row) -> Note:
    stream, version, _, time_ns, event_id, kind, _, _ = row
    names = f'"id":{quote(event_id)},"kind":{quote(kind)},"process":{quote(process)},"stream":{quote(stream)}'
    return WORLD, time_ns, None, "Acknowledged", f'{{{names},"version":{version}}}', "{}"


def effect(time_ns: int, process: str | None, name: str, key: str | None, idempotent: bool, ran: bool) -> Note:
    called = {"name": name, "key": key, "idempotent": idempotent, "ran": ran, "process": process}
    return plain(EFFECTS, time_ns, None, "effect", called)


def fault(time_ns: int, draw: FaultDraw) -> Note:
    return plain(FAULTS, time_ns, None, draw.kind, draw.to_json())
