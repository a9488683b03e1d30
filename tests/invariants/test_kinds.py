"""Each declared kind passes, fails with the right witness, and knows when it cannot tell."""

import pytest

import elsewhen_invariants as lib
from elsewhen_invariants.offences import MAX_WITNESS
from tests.invariants.journals import PASS, said

pytestmark = pytest.mark.usefixtures("either_size")


class TestAlways:
    @pytest.mark.parametrize(
        ("constraint", "good", "bad"),
        [
            ({"min": 0}, 0, -0.5),
            ({"max": 2**53}, 2**53, 2**53 + 1),
            ({"min": 0}, 1, "1"),
            ({"min": 0}, 1, True),
            ({"equals": 1}, 1.0, True),
            ({"equals": False}, False, 0),
            ({"equals": [1]}, [1.0], [True]),
            ({"not_equals": 0}, False, 0.0),
        ],
    )
    def test_the_first_offender_is_the_witness(self, journal, constraint, good, bad):
        check = lib.always(field="payload.tank.level", **constraint)
        journal.happen("good", payload={"tank": {"level": good}})
        journal.happen("silent", payload=["no", "mapping"])
        assert said(check, journal) == PASS
        journal.happen("bad", payload={"tank": {"level": bad}})
        journal.happen("worse", payload={"tank": {"level": bad}})
        assert said(check, journal) == ("FAIL", "bad")

    def test_no_carrier_in_truth_is_unknown(self, journal):
        journal.happen("null", payload={"level": None})
        journal.happen("other", "other", {"level": -1})
        journal.write("$effects", "report", {"level": -1})
        assert said(lib.always(field="payload.level", kind="report", min=0), journal) == (
            "UNKNOWN",
            "field:payload.level",
        )

    def test_fields_outside_the_payload(self, journal):
        journal.happen("a", at=5, priority=11)
        assert said(lib.always(field="priority", max=10), journal) == ("FAIL", "a")
        assert said(lib.always(field="meta.priority", max=11), journal) == PASS
        assert said(lib.always(field="event_time_ns", max=4), journal) == ("FAIL", "a")


class TestResponse:
    check = lib.response(role="ops", trigger_kind="alert", response_kind="ack", within_ns=10)

    @pytest.mark.parametrize(("ack_ns", "expected"), [(15, PASS), (16, ("FAIL", "7", "noise"))])
    def test_the_deadline_runs_from_receipt_and_is_inclusive(self, journal, ack_ns, expected):
        journal.deliver("ops", journal.happen("7", "alert"), at=5)
        journal.deliver("ops", journal.happen("noise", payload={"acks": 7}), at=15)
        journal.deliver("ops", journal.happen("ack", "ack", {"acks": 7}), at=ack_ns)
        assert said(self.check, journal) == expected

    def test_an_earlier_response_counts(self, journal):
        journal.deliver("ops", journal.happen("ack", "ack", {"acks": "a"}))
        journal.deliver("ops", journal.happen("a", "alert"), at=50)
        assert said(self.check, journal) == PASS

    def test_a_copy_of_the_trigger_buys_no_time(self, journal):
        alert = journal.happen("a", "alert")
        journal.deliver("ops", alert)
        journal.deliver("ops", alert, at=9, copy=True)
        journal.deliver("ops", journal.happen("ack", "ack", {"acks": "a"}), at=12)
        assert said(self.check, journal) == ("FAIL", "a")

    @pytest.mark.parametrize(
        ("is_role", "pending", "end_ns", "expected"),
        [
            (True, 1, 5, ("FAIL", "a")),
            (False, 0, 5, ("FAIL", "a")),
            (False, 1, 11, ("FAIL", "a")),
            (False, 1, 5, ("UNKNOWN", "ack")),
        ],
    )
    def test_a_deadline_near_the_end(self, journal, is_role, pending, end_ns, expected):
        (journal.role if is_role else journal.subscribe_as)("ops")
        journal.deliver("ops", journal.happen("a", "alert"))
        journal.stop(end_ns, pending=pending)
        assert said(self.check, journal) == expected

    def test_nothing_to_judge(self, journal):
        journal.happen("a", "alert")
        assert said(self.check, journal) == ("UNKNOWN", "view:ops")
        journal.role("ops")
        assert said(self.check, journal) == ("UNKNOWN", "alert")


