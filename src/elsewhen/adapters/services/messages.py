"""Between httpx's requests and responses and ours."""

from __future__ import annotations

import httpx

from elsewhen.adapters.services.exchanges import Exchange
from elsewhen.adapters.services.routes import HOST, Request, framed
from elsewhen_spi import InputError


def request_of(request: object) -> Request:
    if not isinstance(request, httpx.Request):
        raise InputError(f"a route's function must return an httpx.Request, not {request!r}")
    target, scheme = request.url.raw_path.decode("ascii"), request.url.scheme or "http"
    return framed(request.method, target, request.headers.raw, request.read(), scheme)


def response_of(exchange: Exchange) -> httpx.Response:
    request = httpx.Request(exchange.request.method, f"http://{HOST}{exchange.request.target}")
    body = b"".join(exchange.chunks)
    return httpx.Response(exchange.status or 500, headers=exchange.headers, content=body, request=request)
