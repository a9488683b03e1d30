"""What `$world` says about roles, subscriptions and the way a run ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias, get_args

from elsewhen_invariants.reading import journal
from elsewhen_invariants.reading.fields import listed
from elsewhen_invariants.reading.rows import pages
from elsewhen_invariants.verdicts import Verdict, unknown
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import VIEW_PREFIX

_Change: TypeAlias = journal.Subscribed | journal.Unsubscribed | journal.Crashed | journal.Restarted


class Ending(NamedTuple):
    time_ns: int
    cut_short: str
    """Why more might yet have happened. It is empty when the store is the whole story."""


def ending(store: EventStore) -> Ending:
    """Say how the run ended. A store with no journal is taken as complete."""
    last = max(
        journal.entries(store, journal.Started, journal.Stopped), key=lambda entry: entry.record.version, default=None
    )
    if not isinstance(last, journal.Stopped):
        time_ns = max((row[3] for rows in pages(store) for row in rows), default=0)
        return Ending(time_ns, "" if last is None else "the run is incomplete")
    if last.failure:
        return Ending(last.record.time_ns, "an error ended the world")
    in_flight = "the world stopped with work in flight (end it with world.settle)"
    return Ending(last.record.time_ns, in_flight if last.pending else "")


def roles(store: EventStore) -> dict[str, frozenset[str]]:
    """Return the labels that each declared role may see."""
    return {role.process: frozenset(role.visibility) for role in journal.entries(store, journal.Role)}


def may_see(visibility: Collection[str] | None, event: Record) -> bool:
    """A process that is no declared role has no `visibility`, and may see everything."""
    if visibility is None or "*" in visibility:
        return True
    return all(label in visibility for label in listed(event, "policy_labels"))


def has_view(store: EventStore, process: str) -> bool:
    """Tell whether a process could receive anything, even if it did not."""
    declared: Iterator[journal.Role | journal.Subscribed] = journal.entries(store, journal.Role, journal.Subscribed)
    return bool(store.select(VIEW_PREFIX + process, 0, 1)) or any(entry.process == process for entry in declared)


def no_view(process: str) -> Verdict:
    return unknown(f"view:{process}", f"no role or subscriber is called {process!r}")


class Audience:
    """Which events each process is owed.

    A crash or a revoked feed cancels no debt, so a restart from too late a checkpoint shows. A process that cancels
    its last subscription to a stream is owed no more of it.
    """

    def __init__(self, store: EventStore) -> None:
        self.roles = roles(store)
        self.dead: set[str] = set()
        self._owed_after: dict[str, dict[str, int]] = {}  # by stream, then by process
        self._streams: dict[str, dict[int, str]] = {}  # of the live subscriptions, by process, then by number
        self._open: dict[str, Counter[str]] = {}  # how many are live, by process, then by stream
        changes: Iterator[_Change] = journal.entries(store, *get_args(_Change))
        for entry in changes:
            self._follow(entry)

    def _follow(self, entry: _Change) -> None:
        process = entry.process
        streams, live = self._streams.setdefault(process, {}), self._open.setdefault(process, Counter())
        if isinstance(entry, journal.Subscribed):
            stream = streams[entry.subscription] = entry.stream
            live[stream] += 1
            owed = self._owed_after.setdefault(stream, {})
            owed[process] = min(entry.after, owed.get(process, entry.after))
        elif isinstance(entry, journal.Unsubscribed) and (stream := streams.pop(entry.subscription, "")):
            live[stream] -= 1
            if entry.cause == "cancelled" and not live[stream]:
                del self._owed_after[stream][process]
        elif isinstance(entry, journal.Crashed):
            streams.clear()
            live.clear()
            self.dead.add(process)
        elif isinstance(entry, journal.Restarted):
            self.dead.discard(process)

    def skipped(self, process: str, stream: str, version: int) -> bool:
        """Tell whether the process chose to begin reading the stream after this version."""
        return version <= self._owed_after.get(stream, {}).get(process, 0)

    def creditors(self, event: Record) -> list[str]:
        """Return the processes that should receive this record of truth."""
        return [
            process
            for process, after in self._owed_after.get(event.stream, {}).items()
            if event.version > after and may_see(self.roles.get(process), event)
        ]
