"""Nobody knows what they could not, or may not, know."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from heapq import nsmallest
from operator import gt
from typing import Literal

from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.kinds.matching import clue_to, matches
from elsewhen_invariants.offences import MAX_WITNESS, Offences
from elsewhen_invariants.parameters import BadParameter, Name, configurable
from elsewhen_invariants.reading.journal import Decided, Delivery
from elsewhen_invariants.reading.knowledge import (
    Sightings,
    Span,
    decisions,
    deliveries,
    first_wrong,
    if_any,
    no_decision,
    whole_view,
    with_knowledge,
)
from elsewhen_invariants.reading.rows import pages, record_at, viewers
from elsewhen_invariants.reading.worlds import has_view, may_see, no_view, roles
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore, Record, Row
from elsewhen_spi.canonical import decode
from elsewhen_spi.journal import VIEW_PREFIX

_TAKES = {"no_future_knowledge": (), "label_isolation": ("role", "label"), "permitted_only": ("rule_id",)}

# Canonical JSON holds no line break and sorts its keys. Only the top level ends a line, so a user's meta cannot match.
_SENT_NS = re.compile(r',"sent_ns":(-?[0-9]+),"stream":"[^"\\\n]*","version":[0-9]+\}$', re.MULTILINE)


@configurable
def epistemic(
    *,
    rule: Literal["no_future_knowledge", "label_isolation", "permitted_only"] = "no_future_knowledge",
    role: Name | None = None,
    label: Name | None = None,
    rule_id: Name | None = None,
) -> Invariant:
    """Nothing is known before it arrives, by a role that must not hold its label, or against a role's visibility."""
    for parameter, value in (("role", role), ("label", label), ("rule_id", rule_id)):
        if value is not None and parameter not in _TAKES[rule]:
            raise BadParameter(f"the rule {rule} takes no {parameter}", parameter=parameter)
    if rule == "no_future_knowledge":
        return _no_future_knowledge
    if rule == "permitted_only":
        return partial(_permitted_only, rule_id)
    if role is None or label is None:
        raise BadParameter("the rule label_isolation needs a role and a label", parameter="rule")
    return partial(_label_isolation, role, label)


def _no_future_knowledge(store: EventStore) -> Verdict:
    offences, processes, decision = Offences(), viewers(store), None
    for process in processes:
        for rows in pages(store, VIEW_PREFIX + process):
            for row in _received_early(rows):
                offences.add([row[4]], f"{process} received {row[4]} before it happened")
    cited: dict[str, int] = {}
    for decision, (view, after, through) in with_knowledge(decisions(store)):
        # A view is in order of receipt, so its last delivery speaks for the rest.
        if after < through and ((last := record_at(store, view, through)) is None or last.time_ns > decision.time_ns):
            unnamed = deliveries(store, Span(view, max(after, cited.get(view, 0)), through))
            cited[view] = through
            late = [delivery.id for delivery in unnamed if delivery.time_ns > decision.time_ns]
            offences.add([decision.id, *late], f"{decision.id} cites what had not been received")
    if not processes and decision is None:
        return unknown("role_views", "nothing was received or decided")
    return offences.verdict()


def _received_early(rows: Sequence[Row]) -> list[Row]:
    sent = _SENT_NS.findall("\n".join([row[7] for row in rows]))
    if len(sent) == len(rows) and not any(map(gt, map(int, sent), [row[3] for row in rows])):
        return []
    return [row for row in rows if decode(row[7])["sent_ns"] > row[3]]


def _label_isolation(role: str, label: str, store: EventStore) -> Verdict:
    if not has_view(store, role):
        return no_view(role)
    match, offences = {"label": label}, Offences()
    labelled = (event for event in deliveries(store, whole_view(role), clue_to(match)) if matches(match, event))
    in_order = ((each.sent_ns, each.version, each.record.id) for each in map(Delivery, labelled))
    for _, _, event in nsmallest(MAX_WITNESS, in_order):
        offences.add([event], f"{role} received {event}, which is labelled {label!r}")
    return offences.verdict()


def _permitted_only(rule_id: str | None, store: EventStore) -> Verdict:
    visibility = {VIEW_PREFIX + role: labels for role, labels in roles(store).items()}
    if not visibility:
        return unknown("scenario", "no role declares what it may see")
    if (made := if_any(decisions(store, rule=rule_id))) is None:
        return no_decision(rule=rule_id)
    offences = Offences()

    def resolved() -> Iterator[tuple[Record, Span]]:
        for decision, known in with_knowledge(made):
            if known.view not in visibility:
                process = Decided(decision).process
                offences.doubt(f"role:{process}", f"{process} does not declare what it may see")
            elif known.after < known.through and record_at(store, known.view, known.through) is None:
                offences.doubt(f"event:{known.view}:{known.through}", f"{decision.id} cites more than was received")
            yield decision, known

    def forbidden(delivery: Record) -> bool:
        return not may_see(visibility.get(delivery.stream), delivery)

    if wrong := first_wrong(store, resolved(), Sightings(forbidden)):
        decision, known = wrong
        for event in filter(forbidden, deliveries(store, known)):
            offences.add([decision.id, event.id], f"{decision.id} was made knowing {event.id}, which its role may not")
    return offences.verdict()


no_future_knowledge = NamedInvariant("epistemic.no_future_knowledge", _no_future_knowledge, kind="epistemic")
