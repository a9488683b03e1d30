"""The rows that a session's statements return, for a story. It overhears both directions."""

from __future__ import annotations

import struct
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import attrs

from elsewhen.adapters.servers.postgres.wire import Message
from elsewhen.inner_seam import Answer, Cell

_BOOL, _UUID, _JSONB, _FLOAT4, _FLOAT8 = 16, 2950, 3802, 700, 701
_INTEGERS, _TEXTS = (20, 21, 23), (19, 25, 114, 1042, 1043)
_FROM_TEXT: dict[int, Callable[[bytes], object]] = {
    **dict.fromkeys(_INTEGERS, int),
    **dict.fromkeys((_FLOAT4, _FLOAT8), float),
    _BOOL: b"t".__eq__,
}
_FROM_BINARY: dict[int, Callable[[bytes], object]] = {
    **dict.fromkeys(_INTEGERS, lambda raw: int.from_bytes(raw, signed=True)),
    **dict.fromkeys(_TEXTS, bytes),
    _FLOAT4: lambda raw: struct.unpack("!f", raw)[0],
    _FLOAT8: lambda raw: struct.unpack("!d", raw)[0],
    _BOOL: any,
    _UUID: lambda raw: str(uuid.UUID(bytes=raw)),
    _JSONB: lambda raw: raw[1:],
}


@attrs.define
class _Statement:
    sql: bytes
    columns: list[tuple[str, int]] = attrs.Factory(list)
    """Each one's name and type. A client may ask for them once, long before it runs the statement."""


@attrs.frozen
class _Awaited:
    kind: bytes
    """That of the client's message."""
    statement: _Statement = attrs.Factory(lambda: _Statement(b""))
    parameters: bytes = b""
    formats: Sequence[int] = ()


class Answers:
    def __init__(self) -> None:
        self._statements: dict[bytes, _Statement] = {}
        self._portals: dict[bytes, _Awaited] = {}
        self._awaited: deque[_Awaited] = deque()
        self._coming: Answer | None = None
        self._complete: list[Answer] = []

    def take(self) -> Answer | None:
        """Return the answer since the last call. Of several, none is known to be that of the statement that is told."""
        complete, self._complete = self._complete, []
        return complete[0] if len(complete) == 1 else None

    def hear_client(self, message: Message) -> None:
        kind, (first, second) = message.kind, message.texts(2)
        if kind == b"P":
            self._statements[first] = _Statement(second)
        elif kind == b"B" and second in self._statements:
            bound = message.body[len(first) + len(second) + 2 :]
            self._portals[first] = _Awaited(b"E", self._statements[second], bound, _result_formats(bound))
        elif kind == b"E":
            self._awaited.append(self._portals.get(first) or _Awaited(kind))
        elif kind == b"D" and first.startswith(b"S"):
            self._awaited.append(_Awaited(kind, self._statements.get(first[1:]) or _Statement(b"")))
        elif kind == b"D":
            self._awaited.append(_Awaited(kind, self._portals.get(first[1:], _Awaited(kind)).statement))
        elif kind in (b"Q", b"S", b"F"):
            self._awaited.append(_Awaited(kind, _Statement(first)))

    def hear_server(self, reply: Message) -> None:
        if not self._awaited:
            return
        kind, awaited = reply.kind, self._awaited[0]
        if kind == b"Z":  # after an error, the server has skipped all up to here
            self._coming = None
            while self._awaited and self._awaited.popleft().kind in (b"D", b"E"):
                pass
        elif kind in (b"T", b"n"):
            awaited.statement.columns = list(_columns(reply.body))
        elif kind == b"D":
            self._answer(awaited).add(_cells(reply.body, awaited))
        elif kind in (b"C", b"s", b"I"):
            if reply.body != b"BEGIN\0":
                self._complete.append(self._answer(awaited))
            self._coming = None
        if (awaited.kind, kind) in ((b"D", b"T"), (b"D", b"n"), (b"E", b"C"), (b"E", b"s"), (b"E", b"I")):
            self._awaited.popleft()

    def _answer(self, awaited: _Awaited) -> Answer:
        if self._coming is None:
            self._coming = Answer((awaited.statement.sql, awaited.parameters), 0 if awaited.statement.columns else None)
        return self._coming


def _result_formats(bound: bytes) -> Sequence[int]:
    """`bound` is a Bind after its two names."""
    at = 2 + 2 * int.from_bytes(bound[:2])
    at += 2 + sum(4 + len(value or b"") for value in _values(bound[at:]))
    return list(bound[at + 3 :: 2])


def _values(counted: bytes) -> Iterator[bytes | None]:
    at = 2
    for _ in range(int.from_bytes(counted[:2])):
        size, start = int.from_bytes(counted[at : at + 4], signed=True), at + 4
        at = start + max(size, 0)
        yield None if size < 0 else counted[start:at]


def _columns(description: bytes) -> Iterator[tuple[str, int]]:
    rest = description[2:]
    while rest:
        name, _, rest = rest.partition(b"\0")
        yield name.decode(errors="replace"), int.from_bytes(rest[6:10])
        rest = rest[18:]


def _cells(row: bytes, awaited: _Awaited) -> Iterator[Cell]:
    formats = awaited.formats or [0]
    for at, ((name, oid), raw) in enumerate(zip(awaited.statement.columns, _values(row), strict=False)):
        yield Cell(name, None if raw is None else _read(raw, oid, is_binary=bool(formats[min(at, len(formats) - 1)])))


def _read(raw: bytes, oid: int, *, is_binary: bool) -> object:
    with suppress(KeyError, ValueError, struct.error):
        return (_FROM_BINARY if is_binary else _FROM_TEXT)[oid](raw)
    return f"<{len(raw):,} bytes>" if is_binary else raw
