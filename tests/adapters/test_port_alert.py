import pytest

import elsewhen as ew
from elsewhen.samples.service import approvals_service
from elsewhen.world import kernel_of
from elsewhen.world.events.decisions import stamped
from elsewhen.world.run import trace_of

LATE = ew.FaultDraw(
    "delay", process="harbour_ops", op="deliver", target="truth", event="correction-001", params={"by_ns": 90218282098}
)


@pytest.fixture(scope="module")
def scenario(shared):
    return ew.load_scenario(shared / "worldline" / "scenarios" / "port_alert.yaml")


def served(scenario, **options):
    return ew.with_services(scenario, {"harbour_ops": approvals_service(report_kind="sighting", **options)})


def test_the_service_escalates_when_the_correction_is_late(scenario):
    failures = {failure.draws: failure for failure in ew.explore(served(scenario), budget=50).failures}
    assert failures[LATE,].witness == ("correction-001",)
    assert "'escalate'" in failures[LATE,].explanation
    assert ew.replay(served(scenario, immune=True), [LATE]).ok


def test_a_correction_at_the_decisions_own_instant_is_in_time(scenario):
    just_in_time = ew.FaultDraw.from_json(LATE.to_json() | {"params": {"by_ns": LATE.by_ns - 1}})
    assert ew.replay(served(scenario), [just_in_time]).ok


def test_the_service_agrees_with_the_scenarios_rule_on_500_explored_worlds(scenario):
    subject, options, refusals = served(scenario), [], []
    rule = next(each.rule for each in trace_of(ew.replay(scenario)).decisions if each.process == "harbour_ops")

    def agrees(world):
        subject(world)
        kernel = kernel_of(world)
        (decision,) = (each for each in kernel.trace.decisions if each.process == "harbour_ops")
        firsts = {}  # the view holds only what was accepted, and the service absorbs repeats
        for record in stamped(decision.received[: decision.known]):
            firsts.setdefault(record.id, record)
        assert decision.option == rule(list(firsts.values()))
        options.append(decision.option)
        refusals.extend(row for row in kernel.journal.store().read("$exchanges") if row.payload["status"] == 422)

    report = ew.explore(agrees, faults=["delay", "drop", "duplicate", "corrupt"], invariants=[], budget=500)
    assert (report.ok, report.worlds) == (True, 500), report
    assert set(options) == {"monitor", "escalate"}
    assert refusals
