"""Every decision equals what its rule gives over truth."""

from __future__ import annotations

from functools import partial
from typing import Literal

from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Name, configurable
from elsewhen_invariants.reading.knowledge import decisions, no_decision
from elsewhen_invariants.verdicts import Invariant, Verdict
from elsewhen_spi import EventStore

CONSISTENT_WITH_TRUTH = "decision.consistent_with_truth"


@configurable
def decision(*, rule_id: Name | None = None, witness: Literal["fault_attributed"] | None = None) -> Invariant:
    """No decision would have been different with a full and prompt view.

    `witness` changes nothing: the witness is always just the events that make the difference.
    """
    return partial(_agrees_with_truth, rule_id=rule_id)


def _agrees_with_truth(store: EventStore, rule_id: str | None = None) -> Verdict:
    offences, made = Offences(), None
    for made in decisions(store, rule=rule_id):
        payload = made.payload
        if "truth_option" not in payload:
            offences.doubt("decision_rule_evaluator", f"{made.id} does not record what its rule gives over truth")
        elif payload["option"] != payload["truth_option"]:
            offences.add(
                payload["witness"] or [made.id],
                "{actor} chose {option!r} under {rule}, where truth gives {truth_option!r}".format_map(payload),
            )
    return no_decision(rule=rule_id) if made is None else offences.verdict()


consistent_with_truth = NamedInvariant(CONSISTENT_WITH_TRUTH, _agrees_with_truth, kind="decision")
