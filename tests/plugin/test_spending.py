"""Spending time on purpose: workers and time limits."""

import re
from collections import defaultdict, deque
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from types import SimpleNamespace

import pytest

from elsewhen.pytest_plugin.module_states import _state


def test_workers_get_closures_fixtures_and_test_cases(suite):
    result = suite.write("""
        import os, unittest

        def noted(name):
            open(f"{name}.{os.getpid()}", "a").close()

        @pytest.fixture
        def charging(monkeypatch):
            monkeypatch.setenv("ORDERS", "2")
            return lambda world: charge_orders(world, orders=int(os.environ["ORDERS"]))

        @ew.test(budget=16, faults=["crash_after"], max_failures=1)
        def test_it(world, charging):
            noted("ran-fixture")
            assert charging(world) == [0, 1]

        class Case(unittest.TestCase):
            def setUp(self):
                self.orders = [0, 1, 2]

            @ew.test(budget=16)
            def test_case(self, world):
                noted("ran-case")
                with self.subTest():
                    self.assertEqual(charge_orders(world, idempotent=True), self.orders)
    """).run("--elsewhen-workers=2", "--import-mode=importlib")
    result.assert_outcomes(passed=1, failed=1)
    assert "one process" not in result.stdout.str()
    assert min(len(list(suite.path.glob(f"ran-{name}.*"))) for name in ("fixture", "case")) > 1


def test_a_test_that_workers_cannot_run_is_searched_here_and_says_why(suite):
    result = suite.write("""
        import threading
        from unittest import mock

        small = ew.test(budget=2)

        @pytest.fixture
        def lock():
            return threading.Lock()

        @pytest.fixture
        def settings():
            pass

        @pytest.fixture
        def patched():
            with mock.patch("tests.subjects.SECOND", 1):
                yield 1

        @small
        def test_lock(world, lock): fixed(world)

        @small
        def test_monkeypatch(world, patching): fixed(world)

        @pytest.fixture
        def patching(monkeypatch):
            monkeypatch.setattr("tests.subjects.SECOND", 1)
            return 1

        @pytest.mark.usefixtures("settings")
        @small
        def test_effect(world): fixed(world)

        @small
        def test_mock(world, patched): fixed(world)

        @mock.patch.dict("os.environ", A="1")
        @small
        def test_above(world): fixed(world)
    """).run("--elsewhen-workers=2")
    result.assert_outcomes(passed=5)
    causes = ["argument lock cannot be sent", "monkeypatch", "fixture settings", "a mock.patch", "a decorator above"]
    result.stdout.fnmatch_lines([f"* PASS: 2 worlds*searched in one process, since *{cause}*" for cause in causes])


def test_whatever_has_a_teardown_keeps_the_search_here(suite):
    result = suite.write("""
        import unittest

        @pytest.fixture
        def yielding():
            yield 1

        @pytest.fixture
        def finalizing(request):
            request.addfinalizer(lambda: None)
            return 1

        @pytest.fixture
        def asking(request):
            return request.getfixturevalue("yielding")

        @pytest.mark.parametrize("n", [1])
        @ew.test(budget=2)
        def test_yield(world, yielding, n): fixed(world)

        @ew.test(budget=2)
        def test_finalizer(world, finalizing): fixed(world)

        @ew.test(budget=2)
        def test_asked_for(world, asking): fixed(world)

        class TestPlain:
            def setup_method(self): pass

            @ew.test(budget=2)
            def test_it(self, world): fixed(world)

        class Undone(unittest.TestCase):
            def tearDown(self): pass

            @ew.test(budget=2)
            def test_it(self, world): fixed(world)

        class CleanedUp(unittest.TestCase):
            def setUp(self): self.addCleanup(int)

            @ew.test(budget=2)
            def test_it(self, world): fixed(world)
    """).run("--elsewhen-workers=2")
    result.assert_outcomes(passed=6)
    causes = ["fixture yielding", "fixture finalizing", "fixture yielding", "setup function", "class has", "class has"]
    result.stdout.fnmatch_lines([f"* PASS: 2 worlds*searched in one process, since *{cause}*" for cause in causes])


def test_a_warning_that_is_an_error_here_is_one_in_a_worker(suite):
    result = suite.write("""
        import warnings

        warnings.warn("twice, but on import")

        @pytest.mark.filterwarnings("error:twice")
        @ew.test(faults=["crash_after"], max_faults=1)
        def test_it(world):
            if charge_orders(world, orders=8).count(5) > 1:
                warnings.warn("twice")
    """).run("--elsewhen-workers=2")
    result.assert_outcomes(failed=1)
    assert "one process" not in result.stdout.str()


class Slotted:
    __slots__ = ("keyed", "unset")

    def __init__(self, keyed):
        self.keyed = keyed


@pytest.mark.parametrize(
    "make",
    [
        Slotted,
        lambda n: SimpleNamespace(keyed=n),
        lambda n: defaultdict(int, keyed=n),
        lambda n: deque([n]),
        lambda n: timedelta(n),
        lambda n: Path(str(n)),
        lambda n: list(HTTPStatus)[n],
        lambda n: {"a": {"b": {n}}},
    ],
)
def test_settings_of_many_shapes_are_compared(make):
    def state(n):
        return _state(SimpleNamespace(settings=make(n)))

    assert state(0) == state(0) != state(1)


def test_a_setting_that_a_worker_would_not_import_keeps_the_search_here(suite):
    (suite.path / "shop.py").write_text("class Settings:\n    keyed = True\n\nsettings = Settings()\n")
    suite.pytester.makeconftest("import shop\nshop.settings.keyed = False")
    result = suite.write("""
        import shop

        @ew.test(budget=16, faults=["crash_after"], max_failures=1)
        def test_it(world):
            assert charge_orders(world, idempotent=shop.settings.keyed) == [0, 1, 2]
    """).run("--elsewhen-workers=2")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["FAIL: *in one process, since shop.settings has another value in a worker*"])


def test_a_test_that_asks_for_workers_itself_is_told_which_fixture_is_in_the_way(suite):
    result = suite.write("@ew.test(workers=2)\ndef test_it(world, request): fixed(world)").run()
    result.stdout.fnmatch_lines(["E*its argument request cannot be sent to a worker*"])


@pytest.mark.parametrize(("keyword", "words"), [("time_limit=1e-9", ()), ("", ("--elsewhen-time-limit=1e-9",))])
def test_a_pass_that_ran_out_of_time_says_how_to_repeat_it(suite, keyword, words):
    def line(*words):
        return next(line for line in suite.run(*words).outlines if " PASS: " in line)

    suite.write(f"@ew.test({keyword})\ndef test_it(world): fixed(world)")
    told = line(*words)
    assert line(re.search(r"add (--elsewhen-stop-after=1)\)", told)[1]) == told
    assert "PASS: 3 worlds" in line(*words, "--elsewhen-stop-after=3")


@pytest.mark.parametrize("word", ["time-limit=0", "time-limit=nan", "stop-after=0", "workers=0"])
def test_bad_values_are_usage_errors(suite, word):
    result = suite.run(f"--elsewhen-{word}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert f"--elsewhen-{word.partition('=')[0]}: " in result.stderr.str()
