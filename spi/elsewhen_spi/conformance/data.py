"""Clauses about what goes in and what comes back."""

from __future__ import annotations

from itertools import islice
from typing import Any

from elsewhen_spi import Event, InvalidData, Write, digest
from elsewhen_spi.canonical import MAX_BYTES, MAX_DEPTH, MAX_INTEGER_BITS
from elsewhen_spi.conformance.rig import Clause, Inbox, Rig, events, refused, same
from elsewhen_spi.subscriptions import PAGE
from elsewhen_spi.values import MAX_NAME_BYTES, MAX_NUMBER

# Groups that some database takes for equal, for patterns, for numbers or for code.
_NAMES = [
    *("order", "Order", "order ", " order", "order-1", "order/1", "order:1", "order\n"),
    *("%", "_", "*", "ord_r", "order%", "[a-z]", "\\", "../up", ".", "$journal"),
    *("1", "01", "1.0", "1e0", "null", "NULL", "true"),
    *("it's", '"quoted"', "'; DROP TABLE events; --", "?", "%s", "{0}"),
    *("caf\u00e9", "cafe\u0301", "cafe", "заказ", "注文", "طلب", "\U0001f600", "\U0001f601"),
    *("n" * (MAX_NAME_BYTES - 1) + end for end in "ab"),
]
_VALUES: list[Any] = [
    *(None, True, False, 0, "", "text", "123", [], {}, [[], {}], [0, 0.0, False, 1, 1.0, True, None]),
    {"big": [2**53 + 1, 2**63, -(2**63) - 1, 2**64 + 1, 10**40 + 1, 2**MAX_INTEGER_BITS - 1]},
    {"floats": [0.1 + 0.2, -0.0, 1e16, 5e-324, 1.7976931348623157e308]},
    {"text": ["nul\0inside", "\r\n\t\x7f\u2028", "\\u0000", " padded ", "e\u0301", "\U0001f600", "2024-01-01"]},
    {"": 1, "b": 2, "aa": 3, "B": 4, "a.b": 5, "$set": 6, "\0": 7, "10": 8, "9": 9, "nothing": None},
]
_DIGEST = "3ed9b4339d4ea2b7e49691ad58d9784b183f29b3628a436319305b8c1c033aa7"


def exact_values(rig: Rig) -> None:
    """Every JSON value comes back equal and of the same type, as payload and as meta."""
    store = rig.new()
    values = [*_VALUES, _nested(MAX_DEPTH), {"long": "x" * 2**20}]
    sent = [Event("Kept", value, meta=value) for value in values]
    store.append("a", *sent)
    written = store.commit(Write("b", *sent))
    for how, records in [("read", store.read("a")), ("commit", written), ("read_all", store.read_all()[len(sent) :])]:
        same([record.payload for record in records], values, f"the payloads from {how}")
        same([record.meta for record in records], values, f"the meta from {how}")


def exact_names(rig: Rig) -> None:
    """Stream names, kinds and ids are exact text: never folded, trimmed, cut short, or read as patterns or numbers."""
    store = rig.new()
    for name in _NAMES:
        same(store.append(name, Event(name, id=name)), 1, f"the first version of the stream {name[:40]!r}")
    for name in _NAMES:
        found = [(record.stream, record.kind, record.id) for record in store.read(name)]
        same(found, [(name, name, name)], f"the stream {name[:40]!r}")
    same([record.stream for record in store.read_all()], _NAMES, "the names in read_all")


def isolation(rig: Rig) -> None:
    """Changing what was passed in, or what came back, never changes the store or anybody else's copy."""
    store = rig.new()
    payload: Any = {"items": [1]}
    meta: Any = {"items": [2]}
    event = Event("Kept", payload, meta=meta)
    first, second = Inbox(), Inbox()
    store.subscribe("a", first)
    store.subscribe("a", second)
    written = store.commit(Write("a", event))
    store.append("a", event)
    rig.receives(first, store.read("a"), "delivered")
    rig.receives(second, store.read("a"), "delivered")
    for value in (payload, meta, event.payload, event.meta):
        value["items"].append("changed")
    for records in (written, store.read("a"), store.read_all(), list(store.scan()), first):
        for record in records:
            record.payload["items"].append("changed")
            record.meta["items"].append("changed")
        records.clear()
    for how, records in [("read", store.read("a")), ("read_all", store.read_all()), ("another subscriber", second)]:
        found = [(record.payload, record.meta) for record in records]
        same(found, [({"items": [1]}, {"items": [2]})] * 2, f"what {how} got after copies were changed")


