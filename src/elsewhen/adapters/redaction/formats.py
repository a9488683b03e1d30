"""Reading text into a tree, and writing it again once leaves have changed. A reader raises ValueError if it cannot."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote_plus, unquote_plus
from xml.parsers import expat

from elsewhen.adapters.redaction.names import LONGEST_NAME
from elsewhen.adapters.redaction.trees import Leaf, Members, Table, Tree

_DEEPEST = 200
_SPACE = re.compile(r"[\s\x1e]*+")
_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"})
_LINE_ESCAPES = str.maketrans({"\n": "&#10;", "\t": "&#9;"})


class Document(NamedTuple):
    roots: list[Tree]
    write: Callable[[], str]


def read_json(text: str) -> Document:
    """Read one value, or several in a row."""
    roots: list[Tree] = []
    at = _after_space(text, 0)
    while at < len(text):
        value, at = _JSON.raw_decode(text, at)
        roots.append(_json_tree(value))
        at = _after_space(text, at)
    if len(roots) > 1 and any(isinstance(root, Leaf) for root in roots):
        raise ValueError("words rather than documents")
    before, after = "\x1e" if text.startswith("\x1e") else "", "\n" if text.endswith("\n") else ""
    return Document(roots, lambda: "\n".join(before + _json_text(root) for root in roots) + after)


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _bare(text: str) -> Leaf:
    return Leaf(text, bare=True)


def _json_tree(value: Any) -> Tree:
    if isinstance(value, str):
        return Leaf(value)
    if isinstance(value, list):
        return [_json_tree(item) for item in value]
    return value if isinstance(value, Leaf | Members) else _bare(json.dumps(value))


_JSON = json.JSONDecoder(
    object_pairs_hook=lambda pairs: Members([(Leaf(name), _json_tree(value)) for name, value in pairs]),
    parse_float=_bare,
    parse_int=_bare,
    parse_constant=_bare,
)


def _json_text(tree: Tree) -> str:
    if isinstance(tree, Leaf):
        return tree.text if tree.bare and tree.clean is None else json.dumps(tree.shown)
    if isinstance(tree, Members):
        return "{" + ",".join([f"{_json_text(name)}:{_json_text(value)}" for name, value in tree.pairs]) + "}"
    return "[" + ",".join([_json_text(item) for item in tree]) + "]"


def read_form(text: str, in_url: bool = False) -> Document:
    """Read a form or a query string. What does not change keeps its spelling."""
    members, spelled = Members(in_url=in_url), {}
    for pair in text.split("&"):
        name, mark, value = pair.partition("=")
        left, right = (Leaf(unquote_plus(raw, errors="surrogateescape")) for raw in (name, value))
        spelled[left], spelled[right] = name, mark + value
        members.pairs.append((left, right))

    def spell(leaf: Leaf, mark: str) -> str:
        return spelled[leaf] if leaf.clean is None else mark + quote_plus(leaf.clean, errors="surrogateescape")

    def write() -> str:
        return "&".join(spell(name, "") + spell(value, "=") for name, value in members.pairs if isinstance(value, Leaf))

    return Document([members], write)


def read_csv(text: str) -> Document:
    lines = text.splitlines()
    delimiter = max(",;\t|", key=lambda mark: (sum(mark in line for line in lines), text.count(mark)))
    try:
        cells = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        rows = [[Leaf(cell) for cell in row] for row in cells]
    except csv.Error as error:
        raise ValueError(error) from None

    def write() -> str:
        out = io.StringIO()
        writer = csv.writer(out, delimiter=delimiter, lineterminator="\r\n" if "\r" in text else "\n")
        writer.writerows([cell.shown for cell in row] for row in rows)
        return out.getvalue()

    return Document([Table([list(row) for row in rows])], write)


def read_xml(text: str) -> Document:
    return _Xml().read(text)


class _Xml:
    """An element's attributes and children are its members, and its text is a member called `value`."""

    def __init__(self) -> None:
        self._open = [Members()]
        self._roots: list[Tree] = [self._open[0]]
        self._pieces: list[str | tuple[Leaf, bool]] = []
        self._chunks: list[str] = []

    def read(self, text: str) -> Document:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._chunks.append
        parser.CommentHandler = lambda comment: self._roots.append(Leaf(comment))
        parser.ProcessingInstructionHandler = lambda target, data: self._roots.append(Leaf(f"{target} {data}"))
        parser.StartDoctypeDeclHandler = self._doctype
        try:
            parser.Parse(text.lstrip(), True)
        except expat.ExpatError as error:
            raise ValueError(error) from None
        declaration = re.match(r"<\?xml\s[^>]*+>", text.lstrip())
        return Document(self._roots, lambda: (declaration[0] if declaration else "") + self._write())

    def _doctype(self, name: str, system: str | None, public: str | None, has_subset: int) -> None:
        if has_subset:
            raise ValueError("entities can hide a value, and can grow without bound")
        self._roots.append(Leaf(system or ""))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._flush()
        element = Members()
        self._pieces.append(f"<{tag}")
        for name, value in attributes.items():
            self._pieces += f' {name}="', (leaf := Leaf(value), True), '"'
            if name.startswith(("xmlns", "xsi:")):
                self._roots.append(leaf)
            else:
                element.pairs.append((Leaf(name.rpartition(":")[2]), leaf))
        self._pieces.append(">")
        self._open.append(element)

    def _end(self, tag: str) -> None:
        self._flush()
        element = self._open.pop()
        is_text = [name.text for name, _ in element.pairs] == ["value"]
        self._open[-1].pairs.append((Leaf(tag.rpartition(":")[2]), element.pairs[0][1] if is_text else element))
        self._pieces.append(f"</{tag}>")

    def _flush(self) -> None:
        text = "".join(self._chunks)
        self._chunks.clear()
        before, inner, after = text.partition(text.strip()) if text.strip() else (text, "", "")
        self._pieces += before, (leaf := Leaf(inner), False), after
        if inner:
            self._open[-1].pairs.append((Leaf("value"), leaf))

    def _write(self) -> str:
        def spell(leaf: Leaf, is_attribute: bool) -> str:
            escaped = leaf.shown.translate(_XML_ESCAPES)
            return escaped.translate(_LINE_ESCAPES) if is_attribute else escaped

        return "".join(piece if isinstance(piece, str) else spell(*piece) for piece in self._pieces)


