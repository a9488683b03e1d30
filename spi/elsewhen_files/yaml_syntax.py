"""YAML 1.1 text to nodes.

PyYAML parses, resolves and converts. Its composer is not used: it has no limit on depth, so in C it overflows the
stack, and it refuses an anchor that is defined twice, which YAML allows.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from elsewhen_files.hints import CURLY_QUOTES, INVISIBLE, ODD_SPACES, lookalike, shown
from elsewhen_files.nodes import TOO_DEEP, Node, check_number_length, check_text, repeated
from elsewhen_spi.canonical import MAX_DEPTH
from elsewhen_spi.errors import InputError

MAX_ALIAS_SIZE = 16 * 2**20
"""How much aliases may add to a document: a value counts as `VALUE_SIZE`, plus one for each character."""
VALUE_SIZE = 16

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_RESOLVER: Any = yaml.resolver.Resolver()
_NO_KEY = "a key is missing before the ':'"
_BLANKS = ODD_SPACES + INVISIBLE
_FALSE_SEPARATOR = re.compile(f"^-[{ODD_SPACES}]|^[\\w.-]+:[{ODD_SPACES}]")


def parse_yaml(text: str, path: str | None, *, json_only: bool) -> Node | None:
    """Return the root of the one document in `text` that is not empty."""
    try:
        return _build(text, path, json_only)
    except yaml.YAMLError:
        pass
    # A tab on an otherwise blank line is a syntax error that nobody can see.
    lines = [line if line.strip(" \t") else "" for line in text.split("\n")]
    try:
        return _build("\n".join(lines), path, json_only)
    except yaml.YAMLError as error:
        raise _explain(error, lines, path) from None


def _build(text: str, path: str | None, json_only: bool) -> Node | None:
    root, events = None, _events(text, path)
    for event, _ in events:
        if isinstance(event, yaml.DocumentStartEvent):
            node = _Composer(events, path, json_only).read(*next(events), None, 0)
            if not node.is_empty:
                if root is not None:
                    raise node.error("a second document starts here; a file holds one, so remove the '---'")
                root = node
    return root


def _events(text: str, path: str | None) -> Iterator[tuple[yaml.Event, int]]:
    line = 1
    try:
        for event in yaml.parse(text, _LOADER):
            line = event.start_mark.line + 1 if event.start_mark else line
            yield event, line
    except (ValueError, OverflowError):  # both parsers let these out, with no position
        raise InputError(
            "not valid YAML: an escape on or after this line stands for no character", path, line
        ) from None


class _Composer:
    """Reads one document. An alias shares its anchor's content, and is charged as if it were a copy."""

    def __init__(self, events: Iterator[tuple[yaml.Event, int]], path: str | None, json_only: bool) -> None:
        self._events = events
        self._path = path
        self._json_only = json_only
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # each with its size and height
        self._size = self._alias_size = self._deepest = 0

    def read(self, event: Any, line: int, name: str | None, depth: int) -> Node:
        """Return the value that starts with `event`, inside `depth` lists and mappings."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, name, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        if isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event, line), event.value, self._path, line, name)
        elif event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
            raise _unsupported(event.tag, self._path, line)
        else:
            self._reach(depth + 1, line)
            node = Node({} if isinstance(event, yaml.MappingStartEvent) else [], None, self._path, line, name)
            self._fill(node, depth + 1)
        self._size += VALUE_SIZE + len(node.text or "")
        if event.anchor is not None:
            self._anchors[event.anchor] = node, self._size - size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return node

    def _fill(self, node: Node, depth: int) -> None:
        merged: dict[str, Node] = {}
        for event, line in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            if isinstance(node.content, list):
                node.content.append(self.read(event, line, node.item_name(), depth))
                continue
            key, is_merge = self._key(event, line)
            members = merged if is_merge else node.content
            if key in members:
                raise repeated(key, members[key], line)
            self._size += len(key)
            members[key] = self.read(*next(self._events), key, depth)
            members[key].line = line
        for sources in merged.values():
            for source in sources.content if isinstance(sources.content, list) else [sources]:
                for key, value in source.as_mapping().items():
                    node.content.setdefault(key, value)

    def _key(self, event: yaml.Event, line: int) -> tuple[str, bool]:
        """Return a key as it was typed, and whether it is the merge key."""
        if not isinstance(event, yaml.ScalarEvent):
            text = self.read(event, line, None, 0).text if isinstance(event, yaml.AliasEvent) else None
            if text is None:
                raise InputError("a key must be text, not a list or mapping; put it in quotes", self._path, line)
            return text, False
        kind, text = _kind_of(event, self._path, line), event.value
        if kind == "null" and not text:
            raise InputError(_NO_KEY, self._path, line)
        if self._json_only and kind != "str":
            cause = "merge keys ('<<') are not allowed" if kind == "merge" else f"put the key {shown(text)} in quotes"
            raise InputError(cause, self._path, line)
        return text, kind == "merge"

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Any:
        kind = _kind_of(event, self._path, line)
        value = _construct(kind, event.value, self._path, line)
        if self._json_only and (kind == "timestamp" or (kind == "float" and not math.isfinite(value))):
            cause = f"{shown(event.value)} is not a JSON value; put it in quotes if it is text"
            raise InputError(cause, self._path, line)
        return value

    def _alias(self, anchor: str, line: int, name: str | None, depth: int) -> Node:
        if anchor not in self._anchors:
            cause = f"the alias {shown('*' + anchor)} names no finished anchor; put it in quotes if it is text"
            raise InputError(cause, self._path, line)
        node, size, height = self._anchors[anchor]
        self._size += size
        self._alias_size += size
        if self._alias_size > MAX_ALIAS_SIZE:
            raise InputError(f"aliases expand past the limit of {MAX_ALIAS_SIZE // 2**20} MiB", self._path, line)
        self._reach(depth + height, line)
        return Node(node.content, node.text, self._path, line, name)

    def _reach(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP, self._path, line)
        self._deepest = max(self._deepest, depth)


def _kind_of(event: yaml.ScalarEvent, path: str | None, line: int) -> str:
    """Return a scalar's type, such as `str` or `int`, and refuse one that cannot be read as meant."""
    kind = "str"
    if event.tag not in (None, "!"):
        kind = str(event.tag).removeprefix(_TAG)
        if kind not in ("str", "int", "float", "bool", "null", "timestamp"):
            raise _unsupported(event.tag, path, line)
    elif not event.style:
        kind = _RESOLVER.resolve(yaml.ScalarNode, event.value, (True, False)).removeprefix(_TAG)
        if not event.value.isascii():
            _refuse_lookalikes(event.value, path, line)
    check_text(event.value, path, line)
    return kind


