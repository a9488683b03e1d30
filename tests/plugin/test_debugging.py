"""From a failing test to its cause: the debugger, saved files and subtests."""

import re
import sys
import unittest

import pytest

import elsewhen as ew
from elsewhen.cli.main import main
from tests.subjects import CRASH, buggy

SMALL = "@ew.test(budget=20, max_failures=1, faults=['crash_after'])"


def test_pdb_stops_at_the_fault_of_the_shrunk_world_alone(suite):
    suite.write(f"""
        {SMALL}
        def test_it(world):
            breakpoint()
            print("kept")
            buggy(world)
    """)
    words = ("-m", "pytest", "-p", "elsewhen.pytest_plugin", "--elsewhen-debug")
    result = suite.pytester.run(sys.executable, *words, stdin=b"c\np ('order', order)\nc\n", timeout=60)
    result.stdout.fnmatch_lines(
        [
            "-> breakpoint()",
            "About to happen, at 0s: worker crashes just after calling charge(0)",
            "-> charge(order)",
            "(Pdb) ('order', 0)",
            "*Captured stdout call*",
            "kept",
        ]
    )
    assert result.stdout.str().count("PDB set_trace") == 2
    result.assert_outcomes(failed=1)


def test_a_replay_a_pin_and_an_example_each_stop_once(suite, monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals["order"]))
    suite.write(f"""
        from hypothesis import given, settings, strategies

        @ew.pin(CRASH)
        def test_pin(world):
            buggy(world)

        @settings(database=None, derandomize=True, max_examples=5, phases=["generate", "shrink"])
        @given(strategies.integers(1, 2))
        {SMALL}
        def test_examples(world, orders):
            assert len(charge_orders(world, orders=orders)) == orders
    """)
    suite.run("--elsewhen-debug").assert_outcomes(failed=2)
    assert stops == [0, 0]
    draw = "ew.FaultDraw('crash_after', target='charge', event='2')"
    suite.run("--elsewhen-debug", f"--elsewhen-replay={draw}", "-k", "pin").assert_outcomes(failed=1)
    assert stops == [0, 0, 2]


def test_the_debugger_is_refused_under_xdist(suite):
    result = suite.write("").run("-p", "xdist", "-n1", "--elsewhen-debug")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "add -n0" in result.stderr.str()


FAILING = f"""
    import unittest

    class TestOrders:
        @pytest.mark.parametrize("name", ["../a b", "../A/b"])
        {SMALL}
        def test_it(self, world, name, tmp_path, monkeypatch):
            monkeypatch.chdir(tmp_path)
            buggy(world)

    class Case(unittest.TestCase):
        {SMALL}
        def test_case(self, world):
            buggy(world)

    @ew.pin(CRASH, seed=3)
    def test_pin(world):
        buggy(world)

    @ew.pin(ew.FaultDraw("crash", target="chrage"))
    def test_stale(world):
        fixed(world)

    {SMALL}
    def test_passes(world):
        fixed(world)
"""


@pytest.mark.parametrize("words", [(), ("-p", "xdist", "-n1")], ids=["here", "xdist"])
def test_each_failing_test_leaves_its_files(suite, words):
    result = suite.write(FAILING).run("--elsewhen-artifacts=out/new", *words)
    result.assert_outcomes(failed=5, passed=1)
    files = sorted((suite.path / "out/new").iterdir())
    assert [file.suffix for file in files] == [".db", ".html", ".json"] * 5
    assert len({file.name.lower() for file in files}) == 15
    assert all(
        re.fullmatch(r"[\w-]+\.\w+", file.name) and f"  out/new/{file.name}" in result.outlines for file in files
    )
    for saved, page, draws in zip(files[::3], files[1::3], files[2::3], strict=True):
        if "stale" in page.name:
            assert ew.load_draws(draws).draws[0].target == "chrage"
            continue
        run = ew.replay(buggy, ew.load_draws(draws))
        assert (run.draws, run.seed) == ((CRASH,), 3 * ("pin" in page.name))
        assert "--elsewhen-replay" in page.read_text() and str(suite.path) not in page.read_text()
        assert main(["check", str(saved)]) == 1
    result.stdout.fnmatch_lines(['*never fired*the nearest is FaultDraw("crash", *target="charge"*'])


def test_a_pass_removes_only_its_own_old_files_and_a_bad_folder_hides_no_failure(suite):
    source = "@ew.pin(CRASH)\n@ew.test(budget=1)\ndef test_it(world):\n    {}(world)"
    suite.write(source.format("buggy")).run("--elsewhen-artifacts=out")
    (suite.path / "out/mine.html").touch()
    assert suite.run("--elsewhen-artifacts=out/mine.html").ret == pytest.ExitCode.USAGE_ERROR
    result = suite.run("--elsewhen-artifacts=out/mine.html/inside")
    result.stdout.fnmatch_lines(["The fault:", "--elsewhen-artifacts: *cannot be written*"])
    suite.write(source.format("fixed")).run("--elsewhen-artifacts=out").assert_outcomes(passed=1)
    assert [file.name for file in (suite.path / "out").iterdir()] == ["mine.html"]


def test_subtests_give_one_failure_with_its_story(suite):
    result = suite.write(f"""
        import unittest

        def check(world, subtest):
            charges = charge_orders(world)
            with subtest("skipped"):
                pytest.skip()
            for order in range(3):
                with subtest("once", order=order):
                    assert charges.count(order) == 1

        {SMALL}
        def test_fixture(world, subtests):
            check(world, subtests.test)

        class Case(unittest.TestCase):
            {SMALL}
            def test_case(self, world):
                check(world, self.subTest)
    """).run()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["E*in the subtest [[]once] (order=0)", "The fault:"] * 2)


def test_so_does_plain_unittest():
    class Case(unittest.TestCase):
        @ew.test(budget=20, max_failures=1)
        def runTest(self, world):
            with self.subTest():
                buggy(world)

    ((_, told),) = (case := Case()).run().failures
    assert "The fault:" in told and "subTest" not in vars(case)
