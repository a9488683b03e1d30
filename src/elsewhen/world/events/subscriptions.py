"""Subscriptions inside a world: each delivery is a fault point, and what arrives is journalled as a view."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from heapq import heappush
from typing import TypeAlias

import attrs

from elsewhen.world.core import notes
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import READY
from elsewhen.world.core.sites import Site, calling_site, defining_site
from elsewhen.world.core.strands import Strand
from elsewhen_spi import Record, Row, Subscription
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.deliveries import Fate, fate_of
from elsewhen_stores.faults.kinds import DELIVER

Handler: TypeAlias = Callable[[Record], object]
Route: TypeAlias = Callable[[Row], int | None]
"""When a record arrives if no fault strikes, or None for never."""

Delivery: TypeAlias = tuple["Feed", Row, int, bool, Fate | None]
"""Feed, record, ticket, whether it is a copy, and what is still to become of it (None until its point is visited)."""


class Mailbox:
    """One life's subscriptions. Their handlers run on one strand, a delivery at a time."""

    __slots__ = ("busy", "context", "feeds", "inbox", "life", "strand", "view")

    def __init__(self, life: Incarnation) -> None:
        self.life = life
        self.strand = Strand(life)
        self.context: Context | None = None
        self.feeds: list[Feed] = []
        self.inbox: deque[Delivery] = deque()
        self.busy = False
        self.view: list[tuple[Row, Row, int]] = []
        """Each delivery as sent and as received, with its receipt time."""


@attrs.define(eq=False)
class Feed:
    mailbox: Mailbox
    life: Incarnation
    number: int
    stream: str
    handler: Handler | None
    after: int
    ordered: bool
    route: Route | None
    screens: bool
    site: Site | None
    active: bool = True
    held: list[Delivery] | None = None
    """In an ordered feed, what waits behind a late delivery."""


