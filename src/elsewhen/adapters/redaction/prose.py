"""Finding named credentials in text of no known syntax: a link, a command, a query, a file of settings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from elsewhen.adapters.redaction.names import Names, Risk

_LABEL = re.compile(
    r"""
    \$(?P<variable>\w++):\ ?\[?[A-Z]\w*+[]!]*+(?=\s*+[,)$])  # GraphQL declares a variable, which has no value here
    |<(?:[\w.-]++:)?(?P<tag>[\w.-]++)(?:\s(?P<attributes>[^<>]*+))?>
    |\b(?:name|key)=["'](?P<attribute>[^"'<>]{1,100}+)["'][^<>]{0,100}?\bvalue=
    |(?<![\w.%-])(?P<name>[\w.%-]++)(?:
        (?P<sure>(?:\[\w*+\])?(?:\\*+["'])?\]?[ \t]*+(?:=>|:=|==?)|\\*+["'][ \t]*+:|[ \t]*+:(?=[\s"'\\]))[ \t]*+
        |(?P<colon>:)(?!//)
        |(?P<space>,?[ \t]++(?:is\ )?)(?=["']|[^\s"']{12})
    )
    |(?<![\w-])(?P<flag>--[\w-]++)[ \t]++(?!-)
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(r'''"""(.*?)(?:"""|\Z)|"((?:[^"\\]|\\.)*+)"?|'((?:[^'\\]|\\.|'')*+)'?''', re.DOTALL)
_BRACKET = re.compile(r"""[]{}[]|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
# An ampersand ends a value only if another pair follows it.
_LINE = re.compile(r"(?:[^&<\r\n]++|&(?![\w.%\[\]-]++=)|<(?!/))*+")
_ELEMENT = re.compile(r"(?:[^<]++|<(?!/))*+")
_BLOCK_START = re.compile(r"(?:[|>][+-]?)?[ \t]*+(?=[\r\n])")
_BLOCK = re.compile(r"(?:[\r\n]++(?:[ \t]|-(?!-))[^\r\n]*+)*+")
_GLANCE = re.compile(r"""[\\"'\[]{0,4}([^\s,;&"'\\<>=:)}\]]*+)""")
_WORD = re.compile(r"[^\s&<]*+")


def credentials_in(text: str, names: Names) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each, in order."""
    at, variables = 0, set()
    while label := _LABEL.search(text, at):
        at = label.end()
        if label["variable"]:
            variables.add("$" + label["variable"])
            continue
        if label["tag"] and not names.risk(label["tag"]):
            at = label.end("tag")  # its attributes come next
            continue
        risk = _risk(label, names)
        if not risk or (glance := _GLANCE.match(text, at)) is None:
            continue
        if glance[1] in variables or not risk.hides(glance[1]):
            at = label.end("tag") if label["tag"] else at
            continue
        if label["tag"]:
            if label["attributes"]:
                yield label.span("attributes")
            start, end = at, _end(_ELEMENT, text, at)
        else:
            start, end = _value(text, at, is_word=risk is Risk.IF_RANDOM or not label["sure"])
        if start < end:
            yield start, end
            at = end


def _risk(label: re.Match[str], names: Names) -> Risk:
    text, name = label.string, unquote(label["name"] or label["tag"] or label["attribute"] or label["flag"])
    risk = names.risk(name, text.endswith(("?", "&", "#"), 0, label.start()))
    if label["colon"] or (label["space"] and not name.startswith("--")):  # `session:17` names no credential
        if names.is_password(name) and (label["colon"] or text.startswith(("'", '"'), label.end())):
            return risk
        return Risk.IF_RANDOM if names.is_label(name) else Risk.NONE
    return risk


def _value(text: str, at: int, is_word: bool) -> tuple[int, int]:
    if quoted := _QUOTED.match(text, at):
        return quoted.span(quoted.lastindex or 0)
    if block := _BLOCK_START.match(text, at):
        start = block.end()
        end = _end(_BLOCK, text, start)
        return end - len(text[start:end].lstrip()), end
    if text.startswith(("[", "{"), at):
        return at, _end(_LINE, text, _closed(text, at))
    return at, _end(_WORD if is_word else _LINE, text, at)


def _closed(text: str, at: int) -> int:
    depth = 0
    for mark in _BRACKET.finditer(text, at):
        depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
        if not depth:
            return mark.end()
    return len(text)


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
