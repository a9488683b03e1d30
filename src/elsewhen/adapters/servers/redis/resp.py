"""Redis's wire format, in its versions 2 and 3."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

Words = Sequence[bytes]
"""A command and its arguments."""

ARRAY, BULK, ERROR, INTEGER, MAP, NULL, PUSH, SET, SIMPLE = (bytes([mark]) for mark in b"*$-:%_>~+")
_SIZED = b"$=!"
_PAIRED = b"%|"
_NESTED = b"*~>%|"
_INTEGER = re.compile(rb"0|-?[1-9][0-9]{0,18}")
_HEADER = re.compile(rb"\*([1-9][0-9]{0,2})\r\n")
_LONGEST_LINE, _GLANCE = 64 * 1024, 4096


class Frame(NamedTuple):
    """One reply or part of one. Encoding it gives back the bytes that it was read from."""

    mark: bytes
    text: bytes = b""
    items: Sequence[Frame] = ()
    """Of a map, its keys and values in turn."""
    is_null: bool = False

    @property
    def is_error(self) -> bool:
        return self.mark in (ERROR, b"!")

    @property
    def is_nested(self) -> bool:
        return self.mark in _NESTED

    def holding(self, items: Iterable[Frame]) -> Frame:
        return self._replace(items=list(items))

    def pairs(self) -> list[tuple[Frame, Frame]]:
        return list(zip(self.items[::2], self.items[1::2], strict=True))

    def encode(self) -> bytes:
        mark = self.mark
        if self.is_null:
            return b"_\r\n" if mark == NULL else mark + b"-1\r\n"
        if mark in _SIZED:
            return b"%b%d\r\n%b\r\n" % (mark, len(self.text), self.text)
        if mark in _NESTED:
            count = len(self.items) // 2 if mark in _PAIRED else len(self.items)
            return b"%b%d\r\n%b" % (mark, count, b"".join(item.encode() for item in self.items))
        return b"%b%b\r\n" % (mark, self.text)


OK = Frame(SIMPLE, b"OK")
QUEUED = Frame(SIMPLE, b"QUEUED")


def array(items: Iterable[Frame]) -> Frame:
    return Frame(ARRAY, items=list(items))


def null(version: int) -> Frame:
    return Frame(NULL if version == 3 else BULK, is_null=True)


def integer(word: bytes) -> int | None:
    """Return None for what Redis does not take as one."""
    return int(word) if _INTEGER.fullmatch(word) and -(2**63) <= int(word) < 2**63 else None


class Source(Protocol):
    def line(self) -> bytes:
        """Return the next line without its ending."""

    def take(self, size: int) -> bytes:
        """Return so many bytes, and skip the line ending after them."""


def read_frame(source: Source) -> Frame:
    line = source.line()
    mark, rest = line[:1], line[1:]
    if mark not in _SIZED and mark not in _NESTED:
        return Frame(mark, rest, is_null=mark == NULL)
    if (size := int(rest)) < 0:
        return Frame(mark, is_null=True)
    if mark in _SIZED:
        return Frame(mark, source.take(size))
    return Frame(mark, items=[read_frame(source) for _ in range(size * 2 if mark in _PAIRED else size)])


def encode_request(words: Words) -> bytes:
    return b"*%d\r\n%b" % (len(words), b"".join([b"$%d\r\n%b\r\n" % (len(word), word) for word in words]))


class BadRequest(Exception):
    """Redis answers with this message, and hangs up."""


class Requests:
    """Cuts a client's bytes into commands, however they are split."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._words: list[bytes] = []
        self._missing = 0

    def feed(self, data: bytes) -> None:
        self._buffer += data

    @property
    def unread(self) -> int:
        """How many of the bytes that it was fed lie past the last command."""
        return len(self._buffer)

    def next(self) -> Words | None:
        """Return the next command, if all of it has come."""
        return (self._at_a_glance() or self._word_by_word()) if self._buffer else None

    def _at_a_glance(self) -> Words | None:
        """Guess that it is short and has no line break in any word. The guess is right if it spells the same bytes."""
        if self._missing or not (header := _HEADER.match(self._buffer)):
            return None
        lines = 2 * int(header[1])
        words = bytes(self._buffer[header.end() : _GLANCE]).split(b"\r\n", lines)[1:lines:2]
        if not self._buffer.startswith(request := encode_request(words)):
            return None
        del self._buffer[: len(request)]
        return words

    def _word_by_word(self) -> Words | None:
        buffer = self._buffer
        while (end := buffer.find(b"\n")) >= 0:
            line = bytes(buffer[:end]).removesuffix(b"\r")
            if self._missing:
                size = _length(line)
                if len(buffer) < end + size + 3:
                    return None
                self._words.append(bytes(buffer[end + 1 : end + 1 + size]))
                self._missing -= 1
                end += size + 2
            elif line.startswith(ARRAY):
                if (count := integer(line[1:])) is None or count >= 2**31:
                    raise BadRequest("invalid multibulk length")
                self._missing = max(count, 0)
            else:
                self._words = _inline(line)
            del buffer[: end + 1]
            if self._words and not self._missing:
                words, self._words = self._words, []
                return words
        if len(buffer) > _LONGEST_LINE:
            raise BadRequest("too big inline request")
        return None


def _length(line: bytes) -> int:
    if not line.startswith(BULK):
        raise BadRequest(f"expected '$', got '{line[:1].decode('latin-1') or ' '}'")
    if (size := integer(line[1:])) is None or not 0 <= size <= 2**29:
        raise BadRequest("invalid bulk length")
    return size


def _inline(line: bytes) -> list[bytes]:
    try:
        return [word.encode("latin-1") for word in shlex.split(line.decode("latin-1"))]
    except ValueError:
        raise BadRequest("unbalanced quotes in request") from None
