"""Turning events and questions into requests."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from elsewhen_spi import InputError

HOST = "localhost"
JSON = ((b"content-type", b"application/json"),)

_FRAMING = (b"content-length", b"transfer-encoding")
_ROUTE = re.compile(r"([A-Za-z]+) +(/\S*)")
_FIELD = re.compile(r"\{(\w+)}")


class Request(NamedTuple):
    """An HTTP request as a value, which can be sent again and can key a cache."""

    method: str
    target: str
    """The path and the query string, percent-encoded."""
    headers: tuple[tuple[bytes, bytes], ...] = ()
    body: bytes = b""
    scheme: str = "http"

    @property
    def name(self) -> str:
        return f"{self.method} {self.target.partition('?')[0]}"

    @property
    def port(self) -> int:
        return 443 if self.scheme == "https" else 80

    @property
    def is_safe(self) -> bool:
        """Whether HTTP promises that it changes nothing."""
        return self.method in ("GET", "HEAD", "OPTIONS")

    def header(self, name: bytes) -> str:
        return next((value.decode("latin-1") for key, value in self.headers if key == name), "")


def framed(method: str, target: str, headers: Iterable[tuple[bytes, bytes]], body: bytes, scheme: str) -> Request:
    """Return a request as a server would see it, with a host and the body's true length."""
    kept = [(name.lower(), value) for name, value in headers if name.lower() not in _FRAMING]
    if all(name != b"host" for name, _ in kept):
        kept.insert(0, (b"host", HOST.encode()))
    if body or method in ("POST", "PUT", "PATCH"):
        kept.append((b"content-length", b"%d" % len(body)))
    return Request(method, target, tuple(kept), body, scheme)


class Template:
    """A method and a target with `{fields}` in it, such as `PUT /reports/{id}`."""

    def __init__(self, text: str) -> None:
        route = _ROUTE.fullmatch(text.strip())
        if route is None or {"{", "}"} & set(_FIELD.sub("", text)):
            raise InputError(f"expected a method and a path, such as 'PUT /reports/{{id}}', not {text!r}")
        self.method, self._target = route[1].upper(), quote(route[2], safe="/?&=%{}:@!$'()*+,;")
        self.fields: list[str] = _FIELD.findall(self._target)
        pieces = _FIELD.split(self._target)
        self._pattern = re.compile("([^/?&]*)".join(map(re.escape, pieces[::2])) + r"(?:[?&].*)?")

    def __str__(self) -> str:
        return f"{self.method} {self._target}"

    def fill(self, values: Mapping[str, Any]) -> str:
        return _FIELD.sub(lambda field: quote(str(values[field[1]]), safe=""), self._target)

    def match(self, request: Request) -> dict[str, str] | None:
        """Return the fields that would have given this request, if any would."""
        found = self._pattern.fullmatch(request.target) if request.method == self.method else None
        return None if found is None else dict(zip(self.fields, map(unquote, found.groups()), strict=True))
