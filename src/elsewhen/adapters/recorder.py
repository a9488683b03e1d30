"""ASGI middleware that records real requests. Production services import it, so it loads nothing of the simulator."""

from __future__ import annotations

import atexit
import base64
import logging
import os
import queue
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from contextlib import ExitStack
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import attrs

from elsewhen.adapters.redaction.scrubber import Scrubber
from elsewhen.adapters.redaction.selection import Only, Selection
from elsewhen_spi import Event, EventStore, InputError, Write

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Message, Receive, Send], Awaitable[None]]

FORMAT = 1
STREAM = "requests"
REQUEST, GAP = "Request", "Gap"

MAX_BODY = 1 << 20
_MOST_WAITING = 1000
_CLOSING_SECONDS = 10

_log = logging.getLogger("elsewhen.recorder")


@attrs.define
class _Seen:
    time_ns: int
    scope: Message
    body: bytearray | None = attrs.Factory(bytearray)
    status: int | None = None


class Recorder:
    """Records each HTTP request, with its time of arrival and its answer's status, into a store or a SQLite file.

    Credentials are replaced by pseudonyms. `redact` and `keep` name more fields to hide, and fields to leave alone.
    `only` lists the `headers`, `query` and `body` fields to store, and drops the rest; it may also list `paths`.
    A thread does the writing, and no failure of it reaches a request.

    Ids, idempotency keys, page tokens and names such as `sort_key` or `max_tokens` stay. A value in doubt, such as a
    six-digit `code`, is hidden.

    JSON, JSON lines, forms, multipart, XML, YAML, CSV and plain text are read, in any UTF or a declared charset that
    extends ASCII. Any other body is stored whole, unless a credential shows in it. Then it is not stored, and nor is
    a compressed or malformed one. In multipart, only that part is replaced. Base64 of binary data stays, unless it is
    gzip, zip or zstd.

    `keep` may also name media types to store unread. A body that is longer than `max_body` bytes is not stored.

    `only` selects fields from JSON, JSON lines, forms and multipart. The last two have one level, and an upload's
    name becomes `file` with its ending. Any other body is stored only under `"body": ["*"]`.
    """

    def __init__(
        self,
        app: App,
        store: EventStore | str | os.PathLike[str],
        *,
        redact: Iterable[str] = (),
        keep: Iterable[str] = (),
        only: Only | None = None,
        max_body: int = MAX_BODY,
    ) -> None:
        if not isinstance(store, EventStore | str | os.PathLike):
            raise InputError(f"a recording goes to an EventStore or a path, not {store!r}")
        if isinstance(redact, str) or isinstance(keep, str):
            raise InputError("redact and keep each take a list of names, not one string")
        self.app = app
        self._store = store
        self._max_body = max_body
        self._scrubber = Scrubber(redact, keep)
        self._selection = None if only is None else Selection(only)
        self._waiting: queue.SimpleQueue[_Seen | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._writer: threading.Thread | None = None
        self._lost = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._record(scope, receive, send)
            return

        async def close_first(message: Message) -> None:
            if message["type"].startswith("lifespan.shutdown"):
                self.close()
            await send(message)

        await self.app(scope, receive, close_first)

    def close(self) -> None:
        """Write what is waiting. The end of the lifespan and of the process both call this."""
        with self._lock:
            writer, self._writer = self._writer, None
        if writer is not None:
            atexit.unregister(self.close)
            self._waiting.put(None)
            writer.join(_CLOSING_SECONDS)

    async def _record(self, scope: Message, receive: Receive, send: Send) -> None:
        seen = _Seen(time.time_ns(), dict(scope))

        async def watch_request() -> Message:
            message = await receive()
            if seen.body is not None:
                chunk = message.get("body", b"")
                if len(seen.body) + len(chunk) > self._max_body:
                    seen.body = None
                else:
                    seen.body += chunk
            return message

        async def watch_response(message: Message) -> None:
            if message["type"] == "http.response.start":
                seen.status = message["status"]
            await send(message)

        try:
            await self.app(scope, watch_request, watch_response)
        finally:
            self._hand_over(seen)

    def _hand_over(self, seen: _Seen) -> None:
        with self._lock:
            try:
                if self._writer is None or not self._writer.is_alive():  # a fork leaves the thread behind
                    writer = threading.Thread(target=self._write_all, name="elsewhen-recorder", daemon=True)
                    writer.start()
                    self._writer = writer
                    atexit.register(self.close)
            except RuntimeError:
                _log.exception("could not start the thread that writes the recording")
            if self._waiting.qsize() < _MOST_WAITING:
                self._waiting.put(seen)
            else:
                self._lost += 1

    def _write_all(self) -> None:
        store, closing = None, False
        with ExitStack() as opened:
            while not closing:
                batch = [self._waiting.get()]
                while batch[-1] is not None and len(batch) < _MOST_WAITING and not self._waiting.empty():
                    batch.append(self._waiting.get())
                requests, closing = [seen for seen in batch if seen is not None], batch[-1] is None
                with self._lock:
                    lost, self._lost = self._lost, 0
                try:
                    store = store or self._open(opened)
                    gaps = [Write(STREAM, Event(GAP, {"format": FORMAT, "lost": lost}))] if lost else []
                    store.commit(*gaps, *map(self._write_of, requests))
                except Exception as error:
                    _log.error("could not record %d requests: %s", len(requests), error)
                    with self._lock:
                        self._lost += lost + len(requests)

    def _open(self, opened: ExitStack) -> EventStore:
        if isinstance(self._store, EventStore):
            return self._store
        from elsewhen_stores import SqliteStore

        return opened.enter_context(SqliteStore(self._store))

    def _write_of(self, seen: _Seen) -> Write:
        scope, scrubber, selection = seen.scope, self._scrubber, self._selection
        headers = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in scope["headers"]]
        body = self._stored_body(seen.body, headers)
        path = _path_in_app(scope)
        query = scrubber.query(scope.get("query_string", b"").decode("latin-1"))
        if selection is not None:
            headers, query = selection.headers(headers), selection.query(query)
            path = selection.path(path, scrubber.pseudonym)
        request = {
            "format": FORMAT,
            "method": scope["method"],
            "target": scrubber.path(path) + ("?" + query if query else ""),
            "headers": [[name, scrubber.header(name, value)] for name, value in headers],
            "status": seen.status,
            **_body_fields(body),
        }
        return Write(STREAM, Event(REQUEST, request), time_ns=seen.time_ns)

    def _stored_body(self, body: bytearray | None, headers: list[tuple[str, str]]) -> bytes | None:
        types = {value for name, value in headers if name == "content-type"} or {""}
        encodings = {value.lower() for name, value in headers if name == "content-encoding"} - {"identity"}
        if body is None or encodings or (body and len(types) > 1):
            return None
        content_type = types.pop()
        # Scrubbing comes first, because a field that is dropped may be what marks its neighbour as a credential.
        clean = self._scrubber.body(bytes(body), content_type)
        return clean if clean is None or self._selection is None else self._selection.body(clean, content_type)


def _path_in_app(scope: Message) -> str:
    """Return the path, percent-encoded, without the prefix under which a proxy or a router serves the application."""
    path: str = (scope.get("raw_path") or quote(scope["path"]).encode()).partition(b"?")[0].decode("latin-1")
    root, segments = (scope.get("root_path") or "").split("/"), path.split("/")
    return "/" + "/".join(segments[len(root) :]) if list(map(unquote, segments[: len(root)])) == root else path


def _body_fields(body: bytes | None) -> dict[str, Any]:
    if body is None:
        return {"body": None}
    try:
        return {"body": body.decode()}
    except UnicodeDecodeError:
        return {"body": base64.b64encode(body).decode(), "base64": True}
