"""Between httpx's requests and responses and ours."""

from __future__ import annotations

from collections.abc import Iterable

import httpx

from elsewhen.adapters.services.exchanges import Exchange
from elsewhen.adapters.services.routes import Request
from elsewhen_spi import InputError

HOST = "localhost"
JSON = ((b"content-type", b"application/json"),)

_FRAMING = (b"content-length", b"transfer-encoding")


def framed(method: str, target: str, headers: Iterable[tuple[bytes, bytes]], body: bytes) -> Request:
    """Return a request as a server would see it, with a host and the body's true length."""
    kept = [(name.lower(), value) for name, value in headers if name.lower() not in _FRAMING]
    if all(name != b"host" for name, _ in kept):
        kept.insert(0, (b"host", HOST.encode()))
    if body or method in ("POST", "PUT", "PATCH"):
        kept.append((b"content-length", b"%d" % len(body)))
    return Request(method, target, tuple(kept), body)


def request_of(request: object) -> Request:
    if not isinstance(request, httpx.Request):
        raise InputError(f"a route's function must return an httpx.Request, not {request!r}")
    return framed(request.method, request.url.raw_path.decode("ascii"), request.headers.raw, request.read())


def response_of(exchange: Exchange) -> httpx.Response:
    request = httpx.Request(exchange.request.method, f"http://{HOST}{exchange.request.target}")
    body = b"".join(exchange.chunks)
    return httpx.Response(exchange.status or 500, headers=exchange.headers, content=body, request=request)
