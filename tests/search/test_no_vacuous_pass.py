import inspect
import itertools
import os
import subprocess
import sys

import pytest

import elsewhen as ew
from elsewhen import Event
from tests.conftest import ROOT
from tests.subjects import charging
from tests.world.test_processes import polling


def cause(subject, **options):
    report = ew.explore(subject, **{"budget": 60} | options)
    assert (report.outcome, report.ok, bool(report), report.failures) == ("UNKNOWN", False, False, ())
    return report.summary


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"test_no_vacuous_pass.py:{first + next(at for at, line in enumerate(lines) if text in line)}"


def test_a_subject_with_no_fault_point():
    assert "no fault point" in cause(lambda world: world.store.append("s", Event("E")))
    assert "no fault point" in cause(lambda world: world.spawn("never run", world.store.read, "s"))
    assert "no fault point" in cause(charging(), faults=["skew"])
    assert "no fault point" in cause(charging(), faults=[])


def test_rates_too_low_to_strike():
    assert "no fault was injected" in cause(charging(), faults={"crash": 1e-12}, strategy="random")


def test_an_invariant_that_is_always_unknown():
    def blind(store):
        return ew.Verdict("blind", "UNKNOWN", (), "saw no refund")

    assert "blind was UNKNOWN in every world: saw no refund" in cause(charging(keyed=True), invariants=[blind])


def test_an_invariant_that_is_only_sometimes_unknown_passes():
    def recovers(store):
        return ew.Verdict("recovers", "PASS" if store.read("$faults") else "UNKNOWN")

    assert ew.explore(charging(keyed=True), invariants=[recovers], budget=20).ok


def test_a_pass_says_in_how_many_worlds_an_invariant_was_unknown():
    def shy(store):
        return ew.Verdict("shy", "UNKNOWN" if store.read("$faults") else "PASS")

    assert "shy was UNKNOWN in 20 worlds" in ew.explore(charging(keyed=True), invariants=[shy], budget=20).summary


def test_an_invariant_that_breaks_in_some_worlds():
    def brittle(store):
        return ew.Verdict("brittle", ["PASS"][len(store.read("$faults"))])

    assert "IndexError" in cause(charging(keyed=True), invariants=[brittle])


def test_an_invariant_that_awaits_a_misspelt_kind_is_no_alarm():
    def awaiting(store):
        return ew.Verdict("awaiting", "FAIL" if store.read("$faults") else "UNKNOWN", missing=["Finishd"])

    assert "awaits Finishd" in cause(charging(keyed=True), invariants=[awaiting])


def test_an_invariant_that_breaks_while_observing_is_not_the_subjects_failure():
    def watching(store):
        return ew.Verdict("watching", "PASS")

    watching.observe = lambda vantage: 1 / 0
    assert "broke while observing" in cause(charging(keyed=True), invariants=[watching])


def test_sometimes():
    def subject(world, threshold):
        charging(keyed=True)(world)
        world.sometimes("it took a while", world.time() > threshold)

    assert ew.explore(lambda world: subject(world, 0), budget=20).ok
    assert "sometimes('it took a while') was never true" in cause(lambda world: subject(world, 1e15))


def test_worlds_that_run_out_of_steps_are_counted_and_not_proved():
    report = ew.explore(polling, faults=["pause"], strategy="exhaustive", max_faults=1, max_steps=100)
    assert report.ok
    assert report.unknown_worlds > 0
    assert report.exhausted is None
    assert "proved nothing" in report.summary


def test_the_summary_counts_each_visit_as_a_point():
    def looping(world):
        world.spawn("reader", lambda: [world.store.read("jobs") for _ in range(20)])
        world.run()

    assert "faulted 3 of 20 points" in ew.explore(looping, faults=["crash"], strategy="exhaustive", budget=3).summary


def test_the_summary_names_what_was_never_faulted():
    report = ew.explore(charging(keyed=True), faults=["crash", "skew"], strategy="exhaustive", budget=2)
    assert report.exhausted is None
    assert "nothing ruled out" in report.summary
    assert (
        "faulted 2 of 40 points, never worker call charge, worker append order-# Charged; no point for skew"
        in report.summary
    )