class TestAbsence:
    @pytest.mark.parametrize(
        ("match", "hits"),
        [
            ({"kind": "report", "source_id": "radar"}, True),
            ({"kind": "report", "source_id": "sonar"}, False),
            ({"label": 'se"cret'}, True),
            ({"label": "cret"}, False),
            ({"payload": {"n": 1.0, "deep.x": "y", "gone": None}}, True),
            ({"payload": {"n": True}}, False),
            ({"corrupted": True}, False),
            ({"corrupted": False}, True),
            ({"quality": 0}, False),
        ],
    )
    def test_matches_are_repeated_for_each_role(self, journal, match, hits):
        meta = {"source_id": "radar", "policy_labels": ['se"cret'], "corrupted": True}
        event = journal.happen("e", payload={"n": 1, "deep": {"x": "y"}}, **meta)
        for process in ("a", "a", "b"):
            journal.deliver(process, event)
        assert said(lib.absence(match=match), journal) == (("FAIL", "e", "e") if hits else PASS)
        assert said(lib.absence(match=match, role="b"), journal) == (("FAIL", "e") if hits else PASS)

    def test_corruption_is_read_from_the_deciders_copy(self, journal):
        check, event = lib.BUILT_IN["absence.no_corrupted_in_decision"], journal.happen("e")
        journal.deliver("a", event, corrupted=True)
        journal.deliver("b", event)
        journal.decide("b")
        journal.deliver("b", event, copy=True, corrupted=True)
        assert said(check, journal) == PASS
        wrong = journal.decide("a")
        assert said(check, journal) == ("FAIL", wrong, "e")
        assert said(lib.absence(match={"quality": 0}, scope="decisions"), journal) == ("FAIL", wrong, "e")
        assert said(lib.absence(match={"corrupted": True}, scope="decisions", role="b"), journal) == PASS

    def test_what_a_dead_incarnation_knew_is_forgotten(self, journal):
        journal.deliver("a", journal.happen("e"), corrupted=True)
        journal.decide("a", view_from=1)
        assert said(lib.BUILT_IN["absence.no_corrupted_in_decision"], journal) == PASS

    def test_nothing_to_judge(self, journal):
        journal.role("a")
        assert said(lib.absence(match={}), journal) == ("UNKNOWN", "role_views")
        assert said(lib.absence(match={}, role="a"), journal) == ("UNKNOWN", "role_views")
        assert said(lib.absence(match={}, role="b"), journal) == ("UNKNOWN", "view:b")
        assert said(lib.absence(match={}, scope="decisions"), journal) == ("UNKNOWN", "decision")
        assert said(lib.absence(match={}, scope="decisions", role="b"), journal) == ("UNKNOWN", "view:b")


class TestEpistemic:
    def test_no_future_knowledge(self, journal):
        check = lib.epistemic()
        assert said(check, journal) == ("UNKNOWN", "role_views")
        journal.deliver("a", journal.happen("prompt", at=5))
        journal.decide("a", at=5)
        assert said(check, journal) == PASS
        journal.deliver("a", journal.happen("early", at=9), at=8)
        journal.deliver("a", journal.happen("later", at=20))
        premature = journal.decide("a", rule="premature", at=10)
        invented = journal.decide("b", at=30, view_to=1)
        assert said(check, journal) == ("FAIL", "early", premature, "later", invented)

    def test_label_isolation_lists_events_in_the_order_of_truth(self, journal):
        check = lib.epistemic(rule="label_isolation", role="a", label="secret")
        first, second = (journal.happen(id, policy_labels=["x", "secret"]) for id in ("z", "y"))
        assert said(check, journal) == ("UNKNOWN", "view:a")
        journal.deliver("b", first)
        journal.deliver("a", journal.happen("decoy", source_id="secret", policy_labels=["secretary"]))
        assert said(check, journal) == PASS
        journal.deliver("a", second)
        journal.deliver("a", first)
        assert said(check, journal) == ("FAIL", "z", "y")

    def test_permitted_only(self, journal):
        check = lib.epistemic(rule="permitted_only")
        assert said(check, journal) == ("UNKNOWN", "scenario")
        journal.role("a", ["public"])
        assert said(check, journal) == ("UNKNOWN", "decision")
        journal.deliver("a", journal.happen("plain"))
        journal.deliver("a", journal.happen("public", policy_labels=["public"]))
        journal.decide("a", rule="first")
        journal.deliver("a", journal.happen("mixed", policy_labels=["public", "secret"]))
        assert said(check, journal) == PASS
        journal.decide("stranger")
        journal.role("b")
        journal.decide("b", view_to=1)
        assert said(check, journal) == ("UNKNOWN", "role:stranger", "event:$view/b:1")
        wrong = journal.decide("a")
        assert said(check, journal) == ("FAIL", wrong, "mixed")
        assert said(lib.epistemic(rule="permitted_only", rule_id="first"), journal) == PASS

    def test_an_empty_visibility_sees_no_label(self, journal):
        journal.role("a", [])
        journal.deliver("a", journal.happen("e", policy_labels=["public"]))
        wrong = journal.decide("a")
        assert said(lib.epistemic(rule="permitted_only"), journal) == ("FAIL", wrong, "e")


