"""The example workflow holds its invariants under every double fault, and each of them guards one of its lines."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import elsewhen as ew

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "workflow.py"


def workflow(line="", mutation=""):
    source, names = EXAMPLE.read_text(), {"__name__": "workflow"}
    assert not line or source.count(line) == 1
    exec(compile(source.replace(line, mutation), EXAMPLE, "exec"), names)
    return SimpleNamespace(**names)


def test_every_single_and_double_fault():
    example, crashes, charges, outcomes = workflow(), Counter(), set(), set()

    def subject(world):
        charges.add(tuple(example.checkout(world).charges))

    def onlooker(store):
        crashes[sum(fault.kind in ("crash", "crash_after") for fault in store.scan("$faults"))] += 1
        outcomes.update(check(store).outcome for check in example.INVARIANTS)
        return ew.invariants.passed()

    invariants = [*example.INVARIANTS, onlooker]
    report = ew.explore(subject, invariants=invariants, strategy="exhaustive", max_faults=2, budget=100_000)
    assert (report.outcome, report.exhausted) == ("PASS", 2)
    assert outcomes == {"PASS"}
    assert crashes[1] > 0 and crashes[2] > 0
    assert charges == {("order-1",)}


MUTATIONS = {
    "effects_at_most_once": ("provider.charge_once, key=str, idempotent=True", "provider.charge, key=str"),
    "steps_at_most_once": ('("StepCompleted", step) not in logged', '("ExecutionCompleted", None) not in logged'),
    "gapless_sequence": ("numbers = count(len(history) + 1)", "numbers = count(1)"),
    "tokens_never_decrease": ('if any(event.payload["token"] > token for event in history)', "if False"),
    "one_terminal_outcome": ('if ("ExecutionCompleted", None) not in logged', "if True"),
    "no_step_left_open": ('("StepCompleted", step) not in logged', '("StepStarted", step) not in logged'),
}


@pytest.mark.parametrize("guard", MUTATIONS)
def test_a_one_line_mutation_is_caught_by_its_own_invariant(guard):
    mutant = workflow(*MUTATIONS[guard])
    assert ew.replay(mutant.checkout, [], invariants=mutant.INVARIANTS).ok
    report = ew.explore(
        mutant.checkout,
        invariants=mutant.INVARIANTS,
        strategy="exhaustive",
        max_faults=2,
        max_failures=1,
        budget=100_000,
    )
    run = ew.replay(mutant.checkout, report.failures[0].draws, invariants=mutant.INVARIANTS)
    assert [verdict.invariant for verdict in run.verdicts if verdict.outcome == "FAIL"] == [guard]
