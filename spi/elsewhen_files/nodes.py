"""A value read from a file, which remembers its line and how it was typed."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from elsewhen_files.hints import lookalike, shown, unknown
from elsewhen_spi.canonical import MAX_DEPTH
from elsewhen_spi.errors import InputError

MAX_NUMBER_LENGTH = 600
TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH}"

_SURROGATE = re.compile("[\ud800-\udfff]")


class Node:
    """One value. The `as_` methods read it strictly, or raise `InputError` with its file and line.

    `content` is a dict of nodes, a list of nodes, or a scalar. `text` is a scalar as it was typed. `name` is the
    nearest key above it, and `line` is that key's line where the value sits directly under one.
    """

    __slots__ = ("content", "line", "name", "path", "text")

    def __init__(self, content: Any, text: str | None, path: str | None, line: int, name: str | None = None) -> None:
        self.content = content
        self.text = text
        self.path = path
        self.line = line
        self.name = name

    def __repr__(self) -> str:
        return f"<Node at line {self.line}: {self.describe()}>"

    @property
    def is_empty(self) -> bool:
        """Whether this is null, or a key with nothing after it."""
        return self.content is None

    def error(self, cause: str) -> InputError:
        """Return an error that points here."""
        return InputError(cause, self.path, self.line)

    def mismatch(self, wanted: str) -> InputError:
        """Return an error that says what should have been here."""
        subject = "the document" if self.name is None else shown(self.name)
        return self.error(f"{subject} must be {wanted}, not {self.describe()}{lookalike(self.text or '')}")

    def describe(self) -> str:
        """Say what this is, for a message."""
        if self.text is None:
            return "a list" if isinstance(self.content, list) else "a mapping"
        if self.content is None:
            return "empty"
        return f"the text {shown(self.text)}" if isinstance(self.content, str) else self.text[:60]

    def find(self, *steps: str | int) -> Node:
        """Follow keys and indexes as far as they lead."""
        node = self
        for step in steps:
            try:
                child = node.content[step] if node.text is None else None
            except (LookupError, TypeError):
                child = None
            if child is None:
                break
            node = child
        return node

    def item_name(self) -> str:
        """Name the next item of this list, for a parser."""
        return f"{self.name or ''}[{len(self.content)}]"[-60:]

    def as_text(self) -> str:
        """Return a scalar as it was typed, so that `no`, `007` and `1.10` stay what they look like."""
        if self.text is None or self.content is None:
            raise self.mismatch("text")
        return self.text

    def as_choice(self, choices: Collection[str]) -> str:
        """Return text that is one of `choices`."""
        if (text := self.as_text()) not in choices:
            raise self.error(unknown(self.name or "value", text, choices))
        return text

    def as_bool(self) -> bool:
        if not isinstance(self.content, bool):
            raise self.mismatch("true or false")
        return self.content

    def as_int(self) -> int:
        if type(self.content) is not int:
            raise self.mismatch("a whole number")
        return self.content

    def as_float(self) -> float:
        if type(self.content) not in (int, float) or not -1e308 <= self.content <= 1e308:
            raise self.mismatch("a finite number")
        return float(self.content)

    def as_list(self) -> list[Node]:
        if not isinstance(self.content, list):
            raise self.mismatch("a list")
        return self.content

    def as_mapping(self) -> dict[str, Node]:
        if not isinstance(self.content, dict):
            raise self.mismatch("a mapping of keys to values")
        return self.content

    def as_fields(
        self, required: Collection[str], optional: Collection[str] = (), *, ignore_prefix: str | None = None
    ) -> dict[str, Node]:
        """Return a mapping that has every required key and no unknown one. Empty optional keys are left out."""
        fields = {}
        for key, node in self.as_mapping().items():
            if key in required or (key in optional and not node.is_empty):
                fields[key] = node
            elif key not in optional and not (ignore_prefix is not None and key.startswith(ignore_prefix)):
                raise node.error(unknown("key", key, [*required, *optional]))
        for key in required:
            if key not in fields:
                raise self.error(f"the key {key!r} is missing")
        return fields

    def as_json(self) -> Any:
        """Return a fresh JSON value. Keys and unquoted dates are the text that was typed."""
        content = self.content
        if isinstance(content, dict):
            _refuse_split_numbers(content)
            return {key: node.as_json() for key, node in content.items()}
        if isinstance(content, list):
            return [node.as_json() for node in content]
        if isinstance(content, float) and not math.isfinite(content):
            raise self.error(f"{self.describe()} is not a finite number; put it in quotes if it is text")
        return content


def check_text(text: str, path: str | None, line: int) -> None:
    """Refuse a lone surrogate, which an escape can spell but UTF-8 cannot hold."""
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError("a string holds half of a surrogate pair, which is not text", path, line)


def check_number_length(text: str, path: str | None, line: int) -> None:
    """Refuse a number so long that converting it would be slow."""
    if len(text) > MAX_NUMBER_LENGTH:
        raise InputError(f"a number is longer than the limit of {MAX_NUMBER_LENGTH} characters", path, line)


def repeated(key: str, first: Node, line: int) -> InputError:
    return InputError(f"the key {shown(key)} is repeated; it is first on line {first.line}", first.path, line)


def _refuse_split_numbers(mapping: dict[str, Node]) -> None:
    """YAML reads `{price: 1,50}` as a price of 1 and an empty key named 50."""
    for (_, before), (key, node) in pairwise(mapping.items()):
        if (
            node.is_empty
            and not node.text
            and key.isdigit()
            and type(before.content) is int
            and before.line == node.line
        ):
            raise node.error(f"the comma in {before.text},{key} splits it in two; write a number like 1234.5")