class TestLatency:
    check = lib.latency(role="a", kind="report", bound_ns=10)

    def test_the_first_arrival_counts(self, journal):
        prompt, late, later = (journal.happen(id) for id in ("prompt", "late", "later"))
        journal.deliver("a", prompt, at=10)
        journal.deliver("a", prompt, at=11, copy=True)
        assert said(self.check, journal) == PASS
        journal.deliver("a", later, at=11)
        journal.deliver("a", late, at=12)
        assert said(self.check, journal) == ("FAIL", "late", "later")

    @pytest.mark.parametrize(("end_ns", "expected"), [(10, ("UNKNOWN", "report")), (11, ("FAIL", "lost"))])
    def test_never_arriving_fails_once_the_bound_has_passed(self, journal, end_ns, expected):
        journal.role("a")
        journal.happen("lost")
        journal.stop(end_ns, pending=1)
        assert said(self.check, journal) == expected

    def test_what_is_not_owed_is_not_late(self, journal):
        journal.note("Role", process="a", visibility=["public"])
        journal.subscribe_as("a", after=1)
        journal.happen("before the checkpoint")
        journal.happen("hidden", policy_labels=["secret"])
        journal.write("elsewhere", "report")
        journal.deliver("a", journal.happen("seen"))
        journal.stop(100)
        assert said(self.check, journal) == PASS

    def test_an_unknown_role(self, journal):
        assert said(self.check, journal) == ("UNKNOWN", "view:a")


class TestOrdering:
    @pytest.mark.parametrize(
        ("is_role", "cause_ns", "expected"),
        [(True, 5, PASS), (True, 6, ("FAIL", "A", "B")), (False, 5, ("FAIL", "A", "B"))],
    )
    def test_a_role_takes_an_instant_whole_and_code_does_not(self, journal, is_role, cause_ns, expected):
        (journal.role if is_role else journal.subscribe_as)("a")
        cause = journal.happen("A")
        journal.deliver("a", journal.happen("B", payload={"corrects": "A"}), at=5)
        journal.deliver("a", cause, at=cause_ns)
        assert said(lib.ordering(), journal) == expected

    def test_a_cause_that_never_comes_fails_even_if_invisible(self, journal):
        journal.role("b", ["public"])
        cause = journal.happen("A", policy_labels=["secret"])
        effect = journal.happen("B", payload={"parent": "A"})
        for process, event in (("a", cause), ("a", effect), ("a", cause), ("b", effect)):
            journal.deliver(process, event)
        assert said(lib.ordering(link_fields="parent", role="a"), journal) == PASS
        assert said(lib.ordering(link_fields=["parent"]), journal) == ("FAIL", "A", "B")

    def test_nothing_to_judge(self, journal):
        journal.subscribe_as("a", after=1)
        journal.happen("before the checkpoint")
        journal.deliver("a", journal.happen("B", payload={"x": "before the checkpoint", "y": "no such event"}))
        assert said(lib.ordering(link_fields=["x", "y"]), journal) == ("UNKNOWN", "payload.x", "payload.y")
        assert said(lib.ordering(role="b"), journal) == ("UNKNOWN", "view:b")


