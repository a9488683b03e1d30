"""The harness runs and judges fairly. No test here asserts how long anything takes."""

import math
from functools import partial

import pytest

from bench.__main__ import main
from bench.speed import scenario
from bench.speed.measuring import Absent, Contender, Row, Target, describe, judge, measure
from bench.speed.peers import DRIVERS
from bench.speed.rows import ROWS
from bench.speed.sampling import WrongResult
from bench.speed.searching import seconds_a_world, seconds_to_failure

COSTS = {"ours": [1.0, 2.0, 90.0], "slow": [50.0, 50.0, 50.0], "fast": [4.0, 5.0, 6.0]}


@pytest.mark.parametrize("name", ROWS)
def test_each_row_does_the_work_that_it_times(name):
    try:
        row = ROWS[name](0.005)
    except Absent as reason:
        pytest.skip(str(reason))
    named = {contender.name for contender in row.contenders}
    assert row.targets
    assert all({target.ours, *target.beside} <= named for target in row.targets)
    for contender in row.judged_only().contenders:
        if contender.installed and contender.name not in DRIVERS:
            assert math.isfinite(contender.sample())


@pytest.mark.parametrize("peer", DRIVERS)
def test_each_peer_passes_the_correct_worker_and_catches_the_buggy_one(peer):
    pytest.importorskip(peer)
    assert DRIVERS[peer](10, 0, idempotent=True) >= 10
    assert DRIVERS[peer](1000, 0, idempotent=False) is None


def test_a_tool_that_misses_the_bug_or_fails_the_fix_is_not_timed():
    def blind(worlds, seed, *, idempotent):
        return worlds

    def alarmist(worlds, seed, *, idempotent):
        return None

    for sample in (seconds_a_world, seconds_to_failure):
        with pytest.raises(WrongResult, match="the buggy worker fails"):
            sample(blind, 2)
    with pytest.raises(WrongResult, match="the correct worker failed"):
        seconds_a_world(alarmist, 2)


@pytest.mark.parametrize(
    ("target", "line"),
    [
        (Target("ours", ("slow", "fast"), 0.5), "met ours: 0.40× the cost of fast (at most 0.50×)"),
        (Target("ours", ("slow", "fast"), 0.25), "MISSED ours: 0.40× the cost of fast (at most 0.25×)"),
        (Target("fast", ("ours",), margin=3), "met fast: +3.0 ms beside ours (at most +3)"),
        (Target("slow", ("ours",), margin=3), "MISSED slow: +48.0 ms beside ours (at most +3)"),
        (Target("ours", margin=1), "MISSED ours: 2.0 ms (at most 1)"),
        (Target("ours", ("slow", "gone")), "not judged ours: gone absent"),
    ],
)
def test_a_target_is_judged_on_medians_against_the_cheapest_peer(target, line):
    assert " ".join(judge(target, COSTS, "ms").split()) == line


def test_a_peer_that_is_not_installed_is_absent():
    contenders = [Contender("ours", partial(float, 2)), Contender("gone", partial(float, 1), needs="no_such_peer")]
    row = Row("A row", "ms", contenders, [Target("ours", ("gone",))], scale=10)
    costs = measure(row, 2)
    assert costs == {"ours": [20, 20]}
    assert "no_such_peer is not installed" in describe(row, costs)[2]


def test_the_command_prints_the_machine_a_ratio_and_what_it_skipped(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(scenario, "PORT_ALERT", tmp_path / "missing.yaml")
    assert main(["calm-wrapper", "port-alert", "--rounds", "1", "--effort", "0.05"]) == 0
    printed = capsys.readouterr().out
    assert "cores" in printed
    assert "× the cost of MemoryStore" in printed
    assert "port-alert: skipped" in printed


def test_a_broken_row_fails_the_command(capsys, monkeypatch):
    monkeypatch.setitem(ROWS, "worker", lambda effort: 1 / 0)
    assert main(["worker"]) == 1
    assert "could not be run" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["no-such-row"], ["--rounds", "0"], ["--effort", "nan"]])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
