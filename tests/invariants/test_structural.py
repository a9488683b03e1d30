"""Each log-structural built-in passes, fails with the right witness, and knows when it cannot tell."""

import pytest

import elsewhen_invariants as lib
from tests.invariants.journals import PASS, log, said

pytestmark = pytest.mark.usefixtures("either_size")

CUT_SHORT = [
    pytest.param(lambda store: store.stop(pending=1), id="work in flight"),
    pytest.param(lambda store: store.stop(failure={"type": "KeyError", "process": "p"}), id="an error"),
    pytest.param(lambda store: store.note("Started", format=1, seed=0), id="an incomplete run"),
]


def step(kind, name, **more):
    return f"Step{kind}", {"step": name, **more}


def numbered(field, *numbers):
    return log(*(("Wrote", {field: number}) for number in numbers))


class TestEffectsAtMostOnce:
    def test_only_a_second_run_of_one_name_and_key_fails(self, journal):
        check = lib.effects_at_most_once()
        journal.effect("charge", "1", ran=False)
        assert said(check, journal) == ("UNKNOWN", "effect")
        first = journal.effect("charge", "1")
        journal.effect("charge", "2")
        for key in ("1", "1", None):
            journal.effect("notify", key, idempotent=True)
        assert said(check, journal) == PASS
        second = journal.effect("charge", "1")
        assert said(check, journal) == ("FAIL", first, second)
        assert said(lib.effects_at_most_once(name="notify"), journal) == PASS

    def test_an_effect_with_no_key_or_a_wrong_name_is_never_a_pass(self, journal):
        journal.effect("charge", "1")
        journal.effect("mail", None)
        assert said(lib.effects_at_most_once(), journal) == ("UNKNOWN", "key:mail")
        assert said(lib.effects_at_most_once(name=["charge", "male"]), journal) == ("UNKNOWN", "effect:male")


class TestStepsAtMostOnce:
    @pytest.mark.parametrize(
        ("first", "second", "repeat"),
        [
            ("a", "a", True),
            (1, 1.0, True),
            (1, True, False),
            (1, "1", False),
            (0, False, False),
            (2**53 + 1, float(2**53), False),
            ({"a": [1], "b": 2}, {"b": 2, "a": [1.0]}, True),
            ([1], [True], False),
        ],
    )
    def test_keys_compare_as_json(self, first, second, repeat):
        store = log(step("Completed", first), step("Completed", second))
        assert said(lib.steps_at_most_once(), store) == (("FAIL", "run:1", "run:2") if repeat else PASS)

    @pytest.mark.parametrize(("flag", "outcome"), [(True, "PASS"), ("false", "FAIL")])
    def test_an_idempotent_step_may_repeat(self, flag, outcome):
        store = log(*[step("Completed", "a", idempotent=flag)] * 2)
        assert lib.steps_at_most_once()(store).outcome == outcome

    def test_the_users_own_names(self):
        store = log(*(("Done", {"job": job, "task": "a"}) for job in (1, 2, 1)))
        check = lib.steps_at_most_once(kind="Done", execution="payload.job", step="payload.task")
        assert said(check, store) == ("FAIL", "run:1", "run:3")
        assert said(lib.steps_at_most_once(), store) == ("UNKNOWN", "StepCompleted")
        assert said(lib.steps_at_most_once(kind="Done"), store) == ("UNKNOWN", "field:payload.step")


class TestCounters:
    @pytest.mark.parametrize(
        ("numbers", "expected"),
        [
            ((1, 2.0, 3), PASS),
            ((1, 3, 4), ("FAIL", "run:1", "run:2")),
            ((1, 2, 2, 3), ("FAIL", "run:2", "run:3")),
            ((1, 3, 2), ("FAIL", "run:1", "run:2")),
            ((2, 3), ("FAIL", "run:1")),
            ((1, "2", 3), ("UNKNOWN", "field:payload.seq")),
            ((True,), ("UNKNOWN", "field:payload.seq")),
            ((), ("UNKNOWN", "field:payload.seq")),
        ],
    )
    def test_sequences(self, numbers, expected):
        assert said(lib.gapless_sequence(), numbered("seq", *numbers)) == expected

    @pytest.mark.parametrize(
        ("tokens", "expected"),
        [
            ((0, 0, 5), PASS),
            ((0, -1), ("FAIL", "run:1", "run:2")),
            ((1, 3, 2, 2), ("FAIL", "run:2", "run:3")),
            (("9", "10"), ("UNKNOWN", "field:payload.token")),
            ((), ("UNKNOWN", "field:payload.token")),
        ],
    )
    def test_tokens(self, tokens, expected):
        assert said(lib.tokens_never_decrease(), numbered("token", *tokens)) == expected

    def test_groups_kinds_and_streams(self, journal):
        for stream, user, number in (("a[1]", "u", 0), ("a[2]", "v", 0), ("a[2]", "u", 1), ("b", "u", 7)):
            journal.write(stream, "Wrote", {"n": number}, user=user)
        journal.write("a[1]", "Other")

        def verdict(**options):
            return said(
                lib.gapless_sequence(**{"field": "payload.n", "start": 0, "per": "meta.user"} | options), journal
            )

        assert verdict(stream="a[*]") == verdict(stream="a[1]") == PASS
        assert verdict() == ("FAIL", "a[2]:2", "b:1")
        assert verdict(stream="a*", kind=["Wrote", "Other"]) == ("UNKNOWN", "field:meta.user")
        assert verdict(stream="a*", kind="Other", per="stream") == ("UNKNOWN", "field:payload.n")
        assert verdict(kind="Rote") == ("UNKNOWN", "Rote")
        assert verdict(stream="c") == ("UNKNOWN", "field:payload.n")


