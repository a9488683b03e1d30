"""Compiles a predicate's tree to closures."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from elsewhen.scenario.facts import Fact, field_reader
from elsewhen.scenario.predicates import Call, Literal, Predicate, calls_in

Known: TypeAlias = Sequence[tuple[Fact, int]]
"""All that a role has received, each with its time of receipt."""

_RECEIVED = "received_time_ns"
_NUMBERS = (int, float)  # matched by exact type, which leaves bool out
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def compile_predicate(predicate: Predicate, since_ns: int) -> Callable[[Known], bool]:
    """Return the predicate as a function. Its window holds what was received at `since_ns` or later."""
    if isinstance(predicate, Call):
        measure = _compile_call(predicate, since_ns)
        holds = bool if predicate.comparison is None else _comparer(*predicate.comparison)
        return lambda known: holds(measure(known))
    operands = [compile_predicate(operand, since_ns) for operand in predicate.operands]
    if predicate.operator == "not":
        return lambda known: not operands[0](known)
    combine = all if predicate.operator == "and" else any
    return lambda known: combine(operand(known) for operand in operands)


def compile_relevance(predicate: Predicate) -> Callable[[Fact], bool]:
    """Return a test that is false only for events whose arrival can never change the predicate's value."""
    matchers = [_matcher(call) for call in calls_in(predicate)]
    return lambda fact: (
        fact.corrects is not None or fact.acknowledges is not None or any(matches(fact) for matches in matchers)
    )


def _compile_call(call: Call, since_ns: int) -> Callable[[Known], int | bool]:
    matches = _matcher(call)
    timely = [_comparer(item.operator, item.literal) for item in call.filters if item.field == _RECEIVED]
    only_corrected, only_standing = "corrected" in call.flags, "not_corrected" in call.flags

    def select(known: Known) -> list[Fact]:
        facts = [
            fact
            for fact, received_ns in known
            if received_ns >= since_ns and matches(fact) and (not timely or all(test(received_ns) for test in timely))
        ]
        if facts and (only_corrected or only_standing):
            corrected = {fact.corrects for fact, _ in known}
            return [fact for fact in facts if not (only_standing if fact.id in corrected else only_corrected)]
        return facts

    if call.function == "exists":
        return lambda known: bool(select(known))
    if call.function == "acknowledged":
        return lambda known: _all_acknowledged(select(known), known, call)
    if "distinct" in call.flags:
        return lambda known: len({fact.id for fact in select(known)})
    return lambda known: len(select(known))


def _all_acknowledged(facts: list[Fact], known: Known, call: Call) -> bool:
    answers: dict[str, list[int]] = {}
    for answer, _ in known:
        if answer.acknowledges is not None and answer.kind == call.ack_kind:
            answers.setdefault(answer.acknowledges, []).append(answer.event_time_ns)
    for fact in facts:
        waits = [time_ns - fact.event_time_ns for time_ns in answers.get(fact.id, ()) if time_ns >= fact.event_time_ns]
        if not waits or (call.within_ns is not None and min(waits) > call.within_ns):
            return False
    return bool(facts)


def _matcher(call: Call) -> Callable[[Fact], bool]:
    """Join the filters that do not depend on when the event arrived."""
    tests = [
        (field_reader(item.field), _comparer(item.operator, item.literal))
        for item in call.filters
        if item.field != _RECEIVED
    ]

    def matches(fact: Fact) -> bool:
        for read, test in tests:  # noqa: SIM110 (a generator would double the cost of a rule)
            if not test(read(fact)):
                return False
        return True

    return matches


def _comparer(symbol: str, literal: Literal) -> Callable[[Any], bool]:
    """Values of different types are unequal and unordered, except that 1 equals 1.0."""
    types = _NUMBERS if type(literal) in _NUMBERS else (type(literal),)
    if symbol == "=":
        return lambda value: value == literal and type(value) in types
    if symbol == "!=":
        return lambda value: value != literal or type(value) not in types
    if literal is None or isinstance(literal, bool):
        return lambda value: False
    compare = _ORDERINGS[symbol]
    return lambda value: type(value) in types and compare(value, literal)
