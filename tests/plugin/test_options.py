"""The --elsewhen options, and the memory of failures."""

import json
import os
import subprocess
import sysconfig

import pytest

import elsewhen as ew
from elsewhen.report.record import record_of
from tests.subjects import CRASH, buggy

BUGGY = "test_bug = ew.test(budget=20)(lambda world: buggy(world))\n"
FIXED = "test_fix = ew.test(budget=20, seed=1)(lambda world: fixed(world))\n"
ELSEWHERE = "test_other = ew.test(budget=20)(lambda world: charge_orders(world, effect='bill'))\n"
INLINE = f"--elsewhen-replay={json.dumps([CRASH.to_json()])}"


def test_options_outrank_the_decorator(suite):
    result = suite.write("""
        @ew.test(budget=20, seed=1, store=lambda: 1 / 0)
        def test_it(world):
            fixed(world)
    """).run("--elsewhen-seed=9", "--elsewhen-budget=4", "--elsewhen-store=sqlite")
    result.stdout.fnmatch_lines(["test_it.py::test_it PASS: 4 worlds*seed 9*"])


@pytest.mark.parametrize("option", ["budget=0", "store=oracle", "replay=missing.json", "replay=[{]", "replay="])
def test_a_bad_option_stops_the_run_before_any_test(suite, option):
    result = suite.write(FIXED).run(f"--elsewhen-{option}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"ERROR: --elsewhen-{option.partition('=')[0]}: *"])


def test_replay_takes_a_file_or_a_record_and_skips_tests_that_it_does_not_fit(suite):
    ew.save_draws(suite.path / "draws.json", [CRASH], seed=5)
    (suite.path / "record.json").write_text(json.dumps(record_of(ew.minimize(buggy, [CRASH], seed=6), "", "")))
    suite.write(BUGGY + FIXED + ELSEWHERE)
    for file, seed in (("draws.json", 5), ("record.json", 6)):
        result = suite.run(f"--elsewhen-replay={file}")
        result.assert_outcomes(passed=1, failed=1, skipped=1)
        result.stdout.fnmatch_lines([f"*test_fix PASS: 1 world with 1 fault; seed {seed};*"])


@pytest.mark.parametrize("source", ["def test_plain(): pass", ELSEWHERE + "test_again = test_other"])
def test_a_replay_that_applied_to_no_test_is_an_error(suite, source):
    result = suite.write(source).run(INLINE)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stdout.fnmatch_lines(["ERROR: --elsewhen-replay applied to no test*"])


def test_a_stale_replay_fails_the_one_test_that_it_was_aimed_at(suite):
    result = suite.write(BUGGY + ELSEWHERE).run(INLINE, "-k", "test_other")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["UNKNOWN: draws: stale*"])


def test_the_printed_command_replays_from_a_shell(suite, monkeypatch):
    monkeypatch.setenv("PYTEST_PLUGINS", "elsewhen.pytest_plugin")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    result = suite.write("""
        @pytest.mark.parametrize("name", ["it's $HOME; `x` \\"é\\""])
        @ew.test(seed=2, max_failures=1)
        def test_it(world, name):
            assert charge_orders(world, effect=name) == [0, 1, 2]
    """).run("--elsewhen-seed=0", "--elsewhen-store=sqlite")
    command = result.outlines[result.outlines.index("Replay it:") + 1]
    assert "--elsewhen-seed=0 --elsewhen-store=sqlite" in command
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "FAIL: 1 world with 1 fault; seed 0" in done.stdout


RARE = """
    @ew.test({})
    def test_it(world):
        assert charge_orders(world, orders=30, idempotent={}).count(29) == 1
"""


def remembered(suite):
    return [json.loads(path.read_text()) for path in suite.path.glob(".pytest_cache/d/elsewhen/*")]


def test_a_failure_is_tried_first_next_time_and_forgotten_once_it_passes(suite):
    suite.write(RARE.format("faults={'crash_after': 0.01}, strategy='random', max_failures=1", False))
    suite.run("--elsewhen-budget=1", "-p", "no:cacheprovider", "--elsewhen-seed=4")
    assert not remembered(suite)
    suite.run("--elsewhen-seed=4").assert_outcomes(failed=1)
    (entry,) = remembered(suite)
    assert (entry["version"], entry["failures"][0]["seed"]) == (1, 4)
    for words in ((), ("--elsewhen-seed=4",)):
        suite.run("--elsewhen-budget=1", *words).stdout.fnmatch_lines(["*@ew.pin(*seed=4)", "FAIL: 1 world;*"])
    suite.write(RARE.format("budget=3", True)).run().assert_outcomes(passed=1)
    assert not remembered(suite)


def test_a_remembered_fault_that_the_test_now_rules_out_is_not_tried(suite):
    suite.write(RARE.format("faults=['crash_after'], max_failures=1", False)).run().assert_outcomes(failed=1)
    suite.write(RARE.format("faults=['duplicate'], budget=3", False)).run().assert_outcomes(passed=1)


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"version": 2, "failures": []}', '{"version": 1, "failures": [3]}'])
def test_a_damaged_cache_changes_nothing(suite, damage):
    suite.write(BUGGY).run()
    before = remembered(suite)
    next(suite.path.glob(".pytest_cache/d/elsewhen/*")).write_text(damage)
    suite.run().stdout.fnmatch_lines(["*@ew.pin(*"])
    assert remembered(suite) == before
