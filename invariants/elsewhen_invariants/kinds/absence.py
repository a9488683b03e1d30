"""Some events never reach a view, or never inform a decision."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.kinds.matching import Match, clue_to, matches
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Name, configurable
from elsewhen_invariants.reading.knowledge import (
    Sightings,
    decisions,
    deliveries,
    first_wrong,
    if_any,
    no_decision,
    whole_view,
    with_knowledge,
)
from elsewhen_invariants.reading.rows import viewers
from elsewhen_invariants.reading.worlds import has_view, no_view
from elsewhen_invariants.verdicts import Invariant, Verdict, failed, passed, unknown
from elsewhen_spi import EventStore
from elsewhen_spi.journal import VIEW_PREFIX


@configurable
def absence(*, match: Match, scope: Literal["views", "decisions"] = "views", role: Name | None = None) -> Invariant:
    """No matching event is in a view or, with `scope="decisions"`, known to a decider."""
    return partial(_absent_from_views if scope == "views" else _absent_from_decisions, match, role)


def _absent_from_views(match: dict[str, Any], role: str | None, store: EventStore) -> Verdict:
    if role is not None and not has_view(store, role):
        return no_view(role)
    processes = viewers(store) if role is None else [role]
    if not any(store.select(VIEW_PREFIX + process, 0, 1) for process in processes):
        return unknown("role_views", "nothing was received")
    offences = Offences()
    for process in processes:
        for delivery in deliveries(store, whole_view(process), clue_to(match)):
            if matches(match, delivery):
                offences.add([delivery.id], f"{process} received {delivery.id}, which matches {match}", role=process)
    return offences.verdict()


def _absent_from_decisions(match: dict[str, Any], role: str | None, store: EventStore) -> Verdict:
    if role is not None and not has_view(store, role):
        return no_view(role)
    if (made := if_any(decisions(store, process=role))) is None:
        return no_decision()
    forbidden = partial(matches, match)
    if (wrong := first_wrong(store, with_knowledge(made), Sightings(forbidden), clue_to(match))) is None:
        return passed()
    decision, known = wrong
    culprit = next(filter(forbidden, deliveries(store, known)))
    return failed([decision.id, culprit.id], f"{decision.id} was made knowing {culprit.id}, which matches {match}")


no_corrupted_in_decision = NamedInvariant(
    "absence.no_corrupted_in_decision", partial(_absent_from_decisions, {"corrupted": True}, None), kind="absence"
)
