"""Clauses about subscriptions."""

from __future__ import annotations

from contextlib import suppress

from elsewhen_spi import Conflict, Record, Write
from elsewhen_spi.conformance.rig import Clause, ContractBroken, Inbox, Rig, events, require, same


def backlog_then_live(rig: Rig) -> None:
    """A subscriber gets its own stream's records above version `after`, old and then new, once each and in order."""
    store = rig.new()
    store.commit(Write("other", *events(2)), Write("a", *events(3)))
    inboxes = {(after, ordered): Inbox() for after in (0, 2, 3, 5) for ordered in (False, True)}
    for (after, ordered), inbox in inboxes.items():
        store.subscribe("a", inbox, after=after, ordered=ordered)
        rig.receives(inbox, store.read("a")[after:], f"in the backlog after {after}")
    unborn = Inbox()
    store.subscribe("new", unborn)
    store.append("a", *events(2))
    store.commit(Write("other", *events(1)), Write("a", *events(1)), Write("new", *events(1)), Write("a", *events(1)))
    for (after, _), inbox in inboxes.items():
        rig.receives(inbox, store.read("a")[after:], f"delivered after {after}")
    rig.receives(unborn, store.read("new"), "delivered from a stream that began after its subscription")


def no_gap(rig: Rig) -> None:
    """What is written while a handler runs, even in the backlog, is delivered in its turn once the handler returns."""
    store = rig.new()
    store.append("a", *events(2))
    inbox, onlooker = Inbox(), Inbox()

    def write_more(record: Record) -> None:
        if record.version in (1, 2, 5, 6) and len(inbox) < 20:
            store.append("a", *events(1))
        inbox(record)

    store.subscribe("a", write_more)
    rig.wait_for(inbox, 4)
    rig.receives(inbox, store.read("a"), "delivered when some were written during the backlog")
    store.subscribe("a", onlooker)
    store.append("a", *events(1))
    rig.wait_for(inbox, 7)
    rig.receives(inbox, store.read("a"), "delivered when some were written during a live delivery")
    rig.receives(onlooker, store.read("a"), "delivered to a second subscriber")


def only_committed(rig: Rig) -> None:
    """A record is delivered only once its whole commit can be read, and never from a commit that was refused."""
    store = rig.new()
    inbox = Inbox()
    visible: list[int] = []

    def look(record: Record) -> None:
        visible.append(len(store.read_all()))
        inbox(record)

    store.subscribe("a", look)
    with suppress(Conflict):
        store.commit(Write("a", *events(2)), Write("b", *events(1), expected_version=1))
    written = store.commit(Write("a", *events(1)), Write("b", *events(1)))
    rig.receives(inbox, written[:1], "delivered")
    same(visible, [2], "how many records the handler could read")


def cancelling(rig: Rig) -> None:
    """Cancelling ends that subscription alone, at once, even from inside its handler. Twice is harmless."""
    store = rig.new()
    twice, quitter, witness = Inbox(), Inbox(), Inbox()

    def quit_at_once(record: Record) -> None:
        own.cancel()
        quitter(record)

    cancelled = store.subscribe("a", twice)
    store.subscribe("a", twice)
    own = store.subscribe("a", quit_at_once)
    store.subscribe("a", witness)
    cancelled.cancel()
    cancelled()
    written = store.commit(Write("a", *events(3)))
    rig.receives(witness, written, "delivered to a subscriber that did not cancel")
    rig.receives(twice, written, "delivered to a handler with one of its two subscriptions cancelled")
    rig.receives(quitter, written[:1], "delivered to a handler that cancelled itself")


def failing_handler(rig: Rig) -> None:
    """A handler that raises fails neither the commit nor other subscribers, and is never moved past its record."""
    store = rig.new()
    attempts, witness = Inbox(), Inbox()

    def fail(record: Record) -> None:
        attempts(record)
        raise _HandlerFailed("the conformance kit raises this on purpose")

    store.subscribe("a", fail)
    store.subscribe("a", witness)
    try:
        store.append("a", *events(2))
        store.commit(Write("a", *events(1)))
    except _HandlerFailed:
        raise ContractBroken("the handler's error came out of a commit that had landed") from None
    rig.receives(witness, store.read("a"), "delivered to the other subscriber")
    require(all(record.version == 1 for record in attempts), "later records were delivered past the one that failed")


def closing(rig: Rig) -> None:
    """A store is a context manager. Closing it ends its subscriptions, and closing twice is harmless."""
    store = rig.new()
    inbox, witness = Inbox(), Inbox()
    other = rig.beside(store) if rig.shared else None
    with store as entered:
        require(entered is store, "`with` must give the store itself")
        subscription = store.subscribe("a", inbox)
    with suppress(Exception):  # a closed store may refuse
        store.append("a", *events(1))
    if other is not None:
        rig.beside(other).subscribe("a", witness)
        other.append("a", *events(1))
        rig.receives(witness, other.read("a"), "delivered to a store that is still open")
    require(not inbox, "a record was delivered after close; does the backend's close call super().close()?")
    store.close()
    subscription.cancel()


class _HandlerFailed(Exception):
    pass


CLAUSES: list[Clause] = [backlog_then_live, no_gap, only_committed, cancelling, failing_handler, closing]
