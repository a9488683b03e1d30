import os
import shlex
import subprocess
import sys
import textwrap

import pytest

import elsewhen as ew
from tests.control.subjects import search

CRASH = ew.FaultDraw("crash_after", process="p", op="call", target="send", event="bob")


def notifying(fragile, order=iter):
    """A crash just after bob's message repeats those before it, and `fragile` must not get two."""

    def subject(world):
        sent = []
        send = world.effect("send", sent.append, key=str)
        world.spawn("p", lambda: [send(user) for user in order({"ann", "bob", "cy"})])
        world.run()
        assert sent.count(fragile) == 1 or sent.count("bob") == 1

    return subject


@pytest.mark.parametrize("fragile", ["ann", "cy"])
def test_saved_draws_fail_if_they_do_in_any_order_and_say_so(fragile):
    run = ew.replay(notifying(fragile), [CRASH])
    assert run.outcome == "FAIL"
    assert "the order of a set at tests/control/test_set_orders.py" in ew.explain(run)


def test_a_failure_in_every_order_does_not_blame_it():
    (failure,) = search(notifying("bob"), budget=50, max_failures=1).failures
    assert "the order of a set" not in ew.explain(failure)


def test_sorting_or_allowing_it_leaves_one_order():
    assert ew.replay(notifying("cy", sorted), [CRASH]).ok
    assert ew.replay(lambda world: (world.allow("order"), notifying("cy")(world)), [CRASH]).ok


def debit_then_credit(world):
    """A crash is harmless so long as the steps come in alphabetical order."""
    done = []
    step = world.effect("step", done.append, key=str, faults=["crash"])

    def work():
        if "debit" not in done:
            for name in {"credit", "debit"}:
                if name not in done:
                    step(name)

    world.spawn("p", work)
    world.run()
    assert "credit" in done


@pytest.mark.parametrize("workers", [1, 2])
def test_a_search_finds_what_fails_only_in_another_order(workers):
    report = ew.explore(debit_then_credit, budget=20, workers=workers)
    (failure,) = report.failures
    assert "PYTHONHASHSEED" in report.summary
    assert ew.replay(debit_then_credit, failure.draws).digest == failure.run.digest
    assert ew.minimize(debit_then_credit, failure.draws).failures[0].draws == failure.draws
    assert ew.extract(debit_then_credit, failure).kinds


def test_a_calm_world_that_needs_one_order_fails():
    def subject(world):
        seen = []
        world.spawn("p", lambda: (world.store.read("s"), seen.extend({"a", "b", "c"})))
        world.run()
        assert seen[1] == "b"

    (failure,) = search(subject).failures
    assert failure.draws == ()
    assert ew.replay(subject).outcome == "FAIL"


def test_state_that_a_subject_keeps_is_not_taken_for_its_order():
    runs = []

    def subject(world):
        runs.append(1)
        world.spawn("p", lambda: list({"a", "b"}))
        world.run()
        assert len(runs) == 1

    assert ew.replay(subject).ok


def test_a_set_in_the_closing_checks_costs_no_second_run():
    runs = []
    assert ew.replay(lambda world: (notifying("ann", sorted)(world), runs.append(list({"a", "b"})))).ok
    assert len(runs) == 1


SHARDED = """
    import elsewhen as ew

    @ew.test(budget=20, faults=["crash_after"])
    def test_it(world):
        sent = []
        send = world.effect("send", sent.append)
        world.spawn("p", lambda: send(hash("ann") % 2))
        world.run()
        assert sent != [hash("ann") % 2] * 2 or hash("ann") % 1000 != {remainder}
"""


def test_a_command_carries_the_hash_seed_that_its_failure_needs(tmp_path):
    def run(command, hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    python = shlex.quote(sys.executable)
    remainder = run(f"{python} -c 'print(hash(\"ann\") % 1000)'", "1").strip()
    (tmp_path / "test_it.py").write_text(textwrap.dedent(SHARDED).format(remainder=remainder))
    command = run(f"{python} -m pytest", "1").partition("Replay it:\n")[2].splitlines()[0].strip()
    assert command.startswith("PYTHONHASHSEED=1 ")
    assert "FAIL: AssertionError" in run(command, "2")
    assert "UNKNOWN: order: " in run(command.removeprefix("PYTHONHASHSEED=1 "), "2")
