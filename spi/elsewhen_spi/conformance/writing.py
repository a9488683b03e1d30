"""Clauses about commits."""

from __future__ import annotations

import time
from itertools import pairwise

from elsewhen_spi import FENCING, Conflict, Event, Fenced, Unsupported, Write
from elsewhen_spi.conformance.rig import Clause, Rig, events, refused, require, same

_DAY_NS = 86_400 * 10**9


def numbering(rig: Rig) -> None:
    """Versions run 1, 2, 3 in each stream, positions rise across the store, and writes return what was stored."""
    store = rig.new()
    same(store.append("b", *events(2)), 2, "the version that append returned")
    written = store.commit(Write("c", *events(1)), Write("a", *events(2)), Write("b", *events(1)))
    same(store.append("a", *events(1)), 3, "the version that append returned")
    same(store.commit(), [], "the result of an empty commit")
    log = store.read_all()
    order = [("b", 1), ("b", 2), ("c", 1), ("a", 1), ("a", 2), ("b", 3), ("a", 3)]
    same([(record.stream, record.version) for record in log], order, "the streams and versions in read_all")
    positions = [0, *(record.position for record in log)]
    require(all(a < b for a, b in pairwise(positions)), f"positions must be positive and rise: {positions[1:]}")
    same(written, log[2:6], "the records that commit returned")


def event_ids(rig: Rig) -> None:
    """An event with no id gets `<stream>:<version>`, and one whose id is already in use is stored all the same."""
    store = rig.new()
    twin = Event("Twin", id="x")
    store.append("a", Event("Plain"), twin, twin)
    store.append("a", twin)
    store.commit(Write("b", twin, Event("Plain")))
    same([record.id for record in store.read_all()], ["a:1", "x", "x", "x", "x", "b:2"], "the ids")


def times(rig: Rig) -> None:
    """A given time is kept to the nanosecond and has no say in the order. Otherwise the time is the present."""
    store = rig.new()
    given = [1_700_000_000_123_456_789, 0, 2**63 - 1, -1, 5, 5]
    for time_ns in given:
        store.commit(Write("a", Event("Timed"), time_ns=time_ns))
    store.commit(*(Write("b", Event("Timed"), time_ns=time_ns) for time_ns in given))
    same([record.time_ns for record in store.read("a")], given, "the times in read")
    same([record.time_ns for record in store.read_all()], given * 2, "the times in read_all")
    store.append("c", Event("Now"))
    stamped = store.read("c")[0].time_ns
    require(type(stamped) is int and abs(stamped - time.time_ns()) < _DAY_NS, f"{stamped!r} is not the present in ns")


def expected_version(rig: Rig) -> None:
    """A write whose stream is not at the expected version raises Conflict and writes nothing. 0 means new."""
    store = rig.new()
    store.append("a", *events(2), expected_version=0)
    store.commit(Write("a", *events(1), expected_version=2))
    before = store.read_all()
    for stream, expected, actual in [("a", 0, 3), ("a", 2, 3), ("a", 4, 3), ("new", 1, 0)]:
        what = f"expecting version {expected} of a stream at {actual}"
        with refused(Conflict, f"an append {what}") as by_append:
            store.append(stream, *events(1), expected_version=expected)
        with refused(Conflict, f"a commit {what}") as by_commit:
            store.commit(Write(stream, *events(1), expected_version=expected))
        for error in by_append + by_commit:
            same((error.stream, error.expected, error.actual), (stream, expected, actual), "the Conflict's fields")
    same(store.read_all(), before, "the store after the conflicts")
    same(store.append("a", *events(1), expected_version=3), 4, "the version after the conflicts")


