"""The way in to a service for httpx clients, whose requests are fault points."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import attrs
import httpx

from elsewhen.adapters.blame import blamed_on_faults
from elsewhen.adapters.services.exchanges import Exchange
from elsewhen.adapters.services.instances import Instance
from elsewhen.adapters.services.messages import request_of
from elsewhen.adapters.services.routes import Request
from elsewhen.adapters.services.shadows import Input
from elsewhen.adapters.waiting import Waiters
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen_stores.faults.kinds import CALL

_REQUEST = attrs.evolve(CALL, event_is_shape=True)
_LONGEST_NAME = 200


class Listener:
    """A service's port. Callers queue while the service starts, and are refused while it is down."""

    def __init__(self, kernel: Kernel, name: str) -> None:
        self.kernel = kernel
        self.name = name
        self.instance: Instance | None = None
        self.is_down = False
        self.changed = Waiters(kernel)
        self._calls: list[tuple[Input, Exchange]] = []

    def open(self, start: Callable[[], Instance]) -> None:
        self.is_down = False
        self.instance = start()
        self.changed.wake()

    def shut(self) -> None:
        self.instance, self.is_down = None, True
        self.changed.wake()

    def admit(self, request: Request, caller: str | None) -> Exchange:
        if self.instance is None:
            return self.refuse(request, caller)
        exchange = self.instance.submit(request, caller=caller)
        if not request.is_safe:
            place = len(self.instance.life.view) - 0.5
            self._calls.append((Input(self.kernel.scheduler.now_ns, place, request), exchange))
        return exchange

    def refuse(self, request: Request, caller: str | None) -> Exchange:
        exchange = Exchange(self.kernel, self.name, request, caller, None)
        exchange.end("refused")
        return exchange

    def calls(self) -> list[Input]:
        """Return the clients' requests that may have changed the service, and that it accepted."""
        return [call for call, exchange in self._calls if exchange.accepted]


class _Call(httpx.SyncByteStream, httpx.AsyncByteStream):
    """One request, and then its response's body. The steps yield what to wait for, so both transports share them."""

    def __init__(self, door: Listener, request: httpx.Request) -> None:
        self._door = door
        self._kernel = door.kernel
        self._request = request
        self._exchange: Exchange | None = None
        seconds = request.extensions.get("timeout", {}).get("read")
        # The subject's body is the observer, whom no fault strikes.
        self._in_process = door.kernel.current is not None
        self._timeout_ns = nanoseconds(seconds) if seconds is not None and self._in_process else None

    def send(self) -> Iterator[Waiters]:
        kernel, door, request = self._kernel, self._door, request_of(self._request)
        caller = None if kernel.current is None else kernel.current.name
        draws = kernel.visit(_REQUEST, door.name, request.name[:_LONGEST_NAME])
        try:
            later = kernel.before(draws, self._refused)
        except httpx.ConnectError:
            door.refuse(request, caller)
            raise
        while door.instance is None and not (door.is_down and self._in_process):
            yield door.changed
        exchange = self._exchange = door.admit(request, caller)
        while exchange.status is None and not exchange.is_over:
            yield exchange.changed
        if later is not None:
            exchange.abandon()
        kernel.after(later, self._timed_out)
        if exchange.status is None:
            hung_up = self._broken("Server disconnected without sending a response.")
            raise blamed_on_faults(kernel, self._refused() if exchange.error == "refused" else hung_up)

    def response(self) -> httpx.Response:
        assert self._exchange is not None and self._exchange.status is not None
        return _Response(self._kernel, self._exchange.status, headers=self._exchange.headers, stream=self)

    def wait(self, waiters: Waiters) -> None:
        if not waiters.wait(self._timeout_ns):
            self.close()
            raise blamed_on_faults(self._kernel, self._timed_out())

    async def wait_async(self, waiters: Waiters) -> None:
        woken = False
        try:
            woken = await waiters.wait_async(self._timeout_ns)
        finally:
            if not woken:
                self.close()
        if not woken:
            raise blamed_on_faults(self._kernel, self._timed_out())

    def __iter__(self) -> Iterator[bytes]:
        for step in self._read():
            if isinstance(step, bytes):
                yield step
            else:
                self.wait(step)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for step in self._read():
            if isinstance(step, bytes):
                yield step
            else:
                await self.wait_async(step)

    def close(self) -> None:
        if self._exchange is not None and not self._exchange.is_over:
            self._exchange.abandon()

    async def aclose(self) -> None:
        self.close()

    def _read(self) -> Iterator[bytes | Waiters]:
        exchange, read = self._exchange, 0
        assert exchange is not None
        while read < len(exchange.chunks) or not exchange.is_over:
            if read < len(exchange.chunks):
                read += 1
                yield exchange.chunks[read - 1]
            else:
                yield exchange.changed
        if exchange.error is not None:
            cut_short = self._broken("peer closed connection without sending complete message body")
            raise blamed_on_faults(self._kernel, cut_short)

    def _refused(self) -> httpx.ConnectError:
        return httpx.ConnectError("Connection refused", request=self._request)

    def _timed_out(self) -> httpx.ReadTimeout:
        return httpx.ReadTimeout("timed out", request=self._request)

    def _broken(self, message: str) -> httpx.RemoteProtocolError:
        return httpx.RemoteProtocolError(message, request=self._request)


class _Response(httpx.Response):
    """A server's error can be a fault's doing, just as a refused connection can."""

    def __init__(self, kernel: Kernel, status: int, **parts: Any) -> None:
        super().__init__(status, **parts)
        self._kernel = kernel

    def raise_for_status(self) -> httpx.Response:
        try:
            return super().raise_for_status()
        except httpx.HTTPStatusError as error:
            if self.is_server_error:
                blamed_on_faults(self._kernel, error)
            raise


class Transport(httpx.BaseTransport):
    def __init__(self, door: Listener) -> None:
        self._door = door

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        call = _Call(self._door, request)
        for waiters in call.send():
            call.wait(waiters)
        return call.response()


class AsyncTransport(httpx.AsyncBaseTransport):
    def __init__(self, door: Listener) -> None:
        self._door = door

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        call = _Call(self._door, request)
        for waiters in call.send():
            await call.wait_async(waiters)
        return call.response()
