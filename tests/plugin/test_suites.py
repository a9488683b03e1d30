"""Decorated tests among the other things that a suite uses."""

import pytest


def test_a_suite_that_does_not_use_it_loads_none_of_the_library(pytester):
    pytester.makepyfile("""
        import sys
        def test_it(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("elsewhen")
            assert {name for name in sys.modules if name.startswith(("elsewhen", "greenlet"))} == {
                "elsewhen", "elsewhen.version", "elsewhen.pytest_plugin", "elsewhen.pytest_plugin.hooks"
            }
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*= elsewhen =*")


def test_fixtures_parameters_classes_and_unittest(suite):
    result = suite.write("""
        import unittest
        from unittest import mock
        from elsewhen import test

        @pytest.fixture
        def orders():
            return 2

        @pytest.mark.parametrize("idempotent", [True, False])
        @test(budget=20)
        @pytest.mark.parametrize("effect", ["bill"])
        def test_function(orders, world, idempotent, effect):
            assert charge_orders(world, idempotent=idempotent, orders=orders, effect=effect) == [0, 1]

        @ew.test(budget=5)
        @mock.patch("os.getlogin")
        def test_patched(getlogin, world, orders):
            assert isinstance(getlogin, mock.Mock) and orders == 2
            fixed(world)

        class TestClass:
            @ew.test(budget=5)
            def test_method(self, world, orders):
                assert isinstance(self, TestClass) and orders == 2
                fixed(world)

        class Case(unittest.TestCase):
            def setUp(self):
                self.expected = [0, 1, 2]

            @ew.test(budget=20)
            def test_case(self, world):
                self.assertEqual(charge_orders(world), self.expected)

        @ew.test
        def test_skipped(world):
            pytest.skip("not today")
    """).run("-W", "error")
    result.assert_outcomes(passed=3, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["*test_function?bill-False?*", "*- elsewhen -*", "*Case.test_case*", "*- elsewhen -*"])


def test_state_in_tmp_path_is_named_and_does_not_pass(suite):
    result = suite.write("""
        @ew.test
        def test_it(world, tmp_path):
            def worker():
                if not (tmp_path / "done").exists():
                    world.store.append("jobs", ew.Event("Done"))
                    (tmp_path / "done").touch()

            world.spawn("worker", worker)
            world.run()
    """).run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["UNKNOWN*not deterministic*test_it.py:9*", "*share its fixtures (tmp_path)*"])
    result.stdout.no_fnmatch_line("*traceback*")


_ASYNC = """
    import asyncio
    {heading}

    @pytest.mark.parametrize("restart", [False, True])
    @ew.test(faults=["crash_after"], max_faults=2)
    async def test_it(world, restart):
        sent = []

        async def sender():
            world.effect("send", sent.append)(1)

        world.spawn("sender", sender, restart=restart)
        await asyncio.sleep(3600)
        assert sent == [1]
"""
_REIMPORTED = ("-W", "ignore::pytest.PytestAssertRewriteWarning")
_ASYNCIO = ("-p", "pytest_asyncio.plugin", "-o", "asyncio_default_fixture_loop_scope=function")


@pytest.mark.parametrize(
    ("heading", "words"),
    [
        ("", ()),
        ("pytestmark = pytest.mark.asyncio", (*_ASYNCIO, "--asyncio-mode=strict")),
        ("", (*_ASYNCIO, "--asyncio-mode=auto")),
        ("pytestmark = pytest.mark.anyio", ("-p", "anyio.pytest_plugin")),
    ],
)
def test_async_tests_with_and_without_async_plugins(suite, heading, words):
    result = suite.write(_ASYNC.format(heading=heading)).run("-W", "error::pytest.PytestWarning", *_REIMPORTED, *words)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*sender crashes just after calling send()"])


@pytest.mark.parametrize(
    ("mark", "words"),
    [
        ("asyncio", (*_ASYNCIO, "--asyncio-mode=auto")),
        ("usefixtures('anyio_backend')", ("-p", "anyio.pytest_plugin")),
    ],
)
def test_async_fixtures_and_examples(suite, mark, words):
    result = suite.write(f"""
        import asyncio
        from hypothesis import given, settings, strategies as st

        @pytest.fixture
        async def price():
            yield 5

        @pytest.mark.{mark}
        @ew.test(budget=2)
        @settings(database=None)
        @given(flag=st.booleans())
        async def test_it(world, price, flag):
            async def worker():
                world.store.append("prices", ew.Event("Set", {{"price": price + flag}}))

            world.spawn("worker", worker)
            await asyncio.sleep(1)
    """).run(*words, "-k", "not trio")
    result.stdout.fnmatch_lines(["*test_it* PASS: 4 worlds over 2 examples"])


def test_a_scenario_can_be_a_test(suite):
    result = suite.write("""
        from elsewhen.scenario.samples import sample_path

        test_it = ew.test(budget=20)(ew.load_scenario(sample_path("cold_chain")))
    """).run()
    result.stdout.fnmatch_lines(["*witness: probe-b-withdrawn", "*--elsewhen-replay*"])


def test_under_and_over_given(suite):
    result = suite.write("""
        import time
        from hypothesis import given, settings, strategies as st

        few = settings(max_examples=3, database=None, derandomize=True, deadline=0.001)

        @few
        @given(orders=st.integers(1, 3))
        @ew.test(budget=5)
        def test_under(world, orders):
            assert charge_orders(world, orders=orders, idempotent=True) == list(range(orders))

        @pytest.mark.parametrize("effect", ["charge", "bill"])
        @few
        @ew.test(budget=5)
        @given(st.integers(1, 1000).map(lambda number: 1 + number % 3))
        def test_over(world, effect, orders):
            assert charge_orders(world, orders=orders, idempotent=True, effect=effect) == list(range(orders))

        @ew.test(faults=["crash_after"], max_failures=1)
        @few
        @given(orders=st.integers(1, 3))
        def test_bug(world, orders):
            assert charge_orders(world, orders=orders) == list(range(orders))

        @ew.pin(ew.FaultDraw("crash_after", target="charge", event="2"))
        @few
        @given(orders=st.integers(1, 3))
        @ew.test(budget=2)
        def test_pin_that_fits_one_example(world, orders):
            charge_orders(world, orders=orders)

        @few
        @given(orders=st.integers(1, 2))
        @ew.pin(ew.FaultDraw("crash_after", target="charge", event="2"))
        @ew.test(budget=2)
        def test_pin_that_fits_none(world, orders):
            charge_orders(world, orders=orders)
    """).run("-p", "_hypothesis_pytestplugin")
    result.assert_outcomes(passed=4, failed=2)
    result.stdout.fnmatch_lines(["*test_bug*", "*orders=1,*", "*@ew.pin(*", "*test_pin_that_fits_none*", "*stale*"])
    result.stdout.fnmatch_lines(["*test_under PASS: 15 worlds over 3 examples", "*test_over?bill? PASS*3 examples"])


def test_xdist_carries_back_stories_lines_and_the_cache(suite):
    result = suite.write("""
        @pytest.mark.parametrize("subject", [buggy, buggy, fixed])
        @ew.test(budget=20)
        def test_it(world, subject):
            subject(world)
    """).run("-p", "xdist.plugin", "-n", "2", apart=True)
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*@ew.pin(*", "*= elsewhen =*", "test_it.py::test_it?fixed? PASS: 20 worlds*"])
    assert len(list(suite.path.glob(".pytest_cache/d/elsewhen/*.json"))) == 2


@pytest.mark.parametrize(("mode", "told"), [("rewrite", "calls charge(0) again"), ("plain", "skipping every assert")])
def test_python_without_asserts_is_no_pass(suite, monkeypatch, mode, told):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    suite.write("@ew.test(budget=20)\ndef test_it(world):\n    assert charge_orders(world) == [0, 1, 2]")
    result = suite.run(f"--assert={mode}", apart=True)
    result.assert_outcomes(failed=1)
    assert told in result.stdout.str()


def test_a_check_that_is_returned_and_not_asserted_is_no_pass(suite):
    result = suite.write("@ew.test(budget=20)\ndef test_it(world):\n    return charge_orders(world) == [0, 1, 2]").run()
    result.assert_outcomes(failed=1)
    assert "returned False" in result.stdout.str()


def test_a_store_in_the_configuration_is_named_in_the_pass(suite):
    suite.pytester.makeini("[pytest]\naddopts = --elsewhen-store=sqlite")
    suite.write("test_it = ew.test(fixed, budget=2)").run().stdout.fnmatch_lines(["*PASS: 2 worlds*; on sqlite"])
