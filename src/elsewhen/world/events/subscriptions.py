"""Subscriptions inside a world: each delivery is a fault point, and what arrives is journalled as a view."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from heapq import heappush
from typing import TypeAlias

from elsewhen.world.core import notes
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.scheduler import READY
from elsewhen.world.core.sites import Site, calling_site, defining_site
from elsewhen_spi import Record, Row, Subscription
from elsewhen_spi.values import as_record
from elsewhen_stores.faults.corruption import corrupted
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import DELIVER

Handler: TypeAlias = Callable[[Record], object]
Route: TypeAlias = Callable[[Row], int | None]
"""When a record arrives if no fault strikes, or None for never."""

Delivery: TypeAlias = tuple["Feed", Row, int, bool, Sequence[FaultDraw] | None]
"""Feed, record, ticket, whether it is a copy, and the draws still to apply (None until its point is visited)."""


class Feed:
    __slots__ = (
        "active",
        "after",
        "handler",
        "held",
        "life",
        "number",
        "ordered",
        "route",
        "screens",
        "site",
        "stream",
    )

    def __init__(self, life: Incarnation, number: int, stream: str, handler: Handler | None, after: int, ordered: bool):
        self.life = life
        self.number = number
        self.stream = stream
        self.handler = handler
        self.after = after
        self.ordered = ordered
        self.route: Route | None = None
        self.screens = False
        self.site: Site | None = None
        self.active = True
        self.held: list[Delivery] | None = None
        """In an ordered feed, what waits behind a late delivery."""


class Subscriptions:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._feeds: dict[str, list[Feed]] = {}
        self.streams: set[str] = set()
        """Those that anybody has subscribed to."""
        self._count = 0
        self._observers: dict[str, dict[object, tuple[Handler, int]]] = {}
        self._observed: deque[tuple[object, Row]] = deque()
        self._observing = False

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
        kernel, life = self._kernel, self._kernel.current
        site = defining_site(handler) or calling_site()
        self.streams.add(stream)
        if handler is not None and kernel.strand is not None and kernel.strand.on_loop:
            handler = kernel.event_loop().bind(handler)
        if life is None:
            return self._observe(stream, handler or (lambda record: None), after)
        self._count += 1
        feed = Feed(life, self._count, stream, handler, after, ordered)
        feed.route, feed.screens, feed.site = route, screens, site
        life.feeds.append(feed)
        life.holds += 1
        life.handling = life.handling or copy_context()
        self._feeds[stream] = [other for other in self._feeds.get(stream, ()) if other.active and other.life.alive]
        self._feeds[stream].append(feed)
        kernel.note(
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
                life.feeds.remove(feed)
                kernel.scheduler.schedule(kernel.scheduler.now_ns, READY, life, kernel.lives.release, life)

        return Subscription(cancel)

    def publish(self, rows: Sequence[Row]) -> None:
        for row in rows:
            for feed in self._feeds.get(row[0], ()):
                if row[1] > feed.after:
                    self._send(feed, row)
        if self._observers:
            self._show([(key, row) for row in rows for key in self._observers.get(row[0], ())])

    def count_in_flight(self) -> int:
        """Count the deliveries that are on their way, or that wait behind a busy handler."""
        if not self._feeds:
            return 0
        scheduler = self._kernel.scheduler
        lives = {feed.life for feeds in self._feeds.values() for feed in feeds if feed.life.inbox and feed.life.alive}
        return sum(len(life.inbox) for life in lives) + scheduler.count_waiting(self._arrive)

    def undelivered(self) -> list[str]:
        """Name the records that the subject's body has sent to a process since it last ran the world."""
        undone = self._kernel.scheduler.left_undone()
        return [delivery[1][4] for job, delivery in undone if job == self._arrive and delivery[0].active]

    def _end(self, feed: Feed, cause: str) -> bool:
        if not (feed.active and feed.life.alive) or self._kernel.scheduler.halted:
            return False
        feed.active = False
        self._kernel.note("Unsubscribed", {"process": feed.life.name, "subscription": feed.number, "cause": cause})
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
        life = delivery[0].life
        life.inbox.append(delivery)
        self.drain(life)

    def _arrive_late(self, delivery: Delivery) -> None:
        feed = delivery[0]
        if feed.held is None:
            self._arrive(delivery)
            return
        held, feed.held = feed.held, None
        feed.life.inbox.extendleft(reversed([delivery, *held]))
        self.drain(feed.life)

    def drain(self, life: Incarnation) -> None:
        """Handle what has arrived, one delivery at a time."""
        if life.busy:
            return
        kernel, inbox = self._kernel, life.inbox
        life.busy = True
        life.holds += 1
        while inbox and life.alive and not kernel.scheduler.halted:
            feed, row, ticket, copy, draws = delivery = inbox.popleft()
            if not feed.active:
                continue
            if feed.held is not None:
                feed.held.append(delivery)
                continue
            kernel.current = life
            if draws is None:
                draws = kernel.visit(DELIVER, row[0], row[4], row, feed.site)
            if draws:
                self._strike((feed, row, ticket, copy, None), draws)
            else:
                self._hand_over(feed, row, row, copy)
        life.busy = False
        if life.holds > 1:
            life.holds -= 1
        else:
            kernel.lives.release(life)

    def _strike(self, delivery: Delivery, draws: Sequence[FaultDraw]) -> None:
        kernel = self._kernel
        feed, row, ticket, copy, _ = delivery
        received = row
        for order, draw in enumerate(draws):
            match draw.kind:
                case "pause":
                    kernel.pause(draw.by_ns)
                case "delay" if draw.by_ns:
                    self._hold((feed, row, ticket, copy, draws[order + 1 :]), draw.by_ns)
                    return
                case "duplicate" if draw.by_ns:
                    self._hold((feed, row, ticket, True, None), draw.by_ns)
                case "duplicate":
                    feed.life.inbox.appendleft((feed, row, ticket, True, None))
                case "corrupt":
                    received = corrupted(row, draw.params)
                case "crash":
                    kernel.lives.kill(feed.life, "crash")
                    return
                case "revoke":
                    self._end(feed, "revoked")  # the process is not told, so it lives on
                    return
                case "drop":
                    return
        self._hand_over(feed, row, received, copy)

    def _hold(self, delivery: Delivery, duration_ns: int) -> None:
        feed = delivery[0]
        if feed.ordered:
            feed.held = []
        # Keeping its ticket keeps it in order among records that arrive at the same instant.
        self._kernel.setback(duration_ns, READY, feed.life, self._arrive_late, delivery, delivery[2])

    def _hand_over(self, feed: Feed, sent: Row, received: Row, copy: bool) -> None:
        kernel, life, handler = self._kernel, feed.life, feed.handler
        if feed.screens and handler and not kernel.call(life, handler, as_record(received), context=life.handling):
            return
        process, delivery = life.process, (sent, received, kernel.scheduler.now_ns)
        kernel.journal.entries.append((notes.view, process.view_stream, delivery, copy))
        process.received += 1
        life.view.append(delivery)
        if handler is not None and not feed.screens:
            kernel.call(life, handler, as_record(received), context=life.handling)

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
                self._kernel.outside(observer[0], as_record(row))
        self._observing = False
