"""Slips of typing that keep a filter from ever matching. Its rule would be constant, and every world would pass."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from elsewhen.scenario.predicates import PAYLOAD, Filter, calls_in
from elsewhen.scenario.spec import Rule, Spec
from elsewhen_files.documents import parse_document
from elsewhen_files.hints import nearest, shown
from elsewhen_files.nodes import Node

# How alike two names must be for one to count as a misspelling of the other.
_EVIDENT_FIELD = 0.8
_EVIDENT_KIND = 0.87

_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
_DECIMAL = re.compile(r"[-+\u2212]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?")
_OCTAL = re.compile(r"[-+]?0[0-9]+")


def check_payload_filters(spec: Spec, root: Node, rules: Sequence[tuple[Rule, Node]]) -> None:
    """Refuse a misspelt field, and a value that YAML did not read the way that it looks where a rule depends on it."""
    values: dict[str, dict[tuple[type, str | None], Node]] = defaultdict(dict)
    for index in range(len(spec.injects)):
        if (payload := root.find("injects", index).as_mapping().get("payload")) is not None:
            for field, value in _fields(payload, PAYLOAD):
                values[field].setdefault((type(value.content), value.text), value)
    checked: set[tuple[str, object]] = set()
    for rule, node in rules:
        for item in _filters(rule):
            numeric = type(item.literal) in (int, float)
            question = item.field, float if numeric else item.literal
            if question in checked or not item.field.startswith(PAYLOAD):
                continue
            checked.add(question)
            if item.field not in values and (meant := _meant_field(item.field, values)):
                raise node.find("when").error(f"no inject has {shown(item.field)}; did you mean {shown(meant)}?")
            for value in values.get(item.field, {}).values():
                if cause := _misread_number(value) if numeric else _misread_text(value, item.literal):
                    raise value.error(f"rule {shown(rule.id)} compares {item.field} with {cause}")


def misspelt_kinds(spec: Spec) -> Iterator[str]:
    """Describe each kind that a rule asks for and no inject has, if one has a kind that is a letter away.

    A rule may well ask about what never happens, so such a file still loads.
    """
    kinds = {inject.kind for inject in spec.injects}
    asked = {
        item.literal: rule
        for actor in spec.actors
        for rule in actor.decision_rules
        for item in _filters(rule)
        if item.field == "kind" and isinstance(item.literal, str) and item.literal not in kinds
    }
    for kind, rule in asked.items():
        close = (other for other in kinds if abs(len(other) - len(kind)) <= 1 and _outline(other) == _outline(kind))
        if meant := nearest(kind, sorted(close), cutoff=_EVIDENT_KIND):
            yield f"rule {rule.id} meets an event of kind {shown(kind)} (did you mean {shown(meant)}?)"


def _outline(kind: str) -> tuple[str, list[str]]:
    """What tells `ack` from `nack` and `alarm1` from `alarm2`, and is seldom mistyped."""
    return kind.lstrip()[:1].casefold(), re.findall("[0-9]", kind)


def _filters(rule: Rule) -> Iterator[Filter]:
    return (item for call in calls_in(rule.when) for item in call.filters)


def _fields(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    if isinstance(node.content, dict):
        for key, child in node.content.items():
            yield prefix + key, child
            yield from _fields(child, f"{prefix}{key}.")


def _meant_field(field: str, fields: Collection[str]) -> str | None:
    """A field's own parent is no misspelling of it, however alike they look."""
    others = (other.removeprefix(PAYLOAD) for other in fields if not field.startswith(f"{other}."))
    meant = nearest(field.removeprefix(PAYLOAD), others, cutoff=_EVIDENT_FIELD)
    return meant and PAYLOAD + meant


def _misread_number(value: Node) -> str:
    text = value.text or ""
    if not isinstance(value.content, str):
        if ":" in text or (_OCTAL.fullmatch(text) and int(text) != value.content):
            return f"a number, but YAML reads {text} as {value.content}; write it as a plain decimal"
    elif _DECIMAL_COMMA.fullmatch(text):
        return f"a number, but {shown(text)} has a comma and so is text"
    # What YAML would have read as a number was put in quotes on purpose.
    elif _DECIMAL.fullmatch(text) and isinstance(parse_document(text, syntax="yaml").value, str):
        return f"a number, but YAML reads {text} as text; write it as a plain decimal"
    return ""


def _misread_text(value: Node, literal: object) -> str:
    if value.text and value.text == literal and value.text not in ("true", "false", "null", str(value.content)):
        return f"text, but YAML reads {value.text} as {value.content}; put it in quotes"
    return ""
