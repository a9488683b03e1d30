"""The decorator, broken invariants, and bad arguments from Python."""

import enum
import sys

import pytest

import elsewhen as ew
from elsewhen_invariants.verdicts import worst
from tests.invariants.journals import PASS, Journal, log, said

lib = ew.invariants


def empty(store):
    """Nothing is stored."""
    return lib.failed([record.id for record in store.scan()], "it is not empty") if store.read_all() else lib.passed()


@pytest.mark.parametrize(
    ("check", "id"),
    [
        (ew.invariant(empty), "empty"),
        (ew.invariant()(empty), "empty"),
        (ew.invariant("store.empty")(empty), "store.empty"),
        (ew.invariant(empty).named("other"), "other"),
    ],
)
def test_the_decorator_names_every_verdict(check, id):
    assert (check.id, check.description) == (id, "Nothing is stored.")
    assert said(check, Journal()) == PASS
    assert said(check, log("A")) == ("FAIL", "run:1")
    assert said(check.requiring("B"), log("A")) == ("UNKNOWN", "B")


def test_a_plain_function_is_named_when_it_is_judged():
    assert lib.judge(Journal(), [empty]) == [ew.Verdict("empty", "PASS")]


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (lambda store: 1 / 0, "ZeroDivisionError"),
        (lambda store: sys.exit(0), "SystemExit"),
        (lambda store: None, "returned None"),
        (lambda store: True, "returned True"),
        (lambda store: lib.failed(store.read_all(), "records, not ids"), "such as record.id"),
        (lib.gapless_sequence, "write gapless_sequence(...)"),
    ],
)
@pytest.mark.parametrize("wrap", [ew.invariant, lambda check: check])
def test_a_broken_invariant_is_an_error(broken, cause, wrap):
    (verdict,) = lib.judge(log("A"), [wrap(broken)])
    assert (verdict.outcome, verdict.error) == ("UNKNOWN", True)
    assert cause in verdict.explanation


def test_wrapping_keeps_an_observer_and_invents_none():
    class Observer:
        __call__ = staticmethod(empty)

        def observe(self, vantage):
            vantage.record(ew.Event("Seen"))

    assert not hasattr(ew.invariant(empty), "observe")
    run = ew.replay(lambda world: None, [], invariants=[ew.invariant(Observer())])
    assert [record.kind for record in run.store.read("$observations")] == ["Seen"]


def test_failure_outranks_unknown_which_outranks_a_pass():
    assert [worst(map(ew.Outcome, ["PASS", "UNKNOWN", "FAIL"][:n])) for n in (1, 2, 3)] == ["PASS", "UNKNOWN", "FAIL"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ew.invariant(""), "non-empty string"),
        (
            lambda: lib.gapless_sequence(field="seq"),
            "gapless_sequence: .*did you mean 'payload.seq'",
        ),
        (lambda: lib.gapless_sequence(feild="payload.seq"), "did you mean 'field'"),
        (lambda: lib.gapless_sequence(per=len), "'per' must be a JSON value"),
        (lambda: lib.latency(role="a", kind="k", bound_ns=1.5), "a whole number"),
        (lambda: lib.projection_equals_fold(source="a", projection="b", fold=0, initial=0), "must be a function"),
        (lambda: lib.projection_equals_fold(source="", projection="b", fold=max, initial=0), "must be a name"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(call, cause):
    with pytest.raises(ew.InputError, match=cause):
        call()


def test_every_public_name_loads_and_no_other():
    assert all(getattr(lib, name) for name in dir(lib))
    assert not hasattr(lib, "records")


def test_kinds_may_be_enums_in_any_collection():
    kinds = enum.StrEnum("Kinds", {"BEGUN": "Begun", "DONE": "Done"})
    assert said(lib.one_terminal_outcome(started=kinds.BEGUN, terminal={kinds.DONE}), log("Begun", "Done")) == PASS


def test_the_standard_invariants_are_those_with_evidence(journal):
    def outcomes():
        return {v.invariant: v.outcome for v in lib.judge(journal, lib.standard_invariants(journal))}

    for _ in range(2):
        journal.effect("poll", "the same key")
    assert outcomes() == {}
    journal.deliver("a", journal.happen("e"), corrupted=True)
    journal.decide("a")
    journal.note("Acknowledged", process="a", stream="truth", version=2, id="lost", kind="report")
    assert outcomes() == {
        "epistemic.no_future_knowledge": "PASS",
        "decision.consistent_with_truth": "PASS",
        "no_acknowledged_write_lost": "FAIL",
    }