def read_yaml(text: str) -> Document:
    """Read events rather than values, so that no alias is expanded and no tag is run."""
    import yaml

    events: list[Any] = []
    scalars: dict[int, Leaf] = {}
    anchors: dict[str, Leaf | None] = {}
    aliases: list[tuple[Leaf, Leaf | None]] = []
    # Writing drops the comments, so they are read only to learn whether they must go.
    opened: list[list[Tree]] = [[Leaf("\n".join(re.findall(r"(?<!\S)#(.*)", text)))]]
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.ScalarEvent):
                is_constant = not event.style and event.value in ("true", "false", "null")
                anchors[event.anchor or ""] = scalars[len(events)] = leaf = Leaf(event.value, bare=is_constant)
                opened[-1].append(leaf)
            elif isinstance(event, yaml.AliasEvent):
                source = anchors.get(event.anchor or "")
                aliases.append((leaf := Leaf(source.text[:LONGEST_NAME] if source else "*"), source))
                opened[-1].append(leaf)
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(opened) > _DEEPEST:
                    raise ValueError("nested too deeply")
                anchors[event.anchor or ""] = None
                opened.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = opened.pop()
                opened[-1].append(_yaml_members(items) if isinstance(event, yaml.MappingEndEvent) else items)
            events.append(event)
    except yaml.YAMLError as error:
        raise ValueError(error) from None

    def write() -> str:
        for alias, source in aliases:
            if alias.clean is not None:
                if source is None:
                    raise ValueError("a credential is an alias of a collection")
                source.clean = source.clean or alias.clean
        for at, leaf in scalars.items():
            if leaf.clean is not None:
                events[at] = yaml.ScalarEvent(events[at].anchor, None, (True, True), leaf.clean, style='"')
        try:
            return str(yaml.emit(events, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)))
        except yaml.YAMLError as error:
            raise ValueError(error) from None

    return Document(opened[0], write)


def _yaml_members(items: list[Tree]) -> Members:
    names = [name for name in items[::2] if isinstance(name, Leaf)]
    return Members(list(zip(names, items[1::2], strict=True)))  # a name that is a collection raises here