class TestDuplicate:
    def test_two_copies_known_to_one_decision(self, journal):
        assert said(lib.duplicate(), journal) == ("UNKNOWN", "decision")
        first, second = journal.happen("first", payload={"n": 1}), journal.happen("second", payload={"n": 2})
        for event in (first, second):
            journal.deliver("a", event)
        journal.decide("a", rule="early")
        for event in (second, first):
            journal.deliver("a", event, copy=True)
        assert said(lib.duplicate(), journal) == PASS
        wrong = journal.decide("a")
        assert said(lib.duplicate(), journal) == ("FAIL", wrong, "first")
        assert said(lib.duplicate(match={"payload_min": {"n": 2}}), journal) == ("FAIL", wrong, "second")
        assert said(lib.duplicate(match={"payload_max": {"n": 0}}), journal) == PASS
        assert said(lib.duplicate(rule_id="early"), journal) == PASS
        assert said(lib.duplicate(rule_id="erly"), journal) == ("UNKNOWN", "decision")

    def test_provenance(self, journal):
        journal.deliver("a", journal.happen("original"))
        journal.deliver("a", journal.happen("relayed", provenance_ids=["original"]))
        wrong = journal.decide("a")
        assert said(lib.duplicate(), journal) == ("FAIL", wrong, "original", "relayed")
        assert said(lib.duplicate(use_provenance=False), journal) == PASS


class TestQuorum:
    def test_corrections_and_the_window(self, journal):
        def verdict(**options):
            return said(lib.quorum(option="go", min_sources=2, match={"kind": "report"}, **options), journal)

        journal.deliver("a", journal.happen("fix", "correction", {"corrects": "r2"}, at=1))
        for id, source, at in (("r1", "radar", 2), ("r2", "sonar", 3), ("r3", "radar", 3)):
            journal.deliver("a", journal.happen(id, at=at, source_id=source))
        assert verdict() == ("UNKNOWN", "decision")
        made = journal.decide("a", at=10)
        assert verdict() == PASS
        assert verdict(exclude_corrected=True) == ("FAIL", made, "r1", "r3")
        assert verdict(exclude_corrected=True, window_ns=9) == ("FAIL", made, "r1", "r3")
        assert verdict(exclude_corrected=True, window_ns=8) == PASS
        assert verdict(window_ns=6) == ("FAIL", made)

    @pytest.mark.parametrize(("option", "chosen"), [("go", "go"), (True, True), ("True", True), (2, 2.0)])
    def test_only_the_option_is_judged(self, journal, option, chosen):
        journal.decide("a", "wait")
        assert said(lib.quorum(option=option, min_sources=1), journal) == PASS
        made = journal.decide("a", chosen)
        assert said(lib.quorum(option=option, min_sources=1), journal) == ("FAIL", made)

    def test_events_with_no_source_cannot_be_counted(self, journal):
        journal.deliver("a", journal.happen("anonymous"))
        journal.decide("a")
        assert said(lib.quorum(option="go", min_sources=1), journal) == ("UNKNOWN", "field:source_id")


class TestDecision:
    def test_every_wrong_decision_is_reported(self, journal):
        assert said(lib.decision(), journal) == ("UNKNOWN", "decision")
        journal.decide("a", rule="right")
        assert said(lib.decision(), journal) == PASS
        journal.decide("a", truth_option="wait", witness=["x", "y"])
        journal.decide("b", truth_option="wait", witness=["y"])
        blameless = journal.decide("c", truth_option="wait")
        assert said(lib.decision(witness="fault_attributed"), journal) == ("FAIL", "x", "y", blameless)
        assert said(lib.decision(rule_id="right"), journal) == PASS

    def test_a_decision_with_no_answer_from_truth(self, journal):
        journal.write("$decisions", "decision", {"process": "a", "rule": "r", "option": "go"})
        assert said(lib.decision(), journal) == ("UNKNOWN", "decision_rule_evaluator")

    def test_a_verdict_stays_small(self, journal):
        for number in range(20):
            journal.decide("a", truth_option="wait", witness=[f"{number}/{n}" for n in range(MAX_WITNESS // 10)])
        verdict = lib.decision()(journal)
        assert len(verdict.witness) == MAX_WITNESS
        assert verdict.explanation.endswith("; and 10 more")
