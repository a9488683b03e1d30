"""The errors that stores and file readers raise."""

from __future__ import annotations

import os


class StoreError(Exception):
    """The base of every error that a store raises on purpose."""


class Conflict(StoreError):
    """A stream was not at the expected version. Nothing was written."""

    def __init__(self, stream: str, expected: int, actual: int) -> None:
        super().__init__(stream, expected, actual)
        self.stream = stream
        self.expected = expected
        self.actual = actual

    def __str__(self) -> str:
        return f"stream {self.stream!r} is at version {self.actual}, not {self.expected}"


class Fenced(StoreError):
    """A write carried a lower fencing token than its stream has seen. Nothing was written."""

    def __init__(self, stream: str, token: int, highest: int) -> None:
        super().__init__(stream, token, highest)
        self.stream = stream
        self.token = token
        self.highest = highest

    def __str__(self) -> str:
        return f"stream {self.stream!r} has seen token {self.highest}, so token {self.token} is stale"


class Unavailable(StoreError):
    """The store failed, and may work on a retry. A commit that raises this may still have been applied."""


class Unsupported(StoreError):
    """The store lacks the optional capability that the call needs."""


class InvalidData(StoreError, ValueError):
    """A name, number or payload that no backend could give back unchanged. Nothing was written."""


class InputError(ValueError):
    """A bad argument or file. It has the `cause`, and the `path` and `line` where they are known."""

    def __init__(self, cause: str, path: str | os.PathLike[str] | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause = cause
        self.path = None if path is None else os.fspath(path)
        self.line = line

    def __str__(self) -> str:
        if self.path is None:
            return self.cause if self.line is None else f"line {self.line}: {self.cause}"
        return f"{self.path}: {self.cause}" if self.line is None else f"{self.path}:{self.line}: {self.cause}"
