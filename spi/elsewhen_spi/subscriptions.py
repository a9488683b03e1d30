"""Subscriptions for any backend: a cursor that reads on whenever its stream may have grown."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Self

from elsewhen_spi.values import Record, Row, as_record

PAGE = 1000


class Subscription:
    """Cancel it with `cancel()`, by calling it, or by leaving its `with` block."""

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


class Cursor:
    """Hands one stream's records to one handler, in order and one at a time."""

    def __init__(self, fetch: Callable[[int, int], Sequence[Row]], handler: Callable[[Record], object], after: int):
        self._fetch = fetch
        self._handler = handler
        self._after = after
        self._busy = threading.Lock()
        self._stirred = False
        self.cancelled = False

    def advance(self) -> None:
        """Deliver what is new, unless a call further up the stack or in another thread is doing so."""
        self._stirred = True
        while self._stirred and self._busy.acquire(blocking=False):
            try:
                self._stirred = False
                while not self.cancelled and (rows := self._fetch(self._after, PAGE)):
                    for row in rows:
                        if self.cancelled:
                            break
                        self._after = row[1]
                        self._handler(as_record(row))
            finally:
                self._busy.release()
