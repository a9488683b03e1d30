"""What a challenge claims, and when it refuses to."""

import itertools

import pytest

import elsewhen as ew
from tests.genome import systems
from tests.genome.systems import BUGS, known, twins

DOUBLE = known("double_charge")
BUGGY, FIXED = twins(systems.batch_mailer)


def test_a_control_that_reproduces_fails_the_challenge():
    result = ew.challenge(DOUBLE, BUGGY, [FIXED, BUGS["double_charge"].buggy])
    assert (result.outcome, result.ok, bool(result)) == ("reproduced", False, False)
    assert result.failed_controls == (result.controls[1],)
    assert str(result).endswith("The challenge FAILS: control buggy is not immune.")


def test_a_control_that_could_never_have_reproduced_fails_it_too():
    def reader(world):
        world.spawn("reader", world.store.read, "news")
        world.run()

    result = ew.challenge(DOUBLE, BUGGY, [reader])
    assert not result.ok
    assert "calls_an_effect" in result.controls[0].unmet[0]
    assert "FAILS: control reader does not meet the preconditions" in str(result)


def test_not_reproduced_covers_only_the_bindings_tried():
    whole, part = ew.challenge(DOUBLE, FIXED), ew.challenge(DOUBLE, FIXED, budget=2)
    assert (whole.outcome, whole.ok, whole.bounded) == ("not_reproduced", False, False)
    assert f"only the {whole.bindings} bindings tried; other" in whole.claim
    assert (part.bindings, part.bounded) == (2, True)
    assert "the budget ran out" in str(part)


def test_a_bug_in_only_the_last_entity_is_reached():
    def subject(world):
        calls, todo = [], list(range(30))
        call = world.effect("call", calls.append, key=str)

        def work():
            while todo:
                call(todo[0])
                todo.pop(0)

        world.spawn("worker", work)
        world.run()
        assert calls.count(29) == 1

    assert ew.challenge(DOUBLE, subject).draws[0].event == "29"


def test_a_failure_of_the_calm_world_is_no_reproduction_and_no_clean_bill():
    def subject(world):
        BUGGY(world)
        raise AssertionError("always")

    def unlucky(store):
        return ew.invariants.failed([], "always")

    for result in (ew.challenge(DOUBLE, subject), ew.challenge(DOUBLE, FIXED, invariants=[unlucky])):
        assert result.outcome == "preconditions_unmet"
        assert "the calm world already fails" in result.doubts[0]
    assert ew.challenge(DOUBLE, BUGGY, invariants=[unlucky]).failure.invariant == "assertion"


@pytest.mark.parametrize("steady_worlds", [1, 3])
def test_a_subject_that_is_not_deterministic_gets_no_claim(steady_worlds):
    worlds = itertools.count()

    def subject(world):
        world.store.append("noise", ew.Event("Noise", {"n": next(worlds) >= steady_worlds}))
        FIXED(world)

    result = ew.challenge(DOUBLE, subject)
    assert result.outcome == "preconditions_unmet"
    assert "not deterministic" in result.doubts[0]


@pytest.mark.parametrize(
    ("check", "cause"),
    [(lambda store: ew.invariants.unknown(["Receipt"]), "UNKNOWN in every world"), (lambda store: 1 / 0, "broke")],
)
def test_a_check_that_cannot_judge_gets_no_claim(check, cause):
    result = ew.challenge(DOUBLE, FIXED, invariants=[check])
    assert result.outcome == "preconditions_unmet"
    assert cause in result.doubts[0]


def test_worlds_that_ran_out_of_steps_are_counted_aloud():
    def subject(world):
        def waiter():
            while not world.store.read("flag"):
                world.sleep(1)

        world.spawn("setter", world.store.append, "flag", ew.Event("Set"))
        world.spawn("waiter", waiter)
        world.run()

    result = ew.challenge(known("two_lease_owners"), subject, max_steps=100)
    assert result.outcome == "not_reproduced"
    assert 0 < result.unjudged < result.bindings
    assert "could not be judged" in result.claim


def test_an_effect_that_rules_a_fault_out_is_respected():
    def subject(world):
        world.spawn("worker", world.effect("call", list, faults=["reject"]))
        world.run()

    assert ew.challenge(known("blind_retry"), subject).unmet[0].startswith("writes")


def test_it_works_on_another_backend():
    result = ew.challenge(DOUBLE, BUGGY, [FIXED], store="sqlite", seed=5)
    assert result.ok
    assert result.failure.pin.endswith("seed=5)")
    result.failure.run.store.close()


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        (("double_charge", BUGGY), {}, "ew.load_genome"),
        ((DOUBLE, "shop.yaml"), {}, "ew.load_scenario"),
        ((DOUBLE, BUGGY, FIXED), {}, "a list of subjects"),
        ((DOUBLE, BUGGY), {"budget": 0}, "budget"),
    ],
)
def test_bad_arguments_are_refused(arguments, keywords, cause):
    with pytest.raises(ew.InputError, match=cause):
        ew.challenge(*arguments, **keywords)
