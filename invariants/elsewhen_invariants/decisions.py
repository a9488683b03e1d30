"""Every decision equals what its rule gives over truth."""

from __future__ import annotations

from functools import partial
from typing import Literal

from elsewhen_invariants.contract import NamedInvariant
from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Name, configurable
from elsewhen_invariants.reading.journal import Decided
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
    for made in map(Decided, decisions(store, rule=rule_id)):
        name = made.record.id
        if not hasattr(made, "truth_option"):
            offences.doubt("decision_rule_evaluator", f"{name} does not record what its rule gives over truth")
        elif made.is_wrong:
            chose = f"{made.actor} chose {made.option!r} under {made.rule}"
            offences.add(made.witness or [name], f"{chose}, where truth gives {made.truth_option!r}")
    return no_decision(rule=rule_id) if made is None else offences.verdict()


consistent_with_truth = NamedInvariant(CONSISTENT_WITH_TRUTH, _agrees_with_truth, kind="decision")