def atomic_commit(rig: Rig) -> None:
    """A commit is applied whole or not at all, whichever of its writes is refused."""
    store = rig.new()
    store.append("taken", *events(1))
    before = store.read_all()
    for place in range(3):
        writes = [Write("a", *events(2)), Write("b", *events(1), expected_version=0)]
        writes.insert(place, Write("taken", *events(1), expected_version=0))
        with refused(Conflict, f"a commit whose write {place + 1} of 3 conflicts"):
            store.commit(*writes)
        same(store.read_all(), before, "the store after a refused commit")
        same(store.read("a") + store.read("b"), [], "the other streams of a refused commit")
    same(store.append("a", *events(1), expected_version=0), 1, "the first version after a refused commit")


def writes_in_order(rig: Rig) -> None:
    """Each write of a commit sees those before it, and one with no events still checks its version."""
    store = rig.new()
    written = store.commit(
        Write("a", *events(2), expected_version=0), Write("b", *events(1)), Write("a", *events(1), expected_version=2)
    )
    same([record.id for record in written], ["a:1", "a:2", "b:1", "a:3"], "one stream written twice in a commit")
    with refused(Conflict, "a second write that expects the version from before the first"):
        store.commit(Write("a", *events(1), expected_version=3), Write("a", *events(1), expected_version=3))
    with refused(Conflict, "a write with no events and the wrong version"):
        store.commit(Write("b", *events(1)), Write("a", expected_version=1))
    same(store.commit(Write("a", expected_version=3), Write("c", expected_version=0)), [], "a commit of checks alone")
    same(store.read_all(), written, "the store after those commits")


def capabilities(rig: Rig) -> None:
    """A store claims only capabilities that exist, and refuses a call that needs one which it does not claim."""
    store = rig.new()
    same(sorted(set(store.capabilities) - {FENCING}), [], "the claimed capabilities that do not exist")
    if FENCING not in store.capabilities:
        with refused(Unsupported, "an append with a token"):
            store.append("a", *events(1), token=1)
        with refused(Unsupported, "a commit with a token"):
            store.commit(Write("b", *events(1)), Write("a", *events(1), token=1))
        same(store.read_all(), [], "the store after unsupported writes")


def fencing(rig: Rig) -> None:
    """A write with a lower token than its stream has seen raises Fenced. An equal token, or none, is accepted."""
    store = rig.new(claiming=FENCING)
    for token in (0, 9, 9, 10, None, 2**53 + 1):
        store.append("a", *events(1), token=token)
    store.append("a", *events(1))
    before = store.read_all()
    for stale in (0, 10, 2**53):
        with refused(Fenced, f"an append with the stale token {stale}") as by_append:
            store.append("a", *events(1), token=stale)
        with refused(Fenced, f"a commit with the stale token {stale} and a stale version") as by_commit:
            store.commit(Write("b", *events(1)), Write("a", *events(1), token=stale, expected_version=0))
        for error in by_append + by_commit:
            same((error.stream, error.token, error.highest), ("a", stale, 2**53 + 1), "the Fenced's fields")
    same(store.read_all(), before, "the store after fenced writes")
    same(store.append("b", *events(1), token=1), 1, "a low token on another stream")


def fencing_is_atomic(rig: Rig) -> None:
    """A token counts exactly when its commit lands, even if its write has no events."""
    store = rig.new(claiming=FENCING)
    store.commit(Write("a", token=5))
    with refused(Fenced, "a token below one that was presented with no events"):
        store.append("a", *events(1), token=4)
    with refused(Conflict, "a commit that expects the wrong version"):
        store.commit(Write("a", *events(1), token=8), Write("b", *events(1), expected_version=1))
    with refused(Fenced, "a commit that presents 9 and then 7"):
        store.commit(Write("a", *events(1), token=9), Write("a", *events(1), token=7))
    same(store.append("a", *events(1), token=5), 1, "the holder's write, after higher tokens in refused commits")


CLAUSES: list[Clause] = [
    numbering,
    event_ids,
    times,
    expected_version,
    atomic_commit,
    writes_in_order,
    capabilities,
    fencing,
    fencing_is_atomic,
]
