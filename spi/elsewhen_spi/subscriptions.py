"""Subscriptions for any backend: a cursor that reads on whenever its stream may have grown."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Self, TypeAlias

from elsewhen_spi.errors import Unavailable
from elsewhen_spi.values import Record, Row, as_record

PAGE = 1000
# How long a commit or a close waits for a handler in the polling thread, which may itself be waiting for the caller.
_PATIENCE_SECONDS = 1.0
_RETRY_SECONDS = 0.1

Select: TypeAlias = Callable[[str, int, int], Sequence[Row]]


class Subscription:
    """Cancel it with `cancel()`, by calling it, or by leaving its `with` block.

    `error` is the exception that ended it, if one did.
    """

    error: BaseException | None = None
    """The exception that ended it, if one did."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self._cancel = cancel

    def cancel(self) -> None:
        """Stop deliveries. Cancelling twice is harmless."""
        self._cancel()

    def __call__(self) -> None:
        self._cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cancel()


class _Cursor(Subscription):
    """Hands one stream's records to one handler, in order and one at a time."""

    def __init__(self, feeds: Feeds, stream: str, handler: Callable[[Record], object], after: int) -> None:
        super().__init__(lambda: feeds.remove(self))
        self.stream = stream
        self.cancelled = False
        self.polling = threading.RLock()
        self._feeds = feeds
        self._handler = handler
        self._after = after
        self._busy = threading.Lock()
        self._stirred = False

    def start(self, register: Callable[[_Cursor], None]) -> None:
        """Deliver the backlog in the caller's thread. An error here is the caller's, and leaves no subscription."""
        with self._busy:
            register(self)
            try:
                self._deliver(self._next_page)
            except BaseException:
                self.cancel()
                raise
        if self._stirred:
            self.advance()

    def advance(self) -> None:
        """Deliver what is new, unless a call further up the stack or in another thread is doing so."""
        self._stirred = True
        while self._stirred and self._busy.acquire(blocking=False):
            try:
                self._stirred = False
                self._deliver(self._next_page_or_later)
            except BaseException as error:
                self.error = error
                self.cancel()
                if not isinstance(error, Exception):
                    raise
                self.report()
            finally:
                self._busy.release()

    def report(self) -> None:
        """Log the error that ended this subscription, and where to take it up again."""
        import logging

        message = "the subscription to %r ended on an error; subscribe again with after=%d"
        logging.getLogger("elsewhen.stores").error(message, self.stream, self._after, exc_info=self.error)

    def _deliver(self, next_page: Callable[[], Sequence[Row]]) -> None:
        while not self.cancelled and (rows := next_page()):
            for row in rows:
                if self.cancelled:
                    return
                self._handler(as_record(row))
                self._after = row[1]

    def _next_page(self) -> Sequence[Row]:
        return self._feeds.select(self.stream, self._after, PAGE)

    def _next_page_or_later(self) -> Sequence[Row]:
        try:
            return self._next_page()
        except Unavailable:
            self._feeds.poll()  # there may never be another commit to prompt a second try
            return ()


class Feeds:
    """One store's subscriptions, and the thread that looks for what no commit of this process announces."""

    def __init__(self, select: Select, poll_seconds: float | None) -> None:
        self.select = select
        self._poll_seconds = poll_seconds
        self._cursors: dict[str, tuple[_Cursor, ...]] = {}
        self._lock = threading.Lock()
        self._poller: threading.Thread | None = None
        self._closed = threading.Event()

    def subscribe(self, stream: str, handler: Callable[[Record], object], after: int) -> Subscription:
        """Deliver the backlog and keep the subscription."""
        cursor = _Cursor(self, stream, handler, after)
        cursor.start(self._add)
        if self._poll_seconds is not None:
            self.poll()
        return cursor

    def remove(self, cursor: _Cursor) -> None:
        """End one subscription."""
        with self._lock:
            cursor.cancelled = True
            if rest := tuple(other for other in self._cursors.get(cursor.stream, ()) if other is not cursor):
                self._cursors[cursor.stream] = rest
            else:
                self._cursors.pop(cursor.stream, None)

    def announce(self, streams: Iterable[str]) -> None:
        """Serve every subscriber to streams that have grown, even if one of them is interrupted."""
        interruption = None
        for stream in streams:
            for cursor in self._cursors.get(stream, ()):
                try:
                    cursor.advance()
                except BaseException as error:
                    interruption = interruption or error
                # If the poller got there first, the commit still returns only after its records are handled.
                if self._poller is not None and cursor.polling.acquire(timeout=_PATIENCE_SECONDS):
                    cursor.polling.release()
        if interruption is not None:
            raise interruption

    def poll(self) -> None:
        """Make sure that the polling thread runs. It ends with the last subscription."""
        with self._lock:
            if self._cursors and not (self._poller and self._poller.is_alive()):
                self._poller = threading.Thread(target=self._poll, name="elsewhen-subscriptions", daemon=True)
                self._poller.start()

    def close(self) -> None:
        """End every subscription and the polling thread."""
        with self._lock:
            poller, cursors = self._poller, self._all()
        for cursor in cursors:
            cursor.cancel()
        self._closed.set()
        if poller is not None and poller is not threading.current_thread():
            poller.join(_PATIENCE_SECONDS)

    def _add(self, cursor: _Cursor) -> None:
        with self._lock:
            self._cursors[cursor.stream] = (*self._cursors.get(cursor.stream, ()), cursor)

    def _all(self) -> list[_Cursor]:
        return [cursor for cursors in self._cursors.values() for cursor in cursors]

    def _poll(self) -> None:
        while not self._closed.wait(self._poll_seconds or _RETRY_SECONDS):
            with self._lock:
                if not (cursors := self._all()):
                    self._poller = None
                    return
            for cursor in cursors:
                with cursor.polling:
                    try:
                        cursor.advance()
                    except BaseException:  # such as SystemExit, which has nowhere to go from this thread
                        cursor.report()
