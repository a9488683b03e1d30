"""The late correction, from one scenario to others, to a service and to Python code."""

import pytest

import elsewhen as ew
from elsewhen.samples.service import service_subject
from elsewhen.scenario.samples import sample_path
from tests.genome import systems
from tests.genome.systems import BUGS, deciding, genome_of, known, of_kind

LATE = known("late_correction")


@pytest.fixture
def scenario(shared):
    return lambda name: ew.load_scenario(shared / "worldline" / "scenarios" / f"{name}.yaml")


def test_port_alert_has_the_genome_of_the_shipped_scenarios(scenario):
    assert genome_of(scenario("port_alert"), "delay").id == LATE.id
    assert genome_of(ew.load_scenario(sample_path("cold_chain")), "delay").id == LATE.id


@pytest.mark.parametrize(
    ("name", "event", "by_ns"),
    [("convoy_lostlink", "retract-001", 110460087502), ("usgs_kamchatka", "corr-us6000qw60-1", 41888803047)],
)
def test_it_reproduces_with_the_least_delay(scenario, name, event, by_ns):
    genome = genome_of(scenario("port_alert"), "delay")
    result = ew.challenge(genome, scenario(name), controls=[scenario("convoy_lostlink_immune")])
    assert (result.outcome, result.ok) == ("reproduced", True)
    assert [(draw.event, draw.by_ns) for draw in result.draws] == [(event, by_ns)]
    assert ew.extract(scenario(name), result.failure).id == genome.id


def test_it_does_not_bind_to_the_immune_convoys_other_weakness(scenario):
    immune = scenario("convoy_lostlink_immune")
    assert ew.explore(immune, ["delay"]).failures[0].draws[0].event == "link-001"
    result = ew.challenge(LATE, immune)
    assert (result.outcome, result.bindings, result.other_failures) == ("not_reproduced", 1, ())


def test_each_failure_of_one_scenario_has_its_own_genome(scenario):
    port = scenario("port_alert")

    def extracted(kind, event, role="harbour_ops", **params):
        draw = ew.FaultDraw(kind, process=role, event=event, params=params)
        return ew.extract(port, ew.minimize(port, [draw]).failures[0]).id

    ids = [
        extracted("drop", "correction-001"),
        extracted("duplicate", "sighting-002"),
        extracted("delay", "ack-001", "coast_guard", by_ns=10**13),
    ]
    assert len({LATE.id, *ids}) == 4


def test_it_reproduces_on_the_service_and_not_on_the_immune_one():
    result = ew.challenge(LATE, service_subject(), [service_subject(immune=True)])
    assert result.ok
    assert result.controls[0].outcome == "not_reproduced"
    assert result.controls[0].subject != result.subject
    assert ew.extract(service_subject(), result.failure) == LATE


@pytest.mark.parametrize(
    "build",
    [
        systems.withdrawn_by_id,
        systems.cancelled_by_key,
        systems.latest_reading_wins,
        systems.revised_upwards,
        systems.cancelled_on_its_stream,
        systems.undone_by_version,
        systems.deleted_by_url,
    ],
)
def test_a_correction_is_known_by_its_structure(build):
    result = ew.challenge(LATE, build(needed=2), [build(needed=3), build(needed=50)])
    assert result.ok, result
    assert ew.replay(build(needed=2), result.draws).outcome == "FAIL"
    assert ew.extract(build(needed=2), result.failure) == LATE


NO_CORRECTIONS = {
    "an acknowledgement": deciding(
        [ew.Event("Page", id="p"), ew.Event("Seen", {"page": "p"})],
        lambda view: any(seen.payload["page"] == page.id for seen in of_kind(view, "Seen") for page in view),
    ),
    "one more of the same": deciding(
        [ew.Event("Paid", {"account": "x", "cents": cents}) for cents in (10, 500)],
        lambda view: sum(record.payload["cents"] for record in view) > 100,
    ),
    "a value shared by chance": deciding(
        [ew.Event("Tick", {"n": 1}), ew.Event("Alarm", {"level": 1})], lambda view: bool(of_kind(view, "Alarm"))
    ),
    "one more on the same stream": deciding(
        [ew.Event("Tick"), ew.Event("Order", {"cents": 70}), ew.Event("Fee", {"cents": 50})],
        lambda view: sum(record.payload.get("cents", 0) for record in view) > 100,
        ["clock", "bill", "bill"],
    ),
    "a number that is a version by chance": deciding(
        [ew.Event("Order", {"cents": 100}), ew.Event("Fee", {"cents": 1})],
        lambda view: sum(record.payload["cents"] for record in view) > 100,
    ),
    "a remark on something else": deciding(
        [ew.Event("Tick", id="t"), ew.Event("Oops", {"about": "t"}), ew.Event("Alarm")],
        lambda view: bool(of_kind(view, "Alarm")),
    ),
}


@pytest.mark.parametrize("name", NO_CORRECTIONS)
def test_another_late_message_is_no_late_correction(name):
    subject = NO_CORRECTIONS[name]
    result = ew.challenge(LATE, subject)
    assert result.outcome == "preconditions_unmet"
    assert [unmet.split()[0] for unmet in result.unmet] == ["corrects_a_dependency"]
    assert genome_of(subject, "delay").mechanism[0].relation == "dependency"


def test_a_subject_with_no_decision_gets_no_claim():
    result = ew.challenge(LATE, BUGS["old_webhook_wins"].buggy)
    assert (result.outcome, result.bindings, result.claim) == ("preconditions_unmet", 0, "none, either way")
    assert "makes_a_decision" in str(result)


def test_a_flipped_decision_that_nothing_checks_is_pointed_out():
    result = ew.challenge(LATE, systems.withdrawn_by_id(2), invariants=[])
    assert result.outcome == "not_reproduced"
    assert "changed a decision, but no check objected" in str(result)


def test_a_long_view_still_yields_its_correction():
    noise = [ew.Event("Level", {"tank": f"t{n % 9}", "cm": n % 50}) for n in range(300)]
    events = [ew.Event("Tip", id="a"), ew.Event("NeverMind", {"about": "a"}), *noise]
    subject = deciding(events, lambda view: len(of_kind(view, "Tip")) > len(of_kind(view, "NeverMind")))
    assert ew.challenge(LATE, subject).draws[0].event == "wire:2"


def test_two_faults_on_messages_are_one_mechanism_in_either_order():
    def tipping(*kinds):
        """Goes wrong only if the vote is counted twice and the veto is lost."""
        return deciding(
            list(map(ew.Event, kinds)), lambda view: len(of_kind(view, "Vote")) > 1 and not of_kind(view, "Veto")
        )

    one, other = tipping("Vote", "Veto"), tipping("Veto", "Vote")
    genome = genome_of(one, "duplicate", "drop")
    assert len(genome.mechanism) == 2
    assert genome_of(other, "duplicate", "drop") == genome
    assert ew.challenge(genome, one).ok
    assert ew.challenge(genome, other).ok