def writing(value):
    def subject(world):
        world.spawn("writer", lambda: world.store.append("s", Event("E", value())))
        world.run()

    return subject


@pytest.mark.parametrize("store", ["memory", "sqlite"])
def test_state_from_an_earlier_world_is_reported_with_its_place(tmp_path, store):
    def first_time():
        marker = tmp_path / "marker"
        fresh = not marker.exists()
        marker.touch()
        return fresh

    summary = cause(writing(first_time), store=store)
    assert "not deterministic" in summary
    assert line_of(writing, "append") in summary


def test_state_that_only_an_assertion_sees_is_not_blamed_on_faults():
    charges = []

    def subject(world):
        world.spawn("worker", world.effect("charge", lambda: charges.append(1), faults=["pause"]))
        world.run()
        assert len(charges) < 9

    summary = cause(subject)
    assert "not deterministic" in summary
    assert line_of(subject, "assert") in summary


def test_real_randomness_is_reported_with_its_place():
    summary = cause(writing(lambda: os.urandom(1)[0] % 2))
    assert "not deterministic" in summary
    assert line_of(writing, "append") in summary


def test_state_that_shows_only_on_a_recovery_path():
    counter = itertools.count()

    def subject(world):
        def worker():
            world.store.append("s", Event("E", next(counter) if world.time() else 0))

        world.spawn("worker", worker)
        world.run()

    assert line_of(subject, "append") in cause(subject, faults=["crash"])


def test_state_that_fails_every_world_after_a_restart_is_not_blamed_on_faults():
    done = set()

    def subject(world):
        world.spawn("worker", world.effect("work", lambda: done.add(world.time())))
        world.run()
        assert len(done) == 1

    assert "not deterministic" in cause(subject)


def test_a_check_that_is_returned_instead_of_asserted_still_counts():
    def subject(world):
        world.spawn("writer", lambda: world.store.append("s", Event("E")))
        world.run()
        return len(world.store.read("s")) == 1

    assert "returned False" in ew.explore(subject).failures[0].explanation


def test_asserts_that_python_skips_are_no_pass():
    code = "from tests.subjects import *; print(ew.explore(charging(), budget=5).summary)"
    printed = subprocess.run([sys.executable, "-O", "-c", code], cwd=ROOT, capture_output=True, text=True).stdout
    assert printed.startswith("UNKNOWN")
    assert "skipping every assert" in printed


def recovering(recover, broken):
    """Seven writes, each a world of its own under `exhaustive`. Only a rejection of the `broken` one is followed up."""

    def subject(world):
        def worker():
            for at, name in enumerate("abcdefg"):
                try:
                    world.store.append(name, Event("E"))
                except ew.Unavailable:
                    if at == broken:
                        recover(world)

        world.spawn("worker", worker)
        world.run()

    return subject


def cause_with_one_rejection(subject):
    return cause(subject, faults=["reject"], strategy="exhaustive", max_faults=1)


@pytest.mark.parametrize("broken", range(7))
@pytest.mark.parametrize("stream", ["recovery", "a"])
@pytest.mark.parametrize("value", [lambda: os.urandom(1)[0] % 2, itertools.count().__next__], ids=["entropy", "count"])
def test_what_differs_in_only_one_world_is_reported_with_its_place(value, stream, broken):
    def recover(world):
        world.store.append(stream, Event("E", value()))

    assert line_of(recover, "append") in cause_with_one_rejection(recovering(recover, broken))


@pytest.mark.parametrize("broken", range(7))
def test_a_recovery_that_runs_only_the_first_time_is_reported_with_the_line_before(broken):
    done = []

    def recover(world):
        if not done:
            done.append(world.store.append("recovery", Event("Recovered")))

    summary = cause_with_one_rejection(recovering(recover, broken))
    assert "Recovered" in summary
    assert line_of(recovering, "append") in summary


def test_a_failure_that_happens_only_once_is_reported_with_its_place():
    counter = itertools.count()

    def recover(world):
        assert next(counter)

    assert line_of(recover, "assert") in cause_with_one_rejection(recovering(recover, 2))
