"""Keeping only the fields that a user lists."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import attrs

from elsewhen.adapters.redaction.formats import Document, read_form, read_json
from elsewhen.adapters.redaction.media import Media, Part, join_parts, split_parts
from elsewhen.adapters.redaction.trees import Leaf, Members, Tree
from elsewhen_spi import InputError

Only: TypeAlias = Mapping[str, Iterable[str | tuple[str, ...]]]
_Paths: TypeAlias = Sequence[tuple[str, ...]]

_PLACES = ("headers", "query", "body", "paths")
_FIELD = re.compile(r"\{\w+}")
_PARAMETER = re.compile(r"""\s*+(?:charset|boundary)=""", re.IGNORECASE)


class Selection:
    def __init__(self, only: Only) -> None:
        if not isinstance(only, Mapping):
            raise InputError(f"only takes a mapping such as {{'body': ['order.id']}}, not {only!r}")
        if unknown := [place for place in only if place not in _PLACES]:
            raise InputError(f"only has no place {unknown[0]!r}; its places are {', '.join(_PLACES)}")
        self._headers = {name.lower() for name in _listed(only, "headers")}
        self._query = [(name,) for name in _listed(only, "query")]
        self._body = [_steps(field) for field in _listed(only, "body")]
        self._paths = [_segments(path) for path in _listed(only, "paths")] if "paths" in only else None

    def headers(self, headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """The type stays, since no body can be read without it."""
        kept = []
        for name, value in headers:
            if name in self._headers or "*" in self._headers:
                kept.append((name, value))
            elif name == "content-type":
                kept.append((name, _bare_type(value)))
        return kept

    def path(self, path: str, pseudonym: Callable[[str], str]) -> str:
        if self._paths is None:
            return path
        segments = path.split("/")
        fitting = (each for each in self._paths if len(each) == len(segments) and all(map(_fits, each, segments)))
        template = next(fitting, ["*"] * len(segments))
        return "/".join(
            pseudonym(unquote(segment)) if segment and wanted == "*" else segment
            for wanted, segment in zip(template, segments, strict=True)
        )

    def query(self, query: str) -> str:
        return _pruned(read_form(query), self._query)

    def body(self, body: bytes, content_type: str) -> bytes | None:
        """Return None for a body whose fields cannot be told apart."""
        if not body or ("*",) in self._body:
            return body
        try:
            return _selected(body, Media.of(content_type), self._body)
        except (ValueError, RecursionError):
            return None


def _selected(body: bytes, media: Media, paths: _Paths) -> bytes:
    if media.type == "multipart/form-data":
        parts = split_parts(body, media.boundary)
        return join_parts([_bare(part) for part in parts if () in _below(paths, part.name)], media.boundary)
    text, codec = media.decode(body)
    is_form = media.is_form and not text.lstrip().startswith(("{", "[", "<"))
    return _pruned(read_form(text) if is_form else read_json(text), paths).encode(codec)


def _bare(part: Part) -> Part:
    """Leave of a part's headers only what is needed to read it. A file keeps the ending of its name."""
    name = part.name.translate({ord(mark): quote(mark) for mark in '"\r\n'})
    ending = "".join(re.findall(r"\.[A-Za-z0-9]{1,5}\Z", part.filename))
    lines = [f'Content-Disposition: form-data; name="{name}"' + (f'; filename="file{ending}"' if part.filename else "")]
    lines += [f"Content-Type: {_bare_type(part.content_type)}"] if part.content_type else []
    lines += [f"Content-Transfer-Encoding: {part.encoding}"] if part.encoding else []
    return attrs.evolve(part, head="\r\n".join(lines))


def _bare_type(content_type: str) -> str:
    kind, *parameters = content_type.split(";")
    return ";".join([kind, *filter(_PARAMETER.match, parameters)])


def _pruned(document: Document, paths: _Paths) -> str:
    if any(isinstance(root, Leaf) for root in document.roots):
        raise ValueError("a value with no fields")
    for root in document.roots:
        _prune(root, paths)
    return document.write()


def _prune(tree: Tree, paths: _Paths) -> bool:
    """Drop what is not listed, and return whether the tree itself stays."""
    if () in paths:
        return True
    if isinstance(tree, Leaf):
        return tree.bare and tree.text == "null"
    if isinstance(tree, Members):
        tree.pairs = [pair for pair in tree.pairs if (rest := _below(paths, pair[0].text)) and _prune(pair[1], rest)]
    else:
        tree[:] = [item for item in tree if _prune(item, paths)]
    return True


def _below(paths: _Paths, name: str) -> _Paths:
    return [path[1:] for path in paths if path[0] in (name, "*")]


def _fits(wanted: str, segment: str) -> bool:
    return wanted == unquote(segment) or wanted == "*" or _FIELD.fullmatch(wanted) is not None


def _listed(only: Only, place: str) -> list[Any]:
    given = only.get(place, ())
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"only[{place!r}] takes a list, not {given!r}")
    entries = list(given)
    for entry in entries:
        if not entry or not isinstance(entry, str | tuple if place == "body" else str):
            raise InputError(f"only[{place!r}] holds {entry!r}, which is not a name")
    return entries


def _steps(field: str | tuple[str, ...]) -> tuple[str, ...]:
    steps = tuple(field.split(".")) if isinstance(field, str) else field
    if not all(isinstance(step, str) and step for step in steps):
        raise InputError(f"only['body'] holds {field!r}, which is not a field such as 'order.id' or ('order', 'id')")
    return steps


def _segments(path: str) -> list[str]:
    segments = path.split("/")
    if segments[0] or any(re.search(r"[{}*?]", each) for each in segments if not _fits(each, "*")):
        raise InputError(
            f"only['paths'] holds {path!r}, which is not a path such as '/orders/{{id}}' or '/reset/*'; "
            "a field or a star must be a whole segment"
        )
    return segments
