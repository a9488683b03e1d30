"""A scenario's rule as the function of a view that `decide` takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from elsewhen.scenario.evaluation import compile_predicate, compile_relevance
from elsewhen.scenario.facts import Fact, fact_of
from elsewhen.scenario.spec import Rule
from elsewhen_spi import Event, Record


def compile_rule(rule: Rule, events: Sequence[Event], facts: Sequence[Fact]) -> Callable[[list[Record]], str]:
    """Return the rule's option as a function of records of truth, each stamped with its time of receipt.

    `events` and `facts` are truth, in order. A record that still equals its event is never decoded again, and is
    skipped if the predicate cannot depend on it.
    """
    holds = compile_predicate(rule.when, rule.at_ns - rule.window_ns)
    is_relevant = compile_relevance(rule.when)
    relevant = {version: fact for version, fact in enumerate(facts, 1) if is_relevant(fact)}

    def choose(view: list[Record]) -> str:
        known = []
        for record in view:
            version = record[1]
            if record[4:] != events[version - 1]:
                known.append((fact_of(record, facts[version - 1].event_time_ns, corrupted=True), record[3]))
            elif version in relevant:
                known.append((relevant[version], record[3]))
        return rule.then if holds(known) else rule.otherwise

    return choose
