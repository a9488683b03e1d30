import enum

import pytest

import elsewhen as ew
from elsewhen import Event, FaultDraw
from tests.subjects import SECOND

LATE = {"by_ns": 100 * SECOND}


def alarms(view):
    cleared = {record.payload["alarm"] for record in view if record.kind == "Clear"}
    return "act" if sum(record.kind == "Alarm" and record.id not in cleared for record in view) >= 2 else "wait"


def deciding(rule=alarms):
    def subject(world):
        def officer():
            world.store.subscribe("feed", lambda record: None)
            world.sleep(10)
            world.decide("respond", rule)

        world.spawn("officer", officer)
        for event in (
            Event("Alarm", id="a1"),
            Event("Noise", id="n1"),
            Event("Alarm", id="a2"),
            Event("Clear", {"alarm": "a2"}, id="c1"),
            Event("Noise", id="n2"),
        ):
            world.store.append("feed", event)
            world.run(1)
        world.run()

    return subject


@pytest.mark.parametrize(
    ("draws", "witness"),
    [
        ([FaultDraw("delay", event="c1", params=LATE)], ("c1",)),
        ([FaultDraw("drop", event="n1"), FaultDraw("drop", event="c1"), FaultDraw("duplicate", event="n2")], ("c1",)),
        ([FaultDraw("duplicate", event="a1"), FaultDraw("delay", event="n1")], ("a1",)),
        ([FaultDraw("corrupt", event="c1", params={"field": "alarm", "value": "x"})], ("c1",)),
        ([FaultDraw("duplicate", event="a1"), FaultDraw("drop", event="c1")], ("a1", "c1")),
    ],
)
def test_the_witness_is_only_the_events_that_make_the_difference(draws, witness):
    run = ew.replay(deciding(), draws)
    (verdict,) = run.verdicts
    assert (verdict.invariant, verdict.outcome, verdict.witness) == ("decision.consistent_with_truth", "FAIL", witness)
    payload = run.store.read("$decisions")[0].payload
    assert (payload["rule"], payload["option"], payload["truth_option"]) == ("respond", "act", "wait")


def test_a_view_has_receipt_times_and_truth_has_event_times():
    def recent(view):
        return [record.id for record in view if record.time_ns >= 4 * SECOND]

    run = ew.replay(deciding(recent), [FaultDraw("delay", event="a1", params={"by_ns": 6 * SECOND})])
    payload = run.store.read("$decisions")[0].payload
    assert (payload["option"], payload["truth_option"], payload["witness"]) == (["n2", "a1"], ["n2"], ["a1"])


def test_a_restarted_process_knows_only_what_it_has_received_since():
    run = ew.replay(deciding(len), [FaultDraw("crash", event="a2")])
    payload = run.store.read("$decisions")[0].payload
    assert run.ok
    assert (payload["view_from"], payload["view_to"], payload["option"]) == (2, 7, 5)


def test_the_check_stays_on_beside_other_invariants_and_an_empty_list_turns_it_off():
    draws = [FaultDraw("drop", event="c1")]
    assert not ew.replay(deciding(), draws, invariants=[lambda store: ew.Verdict("mine", "PASS")]).ok
    assert ew.replay(deciding(), draws, invariants=[]).ok


def test_options_need_not_be_json():
    colour = enum.Enum("colour", "RED")
    run = ew.replay(deciding(lambda view: (colour.RED, {2, 1}, {3: None})), [])
    assert run.store.read("$decisions")[0].payload["option"] == ["RED", [1, 2], {"3": None}]


def test_a_crowd_of_culprits_costs_few_runs_of_the_rule():
    calls = []

    def subject(world):
        def counter():
            world.store.subscribe("s", lambda record: None)
            world.sleep(1)
            world.decide("all there", lambda view: calls.append(1) or len(view) >= 300)

        world.store.append("s", *[Event("E")] * 300)
        world.spawn("counter", counter)
        world.run()

    (verdict,) = ew.replay(subject, [FaultDraw("revoke")]).verdicts
    assert len(verdict.witness) == 300
    assert len(calls) < 400
