"""One request on its way through a service, and its record in the journal."""

from __future__ import annotations

from functools import lru_cache

from elsewhen.adapters.redaction import Redactor
from elsewhen.adapters.services.routes import Request
from elsewhen.adapters.waiting import Waiters
from elsewhen.world.core.kernel import Kernel
from elsewhen_spi.journal import EXCHANGES

MOST_SHOWN = 1000
_MOST_READ = 1 << 20
_REDACTOR = Redactor(lambda credential: "redacted")


class Exchange:
    """The service fills it in while the caller reads it."""

    def __init__(self, kernel: Kernel, service: str, request: Request, caller: str | None, event: str | None) -> None:
        self.request = request
        self.status: int | None = None
        self.headers: list[tuple[bytes, bytes]] = []
        self.chunks: list[bytes] = []
        self.is_over = False
        self.error: str | None = None
        """Why there is no whole answer: `refused`, `crashed` or `broken`."""
        self.abandoned = False
        """Whether the caller has stopped listening."""
        self.changed = Waiters(kernel)
        self._kernel = kernel
        self._parties = {"service": service, "caller": caller, "event": event}

    @property
    def accepted(self) -> bool:
        return self.error is None and self.status is not None and is_acceptance(self.status)

    def begin(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.status, self.headers = status, headers
        self.changed.wake()

    def add(self, chunk: bytes) -> None:
        if chunk and self.request.method != "HEAD":
            self.chunks.append(chunk)
            self.changed.wake()

    def abandon(self) -> None:
        self.abandoned = True
        self.changed.wake()

    def fall_short(self) -> None:
        """The application has stopped. A server answers 500 for it, or hangs up if the answer has begun."""
        if self.status is None:
            self.begin(500, [(b"content-type", b"text/plain; charset=utf-8")])
            self.add(b"Internal Server Error")
            self.end()
        self.end("broken")

    def end(self, error: str | None = None) -> None:
        if self.is_over or self._kernel.scheduler.closed:
            return
        self.is_over, self.error = True, error
        request = self.request
        named = {name.lower(): value.decode("latin-1") for name, value in self.headers}
        record = self._parties | {
            "method": request.method,
            "target": _shown_target(request.target),
            "request": _shown(request.body, request.header(b"content-type"), request.header(b"content-encoding")),
            "status": self.status,
            "response": _shown(b"".join(self.chunks), named.get(b"content-type", ""), named.get(b"content-encoding")),
            "error": error,
        }
        self._kernel.note("exchange", record, EXCHANGES)
        self.changed.wake()

    def wait(self) -> None:
        while not self.is_over:
            self.changed.wait()


def is_acceptance(status: int) -> bool:
    return 200 <= status < 300 or status == 303


@lru_cache(maxsize=1024)
def _shown_target(target: str) -> str:
    return _cut(_REDACTOR.target(target))


def _shown(body: bytes, content_type: str, encoding: str | None) -> str:
    if encoding or len(body) > _MOST_READ:
        return "(not shown)"
    # Most worlds of a search exchange the same small bodies.
    return (_remembered if len(body) <= MOST_SHOWN else _redacted)(body, content_type)


def _redacted(body: bytes, content_type: str) -> str:
    # A multipart boundary is random, and would change the digest.
    clean = None if "multipart/" in content_type.lower() else _REDACTOR.body(body, content_type)
    return "(not shown)" if clean is None else _cut(clean.decode(errors="replace"))


_remembered = lru_cache(maxsize=1024)(_redacted)


def _cut(text: str) -> str:
    return text if len(text) <= MOST_SHOWN else text[:MOST_SHOWN] + "…"
