"""Every decision equals what its rule gives over truth."""

from __future__ import annotations

from elsewhen_invariants.verdicts import Outcome, Verdict
from elsewhen_spi import EventStore
from elsewhen_spi.journal import DECISIONS

CONSISTENT_WITH_TRUTH = "decision.consistent_with_truth"


def consistent_with_truth(store: EventStore) -> Verdict:
    """Fail for each decision that a full and prompt view would have changed."""
    decisions = store.read(DECISIONS)
    if not decisions:
        return Verdict(CONSISTENT_WITH_TRUTH, Outcome.UNKNOWN, (), "no decision was made", missing="decision")
    wrong = [record for record in decisions if record.payload["option"] != record.payload["truth_option"]]
    if not wrong:
        return Verdict(CONSISTENT_WITH_TRUTH, Outcome.PASS)
    witness = dict.fromkeys(event for record in wrong for event in record.payload["witness"] or [record.id])
    explanation = "; ".join(
        "{actor} chose {option!r} under {rule}, where truth gives {truth_option!r}".format_map(record.payload)
        for record in wrong
    )
    return Verdict(CONSISTENT_WITH_TRUTH, Outcome.FAIL, witness, explanation)
