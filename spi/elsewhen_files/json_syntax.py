"""JSON text to nodes. The standard library judges the syntax; a second pass finds the lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from elsewhen_files.hints import lookalike
from elsewhen_files.nodes import TOO_DEEP, Node, check_number_length, check_text, repeated
from elsewhen_spi.canonical import MAX_DEPTH
from elsewhen_spi.errors import InputError

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}"]+')
_WORDS = {"true": True, "false": False, "null": None}


class NotJson(InputError):
    """The text is not JSON at all, as opposed to JSON that we refuse."""


def parse_json(text: str, path: str | None) -> Node:
    """Return the root of a JSON text."""
    try:
        json.loads(text, parse_int=len, parse_float=len)  # numbers are read, within a limit, on the second pass
    except RecursionError:
        raise InputError(TOO_DEEP, path, 1) from None
    except json.JSONDecodeError as error:
        raise NotJson(f"not valid JSON: {_cause(text, error)}", path, error.lineno) from None
    tokens = _tokens(text)

    def read(token: str, line: int, name: str | None, key_line: int, depth: int) -> Node:
        if token not in "[{":
            value = _scalar(token, path, line)
            return Node(value, value if isinstance(value, str) else token, path, key_line, name)
        if depth == MAX_DEPTH:
            raise InputError(TOO_DEEP, path, line)
        node = Node([] if token == "[" else {}, None, path, key_line, name)
        for item, item_line in tokens:
            if item in "]}":
                break
            if token == "[":
                node.content.append(read(item, item_line, node.item_name(), item_line, depth + 1))
            elif (key := str(_scalar(item, path, item_line))) in node.content:
                raise repeated(key, node.content[key], item_line)
            else:
                node.content[key] = read(*next(tokens), key, item_line, depth + 1)
        return node

    token, line = next(tokens)
    return read(token, line, None, line, 0)


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    for line, content in enumerate(text.split("\n"), 1):
        for match in _TOKEN.finditer(content):
            yield match[0], line


def _scalar(token: str, path: str | None, line: int) -> object:
    if token[0] == '"':
        string = json.loads(token) if "\\" in token else token[1:-1]
        check_text(string, path, line)
        return string
    if token in _WORDS:
        return _WORDS[token]
    if not token[-1].isdigit():
        raise InputError(f"{token} is not a JSON value", path, line)
    check_number_length(token, path, line)
    return int(token) if token.lstrip("-").isdigit() else float(token)


def _cause(text: str, error: json.JSONDecodeError) -> str:
    before, rest = text[: error.pos].rstrip(), text[error.pos :].lstrip(" \t\n")
    if not rest:
        return "it ends too soon; the file may be cut short"
    if (before.endswith(",") and rest[0] in "]}") or "trailing comma" in error.msg:
        return "there is a comma after the last item"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest[0] == "'":
        return "strings take double quotes, not single ones"
    if error.msg == "Extra data":
        return "there is more after the first value; put several values in one [array]"
    problem = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"{problem[0].lower()}{problem[1:]} at column {error.colno}{lookalike(rest[0])}"