class TestOneTerminalOutcome:
    check = lib.one_terminal_outcome()

    def test_two_endings_and_none(self):
        store = log("ExecutionStarted", "ExecutionStarted", "ExecutionFailed")
        assert said(self.check, store) == PASS
        store.write("other", "ExecutionStarted")
        assert said(self.check, store) == ("FAIL", "other:1")
        store.write("run", "ExecutionCompleted")
        assert said(self.check, store) == ("FAIL", "run:3", "run:4", "other:1")

    @pytest.mark.parametrize("cut_short", CUT_SHORT)
    def test_an_ending_may_still_be_on_its_way_but_a_second_one_is_final(self, cut_short):
        store = log("ExecutionStarted", "ExecutionFailed")
        store.write("other", "ExecutionStarted")
        cut_short(store)
        assert said(self.check, store) == ("UNKNOWN", "end")
        store.write("run", "ExecutionFailed")
        assert said(self.check, store) == ("FAIL", "run:2", "run:3")

    def test_no_ending_at_all_is_a_wrong_name_unless_a_fault_struck(self):
        store = log("ExecutionStarted")
        assert said(self.check, store) == ("UNKNOWN", "ExecutionCompleted", "ExecutionFailed")
        store.write("$faults", "crash")
        assert said(self.check, store) == ("FAIL", "run:1")
        assert self.check(store).missing == ("ExecutionCompleted", "ExecutionFailed")

    def test_wrong_names(self):
        assert said(self.check, log("Begun", "ExecutionFailed")) == ("UNKNOWN", "ExecutionStarted")
        store = log(("ExecutionStarted", {"job": 1}), "ExecutionFailed")
        assert said(lib.one_terminal_outcome(execution="payload.job"), store) == ("UNKNOWN", "field:payload.job")


class TestNoStepLeftOpen:
    check = lib.no_step_left_open()
    open_step = (step("Started", "a"), step("Completed", "a"), step("Started", "b"), "ExecutionCompleted")

    def test_a_retry_opens_a_step_twice_and_closes_it_once(self):
        store = log(step("Started", "a"), step("Started", "a"), step("Failed", "a"), "ExecutionCompleted")
        store.write("still running", *step("Started", "a"))
        assert said(self.check, store) == PASS

    def test_the_witness_is_the_opening_and_the_completion(self):
        assert said(self.check, log(*self.open_step)) == ("FAIL", "run:3", "run:4")
        reopened = log(*self.open_step[:2], step("Started", "a"), "ExecutionCompleted")
        assert said(self.check, reopened) == ("FAIL", "run:3", "run:4")

    @pytest.mark.parametrize("cut_short", CUT_SHORT)
    def test_a_step_may_still_close(self, cut_short):
        cut_short(store := log(*self.open_step))
        assert said(self.check, store) == ("UNKNOWN", "end")

    @pytest.mark.parametrize(
        ("options", "missing"),
        [
            ({"opened": "Opened"}, "Opened"),
            ({"closed": "Closed"}, "Closed"),
            ({"completed": "Done"}, "Done"),
            ({"step": "payload.name"}, "field:payload.name"),
            ({"execution": "id"}, "field:id"),
        ],
    )
    def test_wrong_names(self, options, missing):
        assert said(lib.no_step_left_open(**options), log(*self.open_step))[:2] == ("UNKNOWN", missing)


class TestNoAcknowledgedWriteLost:
    names = {"acknowledged": "Accepted", "written": "Stored", "key": "payload.n"}  # noqa: RUF012

    def test_the_store_keeps_what_it_acknowledged(self):
        check, store = lib.no_acknowledged_write_lost(), log("Kept", "Usurper")
        assert said(check, store) == ("UNKNOWN", "Acknowledged")
        store.note("Acknowledged", process="p", stream="run", version=1, id="run:1", kind="Kept")
        assert said(check, store) == PASS
        for version in (2, 3):
            store.note("Acknowledged", process="p", stream="run", version=version, id=f"run:{version}", kind="Lost")
        assert said(check, store) == ("FAIL", "run:2", "run:3")

    def test_the_subject_keeps_what_it_acknowledged(self):
        check = lib.no_acknowledged_write_lost(**self.names)
        store = log(("Accepted", {"n": 1}), ("Stored", {"n": 1}), ("Stored", {"n": "2"}))
        assert said(check, store) == PASS
        store.write("run", "Accepted", {"n": 2})
        assert said(check, store) == ("FAIL", "run:4")
        store.stop(pending=1)
        assert said(check, store) == ("UNKNOWN", "end")

    @pytest.mark.parametrize(
        ("wrong", "missing"),
        [({"acknowledged": "Ok"}, "Ok"), ({"written": "Put"}, "Put"), ({"key": "payload.m"}, "field:payload.m")],
    )
    def test_wrong_names(self, wrong, missing):
        store = log(("Accepted", {"n": 1}), ("Stored", {"n": 1}))
        assert said(lib.no_acknowledged_write_lost(**self.names | wrong), store) == ("UNKNOWN", missing)


