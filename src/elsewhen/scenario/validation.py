"""The checks that span several parts of a scenario."""

from __future__ import annotations

from collections.abc import Iterable

from elsewhen.scenario.spec import LINKS, Spec
from elsewhen.scenario.typos import check_payload_filters
from elsewhen_files.hints import shown, unknown
from elsewhen_files.nodes import Node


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
    check_payload_filters(spec, root, rules)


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
