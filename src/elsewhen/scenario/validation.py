"""The checks that span several parts of a scenario."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from elsewhen.scenario.predicates import PAYLOAD, Filter, calls_in
from elsewhen.scenario.spec import LINKS, Rule, Spec
from elsewhen_spi.files.hints import nearest, shown, unknown
from elsewhen_spi.files.nodes import Node

_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
_EVIDENT = 0.8  # how alike two names must be for one to count as a misspelling of the other


def validate(spec: Spec, root: Node) -> None:
    """Raise `InputError` at the first fault. `root` is the document that `spec` was read from."""
    rules = [
        (rule, root.find("actors", outer, "decision_rules", inner))
        for outer, actor in enumerate(spec.actors)
        for inner, rule in enumerate(actor.decision_rules)
    ]
    for key in ("roles", "actors", "injects", "transitions"):
        _refuse_repeats(key[:-1], ((item.id, root.find(key, index)) for index, item in enumerate(getattr(spec, key))))
    _refuse_repeats("rule", ((rule.id, node) for rule, node in rules))
    _check_references(spec, root)
    for index, transition in enumerate(spec.transitions):
        if transition.to_ns < transition.from_ns:
            raise root.find("transitions", index, "to_ns").error(f"outage {shown(transition.id)} ends before it starts")
    for rule, node in rules:
        if rule.at_ns > spec.clock.horizon_ns:
            raise node.find("at_ns").error(f"rule {shown(rule.id)} is later than the horizon, so it would never run")
    _check_filters(spec, root, rules)


def _refuse_repeats(what: str, items: Iterable[tuple[str, Node]]) -> None:
    first_lines: dict[str, int] = {}
    for name, item in items:
        node = item.find("id")
        if name in first_lines:
            raise node.error(f"the {what} id {shown(name)} is repeated; it is first on line {first_lines[name]}")
        first_lines[name] = node.line


def _check_references(spec: Spec, root: Node) -> None:
    roles = {role.id for role in spec.roles}
    for index, actor in enumerate(spec.actors):
        if actor.role not in roles:
            raise root.find("actors", index, "role").error(unknown("role", actor.role, roles))
    for index, transition in enumerate(spec.transitions):
        for place, role in enumerate(transition.roles):
            if role not in roles:
                raise root.find("transitions", index, "roles", place).error(unknown("role", role, roles))
    events = {inject.id for inject in spec.injects}
    for index, inject in enumerate(spec.injects):
        for link in LINKS:
            if (target := inject.payload.get(link)) is not None and str(target) not in events:
                cause = f"payload.{link} names an {unknown('event', str(target), events)}"
                raise root.find("injects", index, "payload", link).error(cause)


def _check_filters(spec: Spec, root: Node, rules: list[tuple[Rule, Node]]) -> None:
    """A filter that can never match makes a rule constant, and every world would pass."""
    values: dict[str, dict[tuple[type, str | None], Node]] = defaultdict(dict)
    for index in range(len(spec.injects)):
        if (payload := root.find("injects", index).as_mapping().get("payload")) is not None:
            for field, value in _fields(payload, PAYLOAD):
                values[field].setdefault((type(value.content), value.text), value)
    checked: set[Filter] = set()
    for rule, node in rules:
        for item in (item for call in calls_in(rule.when) for item in call.filters):
            if item in checked or not item.field.startswith(PAYLOAD):
                continue
            checked.add(item)
            if item.field in values:
                _check_typing(rule, item, values[item.field].values())
            elif meant := nearest(item.field[len(PAYLOAD) :], (f[len(PAYLOAD) :] for f in values), cutoff=_EVIDENT):
                cause = f"no inject has {shown(item.field)}; did you mean {shown(PAYLOAD + meant)}?"
                raise node.find("when").error(cause)


def _fields(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    if isinstance(node.content, dict):
        for key, child in node.content.items():
            yield prefix + key, child
            yield from _fields(child, f"{prefix}{key}.")


def _check_typing(rule: Rule, item: Filter, values: Iterable[Node]) -> None:
    """Refuse a value that YAML did not read the way that it looks, where a rule depends on it."""
    compared = f"rule {shown(rule.id)} compares {item.field}"
    for value in values:
        if isinstance(value.content, str):
            if type(item.literal) in (int, float) and _DECIMAL_COMMA.fullmatch(value.content):
                raise value.error(f"{compared} with a number, but {shown(value.content)} has a comma and so is text")
        elif (
            value.text
            and value.text == item.literal
            and value.text not in ("true", "false", "null", str(value.content))
        ):
            raise value.error(f"{compared} with text, but YAML reads {value.text} as {value.content}; put it in quotes")