class TestEveryEventDelivered:
    check = lib.every_event_delivered()

    @pytest.fixture
    def behind(self, journal):
        """`a` has the second of two events that share an id, and lacks the first."""
        journal.subscribe_as("a")
        journal.happen("e")
        journal.deliver("a", journal.happen("e", "other"))
        return journal

    def test_an_event_that_never_came(self, behind):
        assert said(self.check, behind) == ("FAIL", "e")
        assert said(lib.every_event_delivered(kind="other"), behind) == PASS
        behind.deliver("a", behind.read("truth")[0])
        assert said(self.check, behind) == PASS

    @pytest.mark.parametrize("cut_short", CUT_SHORT)
    def test_an_event_may_still_be_on_its_way(self, behind, cut_short):
        cut_short(behind)
        assert said(self.check, behind) == ("UNKNOWN", "end")

    def test_a_restart_from_too_late_a_checkpoint(self, behind):
        behind.note("Crashed", process="a", cause="crash")
        assert said(self.check, behind) == ("UNKNOWN", "process:a")
        behind.note("Restarted", process="a")
        behind.subscribe_as("a", after=2, number=2)
        assert said(self.check, behind) == ("FAIL", "e")

    @pytest.mark.parametrize(
        ("cause", "subscriptions", "outcome"),
        [("cancelled", 1, "UNKNOWN"), ("cancelled", 2, "FAIL"), ("revoked", 1, "FAIL")],
    )
    def test_only_cancelling_the_last_subscription_ends_the_debt(self, behind, cause, subscriptions, outcome):
        if subscriptions > 1:
            behind.subscribe_as("a", number=2)
        behind.note("Unsubscribed", process="a", subscription=1, cause=cause)
        assert self.check(behind).outcome == outcome

    def test_what_is_not_owed(self, journal):
        journal.note("Role", process="a", visibility=[])
        journal.subscribe_as("a", after=1)
        journal.happen("before the checkpoint")
        journal.happen("hidden", policy_labels=["secret"])
        journal.write("elsewhere", "report")
        assert said(self.check, journal) == ("UNKNOWN", "subscription")
        journal.deliver("a", journal.happen("seen"))
        assert said(self.check, journal) == PASS

    def test_competing_subscribers(self, behind):
        behind.subscribe_as("b", number=2)
        assert said(lib.every_event_delivered(competing=True), behind) == ("FAIL", "e")
        behind.deliver("b", behind.read("truth")[0])
        assert said(lib.every_event_delivered(competing=True), behind) == PASS
        assert said(lib.every_event_delivered(competing=True, process="a"), behind) == ("FAIL", "e")

    @pytest.mark.parametrize(
        ("wrong", "missing"), [({"process": "z"}, "view:z"), ({"kind": "z"}, "z"), ({"stream": "z"}, "stream:z")]
    )
    def test_wrong_names(self, behind, wrong, missing):
        assert said(lib.every_event_delivered(**wrong), behind) == ("UNKNOWN", missing)


class TestProjectionEqualsFold:
    @staticmethod
    def check(**changes):
        def collect(numbers, record):
            numbers.append(record.payload["n"])
            return numbers

        options = {"source": "r*", "projection": "list", "fold": collect, "initial": [], "field": "payload.all"}
        return lib.projection_equals_fold(**options | changes)

    def test_only_the_last_state_counts_and_no_state_is_kept(self):
        check, store = self.check(), numbered("n", 1, 2)
        store.write("list", "Listed", {"all": [1]})
        assert said(check, store) == ("FAIL", "list:1")
        store.write("list", "Listed", {"all": [1.0, 2]})
        assert said(check, store) == said(check, store) == PASS
        store.write("list", "Listed", {"all": [True, 2]})
        assert said(check, store) == ("FAIL", "list:3")
        store.stop(pending=1)
        assert said(check, store) == ("UNKNOWN", "end")

    @pytest.mark.parametrize(
        ("wrong", "missing"),
        [
            ({"source": "z"}, "stream:z"),
            ({"projection": "z"}, "stream:z"),
            ({"kind": "z"}, "z"),
            ({"field": "payload.z"}, "field:payload.z"),
        ],
    )
    def test_wrong_names(self, wrong, missing):
        store = numbered("n", 1)
        store.write("list", "Listed", {"all": [1]})
        assert said(self.check(**wrong), store) == ("UNKNOWN", missing)
