"""Assembles nodes from a parser's events, without recursion and within the limits."""

from __future__ import annotations

import re
from typing import Any

from elsewhen_files.hints import shown
from elsewhen_files.nodes import Node
from elsewhen_spi.canonical import MAX_DEPTH
from elsewhen_spi.errors import InputError

MAX_NUMBER_LENGTH = 600
MAX_ALIAS_SIZE = 16 * 2**20
"""How much aliases may add to a document: a value counts as `VALUE_SIZE`, plus one for each character."""
VALUE_SIZE = 16
TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH}"

_SURROGATE = re.compile("[\ud800-\udfff]")


def check_text(text: str, path: str | None, line: int) -> None:
    """Refuse what an escape can spell but UTF-8 cannot hold."""
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError("a string holds half of a surrogate pair, which is not text", path, line)


def check_number_length(text: str, path: str | None, line: int) -> None:
    """Refuse a number so long that converting it would be slow."""
    if len(text) > MAX_NUMBER_LENGTH:
        raise InputError(f"a number is longer than the limit of {MAX_NUMBER_LENGTH} characters", path, line)


class _Open:
    """A list or mapping whose end has not come yet."""

    __slots__ = ("anchor", "height", "key", "key_line", "merged", "merging", "node", "start")

    def __init__(self, node: Node, anchor: str | None, start: int) -> None:
        self.node = node
        self.anchor = anchor
        self.start = start
        self.height = 1
        self.key: str | None = None
        self.key_line = 0
        self.merging = False
        self.merged: Node | None = None


class Builder:
    """Takes one document's values in order. An alias shares its anchor's content, so it costs nothing here."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self.root: Node | None = None
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._size = 0
        self._alias_size = 0

    @property
    def wants_key(self) -> bool:
        return bool(self._open) and self._open[-1].key is None and isinstance(self._open[-1].node.content, dict)

    def key(self, text: str, line: int, *, merge: bool = False) -> None:
        parent = self._open[-1]
        first = parent.merged if merge else parent.node.content.get(text)
        if first is not None:
            raise InputError(f"the key {shown(text)} is repeated; it is first on line {first.line}", self.path, line)
        parent.key, parent.key_line, parent.merging = text, line, merge
        self._size += len(text)

    def scalar(self, value: Any, text: str, line: int, anchor: str | None = None) -> None:
        node = self._place(value, text, line, 0)
        self._size += VALUE_SIZE + len(text)
        if anchor is not None:
            self._anchors[anchor] = node, VALUE_SIZE + len(text), 0

    def begin(self, content: list[Node] | dict[str, Node], line: int, anchor: str | None = None) -> None:
        self._open.append(_Open(self._place(content, None, line, 1), anchor, self._size))
        self._size += VALUE_SIZE

    def end(self) -> None:
        closed = self._open.pop()
        if closed.merged is not None:
            sources = closed.merged.content if isinstance(closed.merged.content, list) else [closed.merged]
            for source in sources:
                for key, node in source.as_mapping().items():
                    closed.node.content.setdefault(key, node)
        if closed.anchor is not None:
            self._anchors[closed.anchor] = closed.node, self._size - closed.start, closed.height
        if self._open:
            self._open[-1].height = max(self._open[-1].height, closed.height + 1)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            cause = f"the alias {shown('*' + anchor)} names no finished anchor; put it in quotes if it is text"
            raise InputError(cause, self.path, line)
        node, size, height = self._anchors[anchor]
        self._size += size
        self._alias_size += size
        if self._alias_size > MAX_ALIAS_SIZE:
            raise InputError(f"aliases expand past the limit of {MAX_ALIAS_SIZE // 2**20} MiB", self.path, line)
        if self.wants_key and node.text is not None:
            self.key(node.text, line)
        else:
            self._place(node.content, node.text, line, height)

    def _place(self, content: Any, text: str | None, line: int, height: int) -> Node:
        if len(self._open) + height > MAX_DEPTH:
            raise InputError(TOO_DEEP, self.path, line)
        if not self._open:
            self.root = Node(content, text, self.path, line)
            return self.root
        parent = self._open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.node.content, list):
            node = Node(content, text, self.path, line, f"{parent.node.name or ''}[{len(parent.node.content)}]"[-60:])
            parent.node.content.append(node)
            return node
        if parent.key is None:
            raise InputError("a key must be text, not a list or mapping; put it in quotes", self.path, line)
        node = Node(content, text, self.path, parent.key_line, parent.key)
        if parent.merging:
            parent.merged = node
        else:
            parent.node.content[parent.key] = node
        parent.key = None
        return node
