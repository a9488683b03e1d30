"""One life of a service: an application, the requests that it has in hand, and the events delivered to it."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, NamedTuple, Protocol

from elsewhen.adapters.blame import count_blamed
from elsewhen.adapters.services.asgi import AsgiServer
from elsewhen.adapters.services.exchanges import Exchange
from elsewhen.adapters.services.messages import response_of
from elsewhen.adapters.services.routes import Request
from elsewhen.adapters.services.service import Wiring
from elsewhen.adapters.services.wsgi import WsgiServer
from elsewhen.adapters.waiting import let_the_instant_pass
from elsewhen.world import World, kernel_of, subscriptions_of
from elsewhen.world.core.scheduler import READY
from elsewhen_invariants.signatures import signature_of
from elsewhen_spi import InputError, Record
from elsewhen_stores.faults.kinds import SECOND_NS

_MOST_RESENDS = 5
STEPS_PER_REQUEST = 100
"""What a long input adds to `max_steps`, which is there to stop endless loops."""


class Server(Protocol):
    def start(self) -> None:
        """Return once the application is ready."""

    def serve(self, exchange: Exchange) -> None:
        """Return once the application has finished with a request, which may be long after it has answered."""


class Answer(NamedTuple):
    option: Any
    asked_ns: int
    is_success: bool


class Instance:
    """Make one inside the service's process. Any process can `submit`; the other methods are for its own."""

    def __init__(self, world: World, wiring: Wiring) -> None:
        kernel = self._kernel = kernel_of(world)
        assert kernel.current is not None
        self.life = kernel.current
        self._world = world
        self._wiring = wiring
        self._in_hand: dict[Exchange, None] = {}
        self._resends: Counter[int] = Counter()
        self._refusals: Counter[int] = Counter()
        """By position, the attempts that failed through no fault."""
        if wiring.epoch_ns and not self.life.process.skew_ns:  # a restart keeps its clock
            self.life.process.skew_ns = wiring.epoch_ns - kernel_of(world).epoch_ns
        self.life.holds += 1
        self.life.exits.append(self._hang_up)
        self.app = wiring.build(world)
        self._context = copy_context()
        self._server: Server = AsgiServer(kernel, self.app) if _is_asgi(self.app) else WsgiServer(self.app)
        self._server.start()

    def submit(self, request: Request, *, caller: str | None = None, event: str | None = None) -> Exchange:
        exchange = Exchange(self._kernel, self.life.name, request, caller, event)
        self._in_hand[exchange] = None
        self.run_soon(self._serve, exchange)
        return exchange

    def run_soon(self, action: Callable[..., object], *args: object) -> None:
        """Run something in the service's process, alongside whatever else it is doing."""
        kernel, life, context = self._kernel, self.life, self._context.copy()
        kernel.scheduler.schedule(
            kernel.scheduler.now_ns, READY, life, lambda _: kernel.call(life, action, *args, context=context), None
        )

    def deliver(self, record: Record, request: Request) -> bool:
        """Send an event's request, and say whether it was accepted. If told to try later, a sender does."""
        exchange, struck, hindered = self._send(request, record.id)
        if _invites_a_retry(exchange) and self._refusals[record.position] < _MOST_RESENDS:
            self._resend(record, SECOND_NS << min(self._resends[record.position], _MOST_RESENDS - 1))
            self._resends[record.position] += not struck
            self._refusals[record.position] += not (struck or hindered)
        return exchange.accepted

    def ask(self, question: Request) -> Answer:
        """Ask for a decision. If a fault spoils the answer, or holds it up until it is stale, ask again."""
        scheduler = self._kernel.scheduler
        while True:
            let_the_instant_pass(self._kernel)
            asked_ns = scheduler.now_ns
            exchange, struck, hindered = self._send(question, None)
            if hindered and not struck and _invites_a_retry(exchange):
                self._kernel.sleep(SECOND_NS)  # what it depends on is still down
            elif not (struck and (_invites_a_retry(exchange) or (question.is_safe and scheduler.now_ns > asked_ns))):
                break
        if not exchange.accepted:
            return Answer(f"HTTP {exchange.status}", asked_ns, False)
        return Answer(self._wiring.option_in(response_of(exchange)), asked_ns, True)

    def _send(self, request: Request, event: str | None) -> tuple[Exchange, bool, bool]:
        """Return the finished exchange, whether a fault struck meanwhile, and whether one caused an error."""
        firings = self._kernel.trace.firings
        fired, blamed = len(firings), count_blamed(self._kernel)
        exchange = self.submit(request, event=event)
        exchange.wait()
        return exchange, len(firings) > fired, count_blamed(self._kernel) > blamed

    def _resend(self, record: Record, after_ns: int) -> None:
        kernel, life = self._kernel, self.life
        feed = next(feed for feed in life.feeds if feed.stream == record.stream)
        (row,) = kernel.journal.truth.select(record.stream, record.version - 1, 1)

        def arrive(_: None) -> None:
            life.inbox.append((feed, row, next(kernel.scheduler.tickets), False, ()))
            subscriptions_of(self._world).drain(life)

        kernel.scheduler.schedule(kernel.timer(after_ns), READY, life, arrive, None)

    def _serve(self, exchange: Exchange) -> None:
        try:
            self._server.serve(exchange)
        except Exception as error:
            # A server outlives its handlers' errors. One that no fault caused is a bug, and ends the world.
            if not self._kernel.was_injected(error):
                exchange.fall_short()
                raise
        exchange.fall_short()
        del self._in_hand[exchange]

    def _hang_up(self) -> None:
        for exchange in self._in_hand:
            exchange.end("crashed")


def _invites_a_retry(exchange: Exchange) -> bool:
    return (
        exchange.status is None or exchange.error is not None or exchange.status in (408, 429) or exchange.status >= 500
    )


def _is_asgi(app: object) -> bool:
    if not callable(app):
        raise InputError(f"a Service's factory must return an ASGI or WSGI application, not {app!r}")
    if inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__):
        return True
    return len(signature_of(app).parameters) == 3