class Subscriptions:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._feeds: dict[str, list[Feed]] = {}
        self.streams: set[str] = set()
        """Those that anybody has subscribed to."""
        self._mailboxes: dict[Incarnation, Mailbox] = {}
        self._count = 0
        self._observers: dict[str, dict[object, tuple[Handler, int]]] = {}
        self._observed: deque[tuple[object, Row]] = deque()
        self._observing = False

    def mailbox(self, life: Incarnation) -> Mailbox:
        return self._mailboxes.get(life) or self._mailboxes.setdefault(life, Mailbox(life))

    def subscribe(
        self,
        stream: str,
        handler: Handler | None,
        after: int = 0,
        ordered: bool = False,
        *,
        route: Route | None = None,
        screens: bool = False,
    ) -> Subscription:
        """Subscribe the running process. A handler that `screens` returns whether the record enters its view."""
        kernel, life = self._kernel, self._kernel.strands.life
        site = defining_site(handler) or calling_site()
        self.streams.add(stream)
        if handler is not None and kernel.strands.current.on_loop:
            handler = kernel.aio().bind(handler)
        if life is None:
            return self._observe(stream, handler or (lambda record: None), after)
        self._count += 1
        mailbox = self.mailbox(life)
        feed = Feed(mailbox, life, self._count, stream, handler, after, ordered, route, screens, site)
        mailbox.feeds.append(feed)
        life.keepalives += 1
        mailbox.context = mailbox.context or copy_context()
        self._feeds[stream] = [other for other in self._feeds.get(stream, ()) if other.active and other.life.alive]
        self._feeds[stream].append(feed)
        kernel.journal.note(
            kernel.scheduler.now_ns,
            "Subscribed",
            {
                "process": life.name,
                "subscription": feed.number,
                "stream": stream,
                "after": after,
                "ordered": bool(ordered),
            },
        )
        for row in kernel.journal.truth.select(stream, after, None):
            self._send(feed, row)

        def cancel() -> None:
            if self._end(feed, "cancelled"):
                mailbox.feeds.remove(feed)
                kernel.scheduler.schedule(kernel.scheduler.now_ns, READY, life, kernel.supervisor.release, life)

        return Subscription(cancel)

    def publish(self, rows: Sequence[Row]) -> None:
        for row in rows:
            for feed in self._feeds.get(row[0], ()):
                if row[1] > feed.after:
                    self._send(feed, row)
        if self._observers:
            self._show([(key, row) for row in rows for key in self._observers.get(row[0], ())])

    def redeliver(self, life: Incarnation, record: Record, after_ns: int) -> None:
        """Deliver a record once more, past its fault point, as a sender that retries does."""
        scheduler = self._kernel.scheduler
        feed = next(feed for feed in self.mailbox(life).feeds if feed.stream == record.stream)
        (row,) = self._kernel.journal.truth.select(record.stream, record.version - 1, 1)

        def arrive(_: None) -> None:
            self._arrive((feed, row, next(scheduler.tickets), False, Fate(received=row)))

        scheduler.schedule(scheduler.deadline(after_ns), READY, life, arrive, None)

    def is_held_up(self, life: Incarnation | None) -> bool:
        """Whether deliveries queue behind a handler that has not returned."""
        mailbox = None if life is None else self._mailboxes.get(life)
        return mailbox is not None and mailbox.busy and any(delivery[0].active for delivery in mailbox.inbox)

    def count_in_flight(self) -> int:
        """Count the deliveries that are on their way, or that wait behind a busy handler."""
        if not self._feeds:
            return 0
        arrived = sum(len(mailbox.inbox) for life, mailbox in self._mailboxes.items() if life.alive)
        return arrived + self._kernel.scheduler.count_waiting(self._arrive)

    def undelivered(self) -> list[str]:
        """Name the records that the subject's body has sent to a process since it last ran the world."""
        undone = self._kernel.scheduler.left_undone()
        return [delivery[1][4] for job, delivery in undone if job == self._arrive and delivery[0].active]

    def _end(self, feed: Feed, cause: str) -> bool:
        if not (feed.active and feed.life.alive) or self._kernel.scheduler.halted:
            return False
        feed.active = False
        self._kernel.journal.note(
            self._kernel.scheduler.now_ns,
            "Unsubscribed",
            {"process": feed.life.name, "subscription": feed.number, "cause": cause},
        )
        return True

    def _send(self, feed: Feed, row: Row) -> None:
        scheduler = self._kernel.scheduler
        due_ns = scheduler.now_ns
        if feed.route is not None:
            routed_ns = feed.route(row)
            if routed_ns is None:
                return
            if routed_ns > due_ns:
                due_ns = routed_ns
        ticket = next(scheduler.tickets)
        heappush(scheduler.queue, [due_ns, READY, ticket, feed.life, self._arrive, (feed, row, ticket, False, None)])

    def _arrive(self, delivery: Delivery) -> None:
        mailbox = delivery[0].mailbox
        mailbox.inbox.append(delivery)
        self._drain(mailbox)

    def _arrive_late(self, delivery: Delivery) -> None:
        feed = delivery[0]
        if feed.held is None:
            self._arrive(delivery)
            return
        held, feed.held = feed.held, None
        feed.mailbox.inbox.extendleft(reversed([delivery, *held]))
        self._drain(feed.mailbox)

    def _drain(self, mailbox: Mailbox) -> None:
        """Handle what has arrived, one delivery at a time."""
        if mailbox.busy:
            return
        kernel, life, inbox = self._kernel, mailbox.life, mailbox.inbox
        mailbox.busy = True
        life.keepalives += 1
        while inbox and life.alive and not kernel.scheduler.halted:
            feed, row, _, copy, fate = delivery = inbox.popleft()
            if not feed.active:
                continue
            if feed.held is not None:
                feed.held.append(delivery)
                continue
            if kernel.strands.current is not mailbox.strand:
                kernel.strands.switch(mailbox.strand)
            if fate is None and not (draws := kernel.points.visit(DELIVER, row[0], row[4], row, feed.site)):
                self._hand_over(feed, row, row, copy)
            else:
                self._meet(delivery, fate or fate_of(row, draws))
        mailbox.busy = False
        if life.keepalives > 1:
            life.keepalives -= 1
        else:
            kernel.supervisor.release(life)

    def _meet(self, delivery: Delivery, fate: Fate) -> None:
        feed, row, ticket, copy, _ = delivery
        self._kernel.strands.pause(fate.pause_ns)
        if fate.crash is not None:
            self._kernel.supervisor.kill(feed.life, fate.crash)
        elif fate.revoked:
            self._end(feed, "revoked")  # the process is not told, so it lives on
        elif fate.delay_ns:
            rest = Fate(copy_after_ns=fate.copy_after_ns, received=fate.received)
            self._hold((feed, row, ticket, copy, rest), fate.delay_ns)
        elif fate.received is not None:
            if fate.copy_after_ns:
                self._hold((feed, row, ticket, True, None), fate.copy_after_ns)
            elif fate.copy_after_ns == 0:
                feed.mailbox.inbox.appendleft((feed, row, ticket, True, None))
            self._hand_over(feed, row, fate.received, copy)

    def _hold(self, delivery: Delivery, duration_ns: int) -> None:
        feed = delivery[0]
        if feed.ordered:
            feed.held = []
        # Keeping its ticket keeps it in order among records that arrive at the same instant.
        self._kernel.scheduler.schedule_hold(duration_ns, READY, feed.life, self._arrive_late, delivery, delivery[2])

    def _hand_over(self, feed: Feed, sent: Row, received: Row, copy: bool) -> None:
        kernel, mailbox, handler = self._kernel, feed.mailbox, feed.handler
        call = kernel.supervisor.call
        if feed.screens and handler and not call(mailbox.strand, handler, as_record(received), context=mailbox.context):
            return
        process, delivery = feed.life.process, (sent, received, kernel.scheduler.now_ns)
        kernel.journal.entries.append((notes.view, process.view_stream, delivery, copy))
        process.received += 1
        mailbox.view.append(delivery)
        if handler is not None and not feed.screens:
            call(mailbox.strand, handler, as_record(received), context=mailbox.context)

    # The subject's body subscribes as an observer: at once, with no faults and no view.

    def _observe(self, stream: str, handler: Handler, after: int) -> Subscription:
        key, observers = object(), self._observers.setdefault(stream, {})
        observers[key] = handler, after
        self._show([(key, row) for row in self._kernel.journal.truth.select(stream, after, None)])

        def cancel() -> None:
            observers.pop(key, None)

        return Subscription(cancel)

    def _show(self, sightings: list[tuple[object, Row]]) -> None:
        self._observed += sightings
        if self._observing:
            return
        self._observing = True
        while self._observed:
            key, row = self._observed.popleft()
            observer = self._observers[row[0]].get(key)
            if observer is not None and row[1] > observer[1]:
                self._kernel.supervisor.outside(observer[0], as_record(row))
        self._observing = False
