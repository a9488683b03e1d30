"""What `submit` returns in a process."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Errors(dict[object, BaseException]):
    """Those of one future, or of all futures of one `map`, that nobody has been told of."""

    is_heard = False
    """A `map` raises its first error, after which its caller can ask for no other."""


class PoolFuture(Future[Any]):
    """It hashes alike in every run, and keeps errors that would otherwise vanish."""

    def __init__(self, number: int, errors: Errors) -> None:
        super().__init__()
        self._number, self._errors = number, errors

    def __hash__(self) -> int:
        return self._number

    def set_exception(self, exception: BaseException | None) -> None:
        if exception is not None and not self._errors.is_heard:
            self._errors[self] = exception
        super().set_exception(exception)

    def result(self, timeout: float | None = None) -> Any:
        try:
            return super().result(timeout)
        finally:
            self._hear()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(timeout)
        finally:
            self._hear()

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        def call(future: Future[Any]) -> None:
            try:
                fn(future)
            except AssertionError as error:  # which would only be logged
                self._errors[call] = error

        super().add_done_callback(call)

    def _hear(self) -> None:
        if self in self._errors:
            self._errors.is_heard = True
            for future in [each for each in self._errors if isinstance(each, PoolFuture)]:
                del self._errors[future]
