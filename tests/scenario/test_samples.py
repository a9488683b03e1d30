import pickle

import pytest

import elsewhen as ew
from elsewhen.scenario.samples import sample_path
from tests.scenario.building import SECOND, failures, options, strike


def sample(name):
    return ew.load_scenario(sample_path(name))


@pytest.mark.parametrize(
    ("name", "role", "correction", "calm", "wrong"),
    [
        ("cold_chain", "pharmacy", "probe-b-withdrawn", "release_batch", "destroy_batch"),
        ("card_fraud", "risk_desk", "that-was-me", "keep_open", "freeze_card"),
        ("starter", "warehouse", "cancellation-1", "hold", "ship"),
    ],
)
def test_a_late_correction_flips_the_decision(name, role, correction, calm, wrong):
    subject = sample(name)
    assert options(ew.replay(subject, [])) == [calm]
    run = ew.replay(subject, [strike("delay", correction, role, by_ns=120 * SECOND)])
    assert options(run) == [wrong]
    assert failures(run) == {"decision.consistent_with_truth": (correction,)}


def test_the_immune_variant_has_the_same_events_and_survives_the_search():
    immune = sample("card_fraud_immune")
    assert immune.truth == sample("card_fraud").truth
    assert ew.explore(immune, budget=200).ok


def test_the_two_defective_samples_share_no_name_but_the_kind_that_corrects():
    def names(subject):
        events = {name for event in subject.truth for name in (event.id, event.kind, event.source_id)}
        return events | {party.id for party in subject.spec.roles + subject.spec.actors}

    assert names(sample("cold_chain")) & names(sample("card_fraud")) == {"correction"}


def test_a_world_is_the_same_after_pickling_and_on_sqlite():
    subject = sample("cold_chain")
    draws = [strike("duplicate", "probe-a-2", "pharmacy"), strike("corrupt", "probe-a-3", "pharmacy")]
    digest = ew.replay(subject, draws).digest
    assert ew.replay(pickle.loads(pickle.dumps(subject)), draws).digest == digest
    assert ew.replay(subject, draws, store="sqlite").digest == digest
