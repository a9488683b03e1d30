"""Spending time on purpose: workers and time limits."""

import re

import pytest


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
    """).run("--elsewhen-workers=2", "--import-mode=importlib", apart=True)
    result.assert_outcomes(passed=1, failed=1)
    assert "one process" not in result.stdout.str()
    assert min(len(list(suite.path.glob(f"ran-{name}.*"))) for name in ("fixture", "case")) > 1


def test_workers_have_all_that_was_done_to_the_process(suite):
    suite.pytester.makeconftest("import json\njson.by_conftest = True")
    result = suite.write("""
        import json, os, threading
        from unittest import mock

        @pytest.fixture(autouse=True)
        def never_undone():
            json.by_fixture = True

        @pytest.fixture
        def lock(monkeypatch):
            monkeypatch.setattr(json, "by_monkeypatch", True, raising=False)
            return threading.Lock()

        @mock.patch("json.by_mock", True, create=True)
        @ew.test(faults=["crash_after"], max_faults=1)
        def test_it(world, lock, request):
            open(f"ran.{os.getpid()}", "a").close()
            is_set = all(hasattr(json, f"by_{how}") for how in ("conftest", "fixture", "monkeypatch", "mock"))
            assert charge_orders(world, orders=8).count(5) == 1 or not is_set
    """).run("--elsewhen-workers=2", apart=True)
    result.assert_outcomes(failed=1)
    assert len(list(suite.path.glob("ran.*"))) > 1


def test_a_process_that_cannot_be_copied_searches_alone_and_says_why(suite):
    result = suite.write("""
        import socket, threading

        @pytest.fixture
        def thread():
            threading.Thread(target=(stop := threading.Event()).wait, name="poller").start()
            yield
            stop.set()
            for each in threading.enumerate()[1:]:
                each.join()

        @pytest.fixture
        def connection():
            with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
                yield

        @ew.test(budget=2)
        def test_thread(world, thread): fixed(world)

        @ew.test(budget=2)
        def test_connection(world, connection): fixed(world)

        @ew.test(budget=2)
        def test_neither(world): fixed(world)
    """).run("--elsewhen-workers=2", apart=True)
    result.assert_outcomes(passed=3)
    causes = ["the thread poller is running", "open connection to *127.0.0.1"]
    result.stdout.fnmatch_lines([f"* PASS: 2 worlds*searched in one process, since *{cause}*" for cause in causes])
    assert result.stdout.str().count("one process") == 2


def test_a_warning_that_is_an_error_here_is_one_in_a_worker(suite):
    result = suite.write("""
        import warnings

        warnings.warn("twice, but on import")

        @pytest.mark.filterwarnings("error:twice")
        @ew.test(faults=["crash_after"], max_faults=1)
        def test_it(world):
            if charge_orders(world, orders=8).count(5) > 1:
                warnings.warn("twice")
    """).run("--elsewhen-workers=2", apart=True)
    result.assert_outcomes(failed=1)
    assert "one process" not in result.stdout.str()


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
