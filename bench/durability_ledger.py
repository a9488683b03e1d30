"""The workload of the durability trials: numbered commits, each spanning two streams and several pages."""

from __future__ import annotations

from pathlib import Path

from elsewhen_spi import Event, EventStore, Write
from elsewhen_stores import SqliteStore


class Violation(Exception):
    """The store lost, repeated or half-applied a commit."""


def commit_next(store: EventStore, done: int) -> None:
    """Write the commit that follows the first `done`."""
    entries = (Event("Entry", _payload(done)), Event("Entry", _payload(done)))
    store.commit(
        Write("entries", *entries, expected_version=2 * done),
        Write("totals", Event("Total", _payload(done)), expected_version=done),
    )


def audit(store: EventStore, acknowledged: int) -> int:
    """Return how many commits are there: all that were acknowledged, each whole, and at most one more."""
    found = [(record.stream, record.payload) for record in store.scan()]
    done = len(found) // 3
    if found != [(stream, _payload(n)) for n in range(done) for stream in ("entries", "entries", "totals")]:
        raise Violation(f"a commit is partly visible or altered among {len(found)} records")
    if not acknowledged <= done <= acknowledged + 1:
        raise Violation(f"{acknowledged} commits were acknowledged, and {done} are there")
    return done


def recover(path: Path, acknowledged: int) -> int:
    """Open a store after a disaster, audit it, prove that it takes a commit, and return how many it now has."""
    with SqliteStore(path) as store:
        store.check_file()
        done = audit(store, acknowledged)
        commit_next(store, done)
    return done + 1


def _payload(number: int) -> dict[str, object]:
    return {"commit": number, "padding": str(number % 10) * (number * 977 % 6000)}
