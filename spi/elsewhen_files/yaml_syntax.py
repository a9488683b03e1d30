"""YAML 1.1 text to nodes.

Only the parser's events are used. It keeps its own stack, whereas PyYAML's composer recurses, and in C it overflows.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from elsewhen_files.building import TOO_DEEP, Builder, check_number_length, check_text
from elsewhen_files.hints import CURLY_QUOTES, INVISIBLE, ODD_SPACES, lookalike, shown
from elsewhen_files.nodes import Node
from elsewhen_spi.errors import InputError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_RESOLVERS = yaml.resolver.Resolver.yaml_implicit_resolvers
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
    root = None
    builder = Builder(path)
    for event, line in _events(text, path):
        if isinstance(event, yaml.ScalarEvent):
            _add_scalar(builder, event, line, json_only)
        elif isinstance(event, yaml.CollectionStartEvent):
            if event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
                raise _unsupported(event.tag, path, line)
            builder.begin({} if isinstance(event, yaml.MappingStartEvent) else [], line, event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            builder.end()
        elif isinstance(event, yaml.AliasEvent):
            builder.alias(str(event.anchor), line)
        elif isinstance(event, yaml.DocumentEndEvent):
            if builder.root is not None and not builder.root.is_empty:
                if root is not None:
                    raise builder.root.error("a second document starts here; a file holds one, so remove the '---'")
                root = builder.root
            builder = Builder(path)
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


def _add_scalar(builder: Builder, event: yaml.ScalarEvent, line: int, json_only: bool) -> None:
    text, path = event.value, builder.path
    kind = "str"
    if event.tag not in (None, "!"):
        kind = str(event.tag).removeprefix(_TAG)
        if kind not in ("str", "int", "float", "bool", "null", "timestamp"):
            raise _unsupported(event.tag, path, line)
    elif not event.style:
        kind = _kind_of(text)
        if not text.isascii():
            _refuse_lookalikes(text, path, line)
    check_text(text, path, line)
    if builder.wants_key:
        if kind == "null" and not text:
            raise InputError(_NO_KEY, path, line)
        if json_only and kind != "str":
            cause = "merge keys ('<<') are not allowed" if kind == "merge" else f"put the key {shown(text)} in quotes"
            raise InputError(cause, path, line)
        builder.key(text, line, merge=kind == "merge")
        return
    value: Any = text if kind == "str" else _construct(kind, text, path, line)
    if json_only and (kind == "timestamp" or (kind == "float" and not math.isfinite(value))):
        raise InputError(f"{shown(text)} is not a JSON value; put it in quotes if it is text", path, line)
    builder.scalar(value, text, line, event.anchor)


def _kind_of(text: str) -> str:
    for tag, pattern in _RESOLVERS.get(text[:1], ()):
        if pattern.match(text):
            return str(tag).removeprefix(_TAG)
    return "str"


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
