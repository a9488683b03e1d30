"""The shape that every format is read into, and which of its values are credentials."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import attrs

from elsewhen.adapters.redaction.names import LONGEST_NAME, Names, Risk, is_wording, words_of


@attrs.define(eq=False)
class Leaf:
    text: str
    clean: str | None = None
    """What to store in its place."""
    bare: bool = False
    """Whether it is a number or a constant rather than a string."""

    @property
    def shown(self) -> str:
        return self.text if self.clean is None else self.clean


@attrs.define(eq=False)
class Members:
    """Named values in order. A name may repeat."""

    pairs: list[tuple[Leaf, Tree]] = attrs.Factory(list)
    in_url: bool = False


Tree: TypeAlias = "Leaf | Members | list[Tree]"


class Table(list[Tree]):
    """Rows that are known to be those of a spreadsheet."""


_NAMING = frozenset({"name", "key", "k", "field", "path", "header", "param", "parameter", "attribute", "property"})
_VALUE = frozenset({"value", "values", "val", "v"})
_CONTENT = frozenset({"data", "content", "text", "string", "new", "old", "default", "answer", "input"})
_IDS = frozenset({"id", "ids", "uuid", "key"})
_OPERATOR = re.compile(r"[=!<>:]{1,2}|eq|is|in|like")
_ONE_TIME_CODE = re.compile(r"\d{6,8}")
_NAME = re.compile(r"[\w.\[\]-]++")
_HEADINGS = ("columns", "cols", "names", "keys", "fields")
_ROWS = ("rows", "row", "values", "data", "records", "results", "items")
_TITLE_ROWS = 10


class _Place(NamedTuple):
    """What the surroundings of a list say about it."""

    columns: Sequence[Risk] = ()
    is_row: bool = False
    is_headings: bool = False


def leaves(tree: Tree, names: Names) -> Iterator[tuple[Leaf, Risk]]:
    """Yield every name and value with its risk."""
    waiting = [(tree, Risk.NONE, _Place())]
    while waiting:
        node, risk, place = waiting.pop()
        if isinstance(node, Leaf):
            yield node, risk
        elif isinstance(node, Members):
            shared = _shared_columns(node, names)
            for (name, value), own in zip(node.pairs, member_risks(node, names), strict=True):
                yield name, Risk.IF_RANDOM if risk > Risk.IF_RANDOM else Risk.NONE  # as in {"tokens": {token: user}}
                if isinstance(value, Leaf):
                    yield value, max(risk, own)
                else:
                    called = name.text.lower()
                    inner = _Place(shared if called.endswith(_ROWS) else (), is_headings=called.endswith(_HEADINGS))
                    waiting.append((value, max(risk, own), inner))
        else:
            risks, columns = _item_risks(node, names, place), place.columns
            if columns and not all(isinstance(item, list) for item in node):
                risks[: len(columns)] = map(max, risks, columns)
                columns = ()
            for item, own, inner in zip(node, risks, _places(node, names, columns), strict=True):
                if isinstance(item, Leaf):
                    yield item, Risk.ALWAYS if risk is Risk.UNLESS_NUMBER else max(risk, own)  # a list is not a count
                else:
                    waiting.append((item, max(risk, own), inner))


def member_risks(members: Members, names: Names) -> list[Risk]:
    """A member is judged by its name, and by a neighbour that names it, as in {"field": "pin", "value": 1}."""
    risks = [names.risk(name.text, members.in_url) for name, _ in members.pairs]
    labels, named = set(), Risk.NONE
    has_grant = any(name.text in ("grant_type", "client_id") for name, _ in members.pairs)
    for at, (name, value) in enumerate(members.pairs):
        if not isinstance(value, Leaf) or value.bare or len(value.text) > LONGEST_NAME:
            continue
        if name.text.lower() == "code" and (has_grant or _ONE_TIME_CODE.fullmatch(value.text)):
            risks[at] = Risk.NONE if names.is_kept("code") else Risk.ALWAYS
        risk = names.risk(value.text)
        if risk and (names.is_label(value.text) or (_is_naming(name.text) and is_wording(value.text))):
            labels.add(at)
            named = max(named, risk)
    for at, (name, value) in enumerate(members.pairs if named else ()):
        words = words_of(name.text)
        if labels == {at} or names.is_kept(name.text):
            continue
        if _VALUE.intersection(words) or (isinstance(value, Leaf) and _CONTENT.intersection(words[-1:])):
            risks[at] = max(risks[at], named)
        elif isinstance(value, Leaf) and named is Risk.ALWAYS and not _IDS.intersection(words[-1:]):
            risks[at] = max(risks[at], Risk.IF_RANDOM)
    return risks


def _is_naming(name: str) -> bool:
    return not _NAMING.isdisjoint(words_of(name)[-1:])


def _item_risks(items: list[Tree], names: Names, place: _Place) -> list[Risk]:
    """An item is judged by those before it: ["--pin", 1], ["pin", 1, "user", "a"] or ["pin", "=", 1]."""
    risks = [Risk.NONE] * (len(items) + 2)
    is_pair = place.is_row and len(items) == 2
    alternates = len(items) % 2 == 0 and (len(items) == 2 or not place.is_headings)
    for at, item in enumerate(items[:-1]):
        if not isinstance(item, Leaf) or item.bare:
            continue
        is_flag = item.text.startswith("-") and "=" not in item.text
        if names.is_label(item.text) or (is_pair and _NAME.fullmatch(item.text) and is_wording(item.text)):
            risk, after = names.risk(item.text), items[at + 1]
            if isinstance(after, Leaf) and _OPERATOR.fullmatch(after.text):
                risks[at + 2] = risk
            elif is_flag or (alternates and at % 2 == 0):
                risks[at + 1] = max(risks[at + 1], risk)
            else:
                risks[at + 1] = max(risks[at + 1], Risk.IF_RANDOM)
        elif is_flag:
            risks[at + 1] = max(risks[at + 1], min(names.risk(item.text), Risk.IF_RANDOM))
    return risks[:-2]


def _places(rows: list[Tree], names: Names, columns: Sequence[Risk]) -> Iterator[_Place]:
    """Give each row the risks of the headings above it. Those may come after a title."""
    is_table, place = isinstance(rows, Table), _Place(columns, is_row=True)
    for at, row in enumerate(rows):
        found = _headings(row, names) if at < _TITLE_ROWS and isinstance(row, list) else []
        cells = [cell.text for cell in row if isinstance(cell, Leaf)] if found and isinstance(row, list) else []
        # Below the first row, neither `pin,1` nor `7,password reset` is a row of headings.
        is_later = any(map(names.is_label, cells[len(cells) <= 2 :])) and not any(map(str.isdigit, cells))
        if not found or len(found) < len(place.columns) or (at and not is_later):
            yield place
            continue
        yield place._replace(is_headings=is_table and not at)
        if len(found) == 2 and not found[1] and not is_table:  # it could be a name and its value, not two headings
            found[0] = min(found[0], Risk.IF_RANDOM)
        place = _Place([max(pair) for pair in zip_longest(place.columns, found, fillvalue=Risk.NONE)], is_row=True)


def _shared_columns(members: Members, names: Names) -> list[Risk]:
    """As in {"columns": [...], "rows": [[...]]}."""
    for name, value in members.pairs:
        is_headings = name.text.lower().endswith((*_HEADINGS, "header", "headers"))
        if is_headings and isinstance(value, list) and (found := _headings(value, names)):
            return found
    return []


def _headings(row: list[Tree], names: Names) -> list[Risk]:
    risks = [names.risk(cell.text) if isinstance(cell, Leaf) else Risk.NONE for cell in row]
    return risks if any(risks) else []