def _construct(kind: str, text: str, path: str | None, line: int) -> Any:
    if kind not in ("int", "float", "bool", "null"):
        return text
    check_number_length(text, path, line)
    try:
        return _CONSTRUCTOR.yaml_constructors[_TAG + kind](_CONSTRUCTOR, yaml.ScalarNode(_TAG + kind, text))
    except (ValueError, LookupError, OverflowError):
        raise InputError(f"{shown(text)} is not a valid {kind}; put it in quotes if it is text", path, line) from None


def _refuse_lookalikes(text: str, path: str | None, line: int) -> None:
    """YAML takes these characters as part of the value, which is never what was meant."""
    if text[0] in _BLANKS or text[-1] in _BLANKS or _FALSE_SEPARATOR.match(text):
        blanks = "".join(character for character in _BLANKS if character in text)
        raise InputError(f"{shown(text)} cannot be read as meant{lookalike(blanks)}", path, line)
    if text[0] in CURLY_QUOTES and text[-1] in CURLY_QUOTES:
        raise InputError(f"{shown(text)} cannot be read as meant{lookalike(text[0])}", path, line)


def _unsupported(tag: str | None, path: str | None, line: int) -> InputError:
    name = str(tag).replace(_TAG, "!!")
    return InputError(f"the tag {shown(name)} is not supported; put the value in quotes if it is text", path, line)


def _explain(error: yaml.YAMLError, lines: list[str], path: str | None) -> InputError:
    if isinstance(error, yaml.reader.ReaderError):
        code = error.character if isinstance(error.character, int) else ord(error.character)
        found = next((number for number, line in enumerate(lines, 1) if chr(code) in line), None)
        return InputError(f"not valid YAML: it holds the control character U+{code:04X}", path, found)
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return InputError(f"not valid YAML: {error}", path)
    index = min(error.problem_mark.line, len(lines) - 1)
    start = index if error.context_mark is None else min(error.context_mark.line, index)
    cause = str(error.problem)
    if error.context and start != index:
        cause += f", {error.context} that starts on line {start + 1}"
    line = lines[index]
    if "\t" in line[: len(line) - len(line.lstrip())]:
        cause = "this line is indented with a tab; use spaces"
    elif line.lstrip(" -").startswith(": ") or line.strip() == ":":
        cause = _NO_KEY
    elif hint := lookalike(line) or lookalike(lines[index - 1] if index else "") or lookalike(lines[start]):
        cause += hint
    elif cause.startswith("mapping values are not allowed"):
        cause += "; check the indentation, and put text that holds ': ' in quotes"
    elif "alias" in str(error.context):
        cause = "a bare * starts an alias; put it in quotes"
    elif "nesting depth" in cause:  # newer parsers stop by themselves, while still looking ahead
        cause = TOO_DEEP
    elif "escape" in cause or "hexdecimal" in cause:
        cause += "; put text that holds backslashes in single quotes"
    return InputError(f"not valid YAML: {cause}", path, index + 1)
