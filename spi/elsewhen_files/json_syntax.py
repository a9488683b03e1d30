"""JSON text to nodes. The standard library judges the syntax; a second pass finds the lines."""

from __future__ import annotations

import json
import re

from elsewhen_files.building import TOO_DEEP, Builder, check_number_length, check_text
from elsewhen_files.hints import lookalike
from elsewhen_files.nodes import Node
from elsewhen_spi.errors import InputError

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}"]+')
_WORDS = {"true": True, "false": False, "null": None}


class NotJson(InputError):
    """The text is not JSON at all, as opposed to JSON that we refuse."""


def parse_json(text: str, path: str | None) -> Node | None:
    """Return the root of a JSON text."""
    _check_syntax(text, path)
    builder = Builder(path)
    line = 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in "[{":
            builder.begin([] if token == "[" else {}, line)
        elif token in "]}":
            builder.end()
        elif token[0] == '"':
            string = json.loads(token) if "\\" in token else token[1:-1]
            check_text(string, path, line)
            if builder.wants_key:
                builder.key(string, line)
            else:
                builder.scalar(string, string, line)
        elif token in _WORDS:
            builder.scalar(_WORDS[token], token, line)
        elif not token[-1].isdigit():
            raise InputError(f"{token} is not a JSON value", path, line)
        else:
            check_number_length(token, path, line)
            builder.scalar(int(token) if token.lstrip("-").isdigit() else float(token), token, line)
    return builder.root


def _check_syntax(text: str, path: str | None) -> None:
    try:
        json.loads(text, parse_int=len, parse_float=len)  # numbers are read, within a limit, on the second pass
    except RecursionError:
        raise InputError(TOO_DEEP, path, 1) from None
    except json.JSONDecodeError as error:
        raise NotJson(f"not valid JSON: {_cause(text, error)}", path, error.lineno) from None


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
