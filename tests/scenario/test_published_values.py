"""WORLDLINE's own files give its figures."""

import pytest

import elsewhen as ew
from elsewhen.scenario.delivery import roll
from tests.scenario.building import failures, options, strike

WRONG_DECISION = "decision.consistent_with_truth"
FLIPS = [
    ("port_alert", "correction-001", "harbour_ops", 90218282098, "escalate"),
    ("convoy_lostlink", "retract-001", "ops_center", 110460087502, "reroute"),
    ("usgs_kamchatka", "corr-us6000qw60-1", "regional_hq", 41888803047, "hold"),
]


@pytest.fixture
def sample(shared):
    return lambda name: ew.load_scenario(shared / "worldline" / "scenarios" / f"{name}.yaml")


def test_the_jitter_stream():
    assert roll(20261026, "harbour_ops", "correction-001", 10**9) == (0.7739393954854188, 781717903)


@pytest.mark.parametrize(
    ("name", "decisions", "invariants"),
    [
        ("port_alert", ["monitor", "stand_down"], 5),
        ("convoy_lostlink", ["continue", "hold_convoy"], 3),
        ("convoy_lostlink_immune", ["continue", "hold_convoy"], 3),
        ("usgs_kamchatka", ["issue_advisory"], 3),
    ],
)
def test_the_calm_world_passes_all_that_it_lists(sample, name, decisions, invariants):
    run = ew.replay(sample(name), [])
    assert options(run) == decisions
    assert [verdict.outcome for verdict in run.verdicts] == ["PASS"] * invariants


@pytest.mark.parametrize(("name", "event", "role", "least_ns", "becomes"), FLIPS)
def test_the_least_delay_that_flips(sample, name, event, role, least_ns, becomes):
    subject = sample(name)
    assert ew.replay(subject, [strike("delay", event, role, by_ns=least_ns - 1)]).ok
    run = ew.replay(subject, [strike("delay", event, role, by_ns=least_ns)])
    assert options(run)[0] == becomes
    assert failures(run) == {WRONG_DECISION: (event,)}


@pytest.mark.parametrize(
    ("kind", "event", "flips"),
    [("drop", "correction-001", True), ("duplicate", "sighting-002", True), ("duplicate", "sighting-003", False)],
)
def test_drops_and_duplicates_on_port_alert(sample, kind, event, flips):
    run = ew.replay(sample("port_alert"), [strike(kind, event, "harbour_ops")])
    assert options(run)[0] == ("escalate" if flips else "monitor")
    assert failures(run) == ({WRONG_DECISION: (event,)} if flips else {})


@pytest.mark.parametrize(("name", "event", "role", "least_ns", "becomes"), FLIPS)
def test_the_search_finds_the_exact_threshold(sample, name, event, role, least_ns, becomes):
    report = ew.explore(sample(name), faults=["delay"], budget=300, max_failures=10)
    found = {
        (draw.process, draw.event, draw.by_ns): tuple(failure.witness)
        for failure in report.failures
        if failure.invariant == WRONG_DECISION and len(failure.draws) == 1
        for draw in failure.draws
    }
    assert found[role, event, least_ns] == (event,)


def test_the_default_search_shrinks_kamchatka_to_one_draw(sample):
    failure = ew.explore(sample("usgs_kamchatka"), budget=200).failures[0]
    assert [(draw.process, draw.event) for draw in failure.draws] == [("regional_hq", "corr-us6000qw60-1")]
    assert tuple(failure.witness) == ("corr-us6000qw60-1",)