def refusals(rig: Rig) -> None:
    """What no backend could give back unchanged raises InvalidData, and nothing is written."""
    store = rig.new()
    cycle: list[Any] = []
    cycle.append(cycle)
    values = {
        "NaN": float("nan"),
        "an infinity": float("inf"),
        "a key that is not a string": {1: "one"},
        "a lone surrogate": "\ud800",
        "a cycle": cycle,
        "too deep a value": _nested(MAX_DEPTH),
        "an oversized value": "x" * MAX_BYTES,
        "bytes": b"raw",
    }
    for what, value in values.items():
        with refused(InvalidData, f"{what} in a payload"):
            store.append("a", Event("Fine"), Event("Bad", {"value": value}))
        with refused(InvalidData, f"{what} in meta"):
            store.commit(Write("a", Event("Fine")), Write("b", Event("Bad", meta={"value": value})))
    anything: Any
    for anything in ("", "nul\0name", "\udc80", "n" * (MAX_NAME_BYTES + 1), None, 7):
        with refused(InvalidData, f"an append to the stream {anything!r:.40}"):
            store.append(anything, Event("Fine"))
        with refused(InvalidData, f"a read of the stream {anything!r:.40}"):
            store.read(anything)
    for anything in (-1, 1.0, "1", True, MAX_NUMBER + 1):
        with refused(InvalidData, f"expected_version={anything!r}"):
            store.append("a", Event("Fine"), expected_version=anything)
        with refused(InvalidData, f"read(limit={anything!r})"):
            store.read("a", limit=anything)
        with refused(InvalidData, f"read_all(after={anything!r})"):
            store.read_all(after=anything)
    same(store.read_all(), [], "the store after refused writes")


def ranges(rig: Rig) -> None:
    """`after` is exclusive, a version in read and a position in read_all. `limit` counts records, from the oldest."""
    store = rig.new()
    log = store.commit(*(Write(stream, *events(3)) for stream in "ababab"), Write("a", *events(3)))
    stream = [record for record in log if record.stream == "a"]
    same(store.read("unknown"), [], "an unknown stream")
    for limit in (None, 0, 1, 4, 100, MAX_NUMBER):
        for after in (0, 1, 2, 9, 11, 12, 13, MAX_NUMBER):
            found = store.read("a", after=after, limit=limit)
            same(found, stream[after:][:limit], f"read(after={after}, limit={limit})")
        for after in (0, log[0].position, log[9].position, log[-1].position, MAX_NUMBER):
            rest = [record for record in log if record.position > after]
            same(store.read_all(after=after, limit=limit), rest[:limit], f"read_all(after={after}, limit={limit})")


def large_logs(rig: Rig) -> None:
    """A commit, a read, a scan and a backlog may each be longer than any page."""
    store = rig.new()
    count = 2 * PAGE + 100
    log = store.commit(Write("b", *events(1)), Write("a", *events(count)))
    same([record.version for record in log[1:]], list(range(1, count + 1)), "the versions of a large commit")
    same(store.read("a"), log[1:], "read")
    same(store.read_all(), log, "read_all")
    same(list(islice(store.scan("a"), 2 * count)), log[1:], "a scan of one stream")
    same(list(islice(store.scan(), 2 * count)), log, "a scan of the store")
    inbox = Inbox()
    store.subscribe("a", inbox)
    rig.receives(inbox, log[1:], "in a long backlog")


def same_digest(rig: Rig) -> None:
    """Payload and meta are kept as the very text that was given, so one log has one digest on every backend."""
    store = rig.new()
    sent = [Event("Kept", value, meta={"n": number}) for number, value in enumerate(_VALUES)]
    store.commit(Write("b", *sent, time_ns=1), Write("注文", Event("Named", id="x"), time_ns=2))
    texts = [record.payload_json for record in store.scan("b")]
    same(texts, [event.payload_json for event in sent], "the stored text of the payloads")
    same(digest(store), _DIGEST, "the digest")


def _nested(depth: int) -> Any:
    value: Any = []
    for _ in range(depth - 1):
        value = [value]
    return value


CLAUSES: list[Clause] = [exact_values, exact_names, isolation, refusals, ranges, large_logs, same_digest]
