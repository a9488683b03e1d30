"""The only code that opens sockets. It connects directly, whatever proxy the environment names."""

from __future__ import annotations

import http.client
import socket
from base64 import b64encode
from contextlib import closing, suppress
from string import punctuation
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote_to_bytes, urljoin, urlsplit

from elsewhen.postconditions.access.deadlines import LONGEST_SECONDS, within

_MAX_REDIRECTS = 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}


class Unreachable(Exception):
    """No whole answer came. The message quotes neither the URL nor the server."""


class Response(NamedTuple):
    status: int
    body: bytes


def connect(host: str, port: int, seconds: float) -> None:
    """Open a TCP connection and close it again."""
    try:
        within(seconds, lambda: socket.create_connection((host, port), min(seconds, LONGEST_SECONDS)).close())
    except (OSError, ValueError) as error:
        raise Unreachable(_cause(error, seconds)) from None


def get(url: str, seconds: float, max_bytes: int) -> Response:
    """GET `url`, redirects and all, within `seconds`. No more than `max_bytes` of the body is read."""
    request = _Request(url, min(seconds, LONGEST_SECONDS), max_bytes)
    try:
        return within(seconds, request.follow)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(_cause(error, seconds)) from None
    finally:
        request.abandon()


def _cause(error: Exception, seconds: float) -> str:
    if isinstance(error, TimeoutError):
        return f"timed out after {seconds} s"
    return getattr(error, "strerror", None) or type(error).__name__


def _origin(url: SplitResult) -> tuple[str, str, int]:
    return url.scheme, url.hostname or "", _CONNECTIONS[url.scheme].default_port if url.port is None else url.port


class _Request:
    def __init__(self, url: str, seconds: float, max_bytes: int) -> None:
        self._first = urlsplit(url)
        self._seconds = seconds
        self._max_bytes = max_bytes
        self._socket: socket.socket | None = None
        self._abandoned = False

    def follow(self) -> Response:
        """Return the last response. A redirect that cannot be followed, such as one to `file:`, is the last."""
        url = self._first
        for _ in range(_MAX_REDIRECTS + 1):
            response, target = self._exchange(url)
            if target is None:
                break
            url = target
        return response

    def abandon(self) -> None:
        """Wake the thread that is in `follow`, and keep it from sending anything more."""
        self._abandoned = True
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _exchange(self, url: SplitResult) -> tuple[Response, SplitResult | None]:
        scheme, host, port = _origin(url)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        with closing(_CONNECTIONS[scheme](host, port, timeout=self._seconds)) as connection:
            connection.connect()
            self._socket = connection.sock
            if self._abandoned:
                raise TimeoutError
            connection.request("GET", quote(path, safe=punctuation), headers=self._headers(url))
            with connection.getresponse() as answer:
                location = answer.getheader("Location")
                if answer.status in _REDIRECTS and location:
                    # Headers were decoded as Latin-1, so this gives back the bytes that the server sent.
                    target = urlsplit(urljoin(url.geturl(), quote(location, safe=punctuation, encoding="latin-1")))
                    if target.scheme in _CONNECTIONS and target.hostname:
                        return Response(answer.status, b""), target
                body = answer.read(self._max_bytes)
                if answer.length and len(body) < self._max_bytes:
                    raise http.client.IncompleteRead(b"")
                return Response(answer.status, body), None

    def _headers(self, url: SplitResult) -> dict[str, str]:
        headers = {"User-Agent": "elsewhen", "Accept": "*/*", "Connection": "close"}
        if self._first.username is not None and _origin(url) == _origin(self._first):
            credentials = unquote_to_bytes(f"{self._first.username}:{self._first.password or ''}")
            headers["Authorization"] = f"Basic {b64encode(credentials).decode()}"
        return headers
