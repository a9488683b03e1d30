"""`@ew.test` and `@ew.pin` on functions that are simply called."""

import asyncio
import dataclasses
import inspect
import subprocess
import sys
import traceback
import unittest
from unittest import mock

import pytest

import elsewhen as ew
from elsewhen.pytest_plugin.decorators import Keywords
from tests.subjects import CRASH, buggy, charge_orders, fixed


def failure_of(test, *args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        test(*args, **kwargs)
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


def test_the_bug_fails_with_its_story_and_the_fix_passes():
    assert f"@ew.pin(ew.{CRASH!r})" in failure_of(ew.test(buggy))
    assert ew.test(budget=30)(fixed)() is None


def test_it_takes_exactly_the_keywords_of_explore():
    assert ["subject", *Keywords.__annotations__] == list(inspect.signature(ew.explore).parameters)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: ew.test(budgt=5), "did you mean 'budget'"),
        (lambda: ew.test(budget=0), "budget must be"),
        (lambda: ew.test(faults=["crahs"]), "did you mean 'crash'"),
        (lambda: ew.test(store="oracle"), "unknown store"),
        (lambda: ew.test(["crash"]), "takes only keywords"),
        (lambda: ew.test(unittest.TestCase), "goes on a function"),
        (lambda: ew.test(lambda tmp_path: None), "needs a parameter named `world`"),
        (lambda: ew.test(lambda world: (yield)), "generator"),
        (lambda: ew.pin(buggy), "a draw must be"),
        (lambda: ew.pin(CRASH, seed="1"), "seed must be"),
    ],
)
def test_misuse_is_refused_at_once(misuse, cause):
    with pytest.raises(ew.InputError, match=cause):
        misuse()


def test_the_world_may_be_any_parameter():
    seen = set()

    @ew.test(budget=2)
    def check(before, place: ew.World, after, *, named):
        seen.add((before, after, named))
        fixed(place)

    check(1, 2, named=3)
    check(4, after=5, named=6)
    assert seen == {(1, 2, 3), (4, 5, 6)}
    assert list(inspect.signature(check).parameters) == ["before", "after", "named"]


def test_the_printed_pin_outlives_unrelated_changes_and_goes_stale_with_its_point():
    line = next(line for line in failure_of(ew.test(buggy)).splitlines() if "@ew.pin" in line)
    pin = eval(line.strip().removeprefix("@"))

    def pinned(**changes):
        def check(world):
            assert charge_orders(world, **changes) == [0, 1, 2]

        return pin(ew.test(faults=["delay"], budget=5)(check))

    assert "A pinned failure is back" in failure_of(pinned())
    assert "A pinned failure is back" in failure_of(pinned(busy=True))
    assert "stale" in failure_of(pinned(effect="bill"))
    pinned(idempotent=True)()


@pytest.mark.parametrize(
    "order",
    [
        (ew.pin(CRASH), ew.test(faults=["delay"])),
        (ew.test(faults=["delay"]), ew.pin(CRASH)),
        (ew.pin(), ew.pin(CRASH), ew.pin(), ew.test(faults=["delay"])),
        (ew.pin(CRASH), mock.patch("os.altsep", "!"), ew.test(faults=["delay"])),
        (ew.pin(CRASH),),
    ],
)
def test_a_pin_runs_wherever_it_is_stacked(order):
    check = buggy
    for decorator in reversed(order):
        check = decorator(check)
    assert "A pinned failure is back" in failure_of(check)


def test_the_search_follows_a_pin_that_holds():
    assert "also fails in" in failure_of(ew.pin(ew.FaultDraw("delay"))(buggy))


def test_pinning_a_test_leaves_the_original_alone():
    original = ew.test(faults=["delay"], budget=5)(buggy)
    failure_of(ew.pin(CRASH)(original))
    original()


def test_a_pin_has_its_own_seed():
    seeds = []

    @ew.pin(seed=7)
    @ew.test(seed=3, budget=1)
    def check(world):
        seeds.append(world.rng.random())
        fixed(world)

    check()
    assert seeds[0] != seeds[1] == seeds[-1]


def test_a_search_that_cannot_tell_fails_with_its_cause():
    assert "UNKNOWN: 0 worlds; no fault point" in failure_of(ew.test(lambda world: None))


def test_the_error_is_the_users_own_with_none_of_the_engines_frames():
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        pass

    def worker():
        raise Frozen

    @ew.test
    def check(world):
        world.spawn("worker", worker)
        world.run()

    with pytest.raises(Frozen) as caught:
        check()
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][1:] == ["wrapper", "worker"]


def test_an_exit_in_the_subject_fails_the_test_and_does_not_end_the_runner():
    assert "SystemExit" in failure_of(ew.test(lambda world: sys.exit(0)))


def test_a_failed_invariant_is_raised_in_the_frame_of_the_shrunk_world():
    def thrifty(store):
        return ew.Verdict("thrifty", "FAIL" if len(store.read("$effects")) > 3 else "PASS", (), "too many calls")

    @ew.test(invariants=iter([thrifty]), faults=["crash_after"])
    def check(world):
        charges = charge_orders(world)  # noqa: F841

    with pytest.raises(AssertionError, match="thrifty: too many calls") as caught:
        check()
    assert caught.traceback[-1].locals["charges"] == [0, 0, 1, 2]


def test_an_async_test_is_searched():
    @ew.test(faults=["lost_ack"])
    async def check(world):
        sent = []
        send = world.effect("send", sent.append)

        async def sender():
            await asyncio.sleep(5)
            send("hello")

        world.spawn("sender", sender)
        await asyncio.sleep(60)
        assert sent == ["hello"]

    assert "sender gets an error after calling send()" in failure_of(check)


def test_a_test_that_is_handed_a_world_is_a_plain_subject():
    assert ew.replay(ew.test(buggy), [CRASH]).outcome == "FAIL"
    assert ew.replay(ew.test(buggy), []).ok
    held_to_more = ew.test(invariants=[lambda store: None])(fixed)
    assert "would go unchecked" in ew.replay(held_to_more, []).verdicts[0].explanation


def test_unittest_runs_it_with_no_pytest_loaded(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys, unittest, elsewhen as ew\n"
        "class Case(unittest.TestCase):\n"
        "    @ew.test\n"
        "    def test_it(self, world):\n"
        "        assert 'pytest' not in sys.modules\n"
        "        sent = []\n"
        "        world.spawn('p', world.effect('send', sent.append), 1)\n"
        "        world.run()\n"
        "        self.assertEqual(sent, [1])\n"
    )
    done = subprocess.run([sys.executable, "-m", "unittest"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert "FAILED (failures=1)" in done.stderr
    assert "p crashes just after calling send()" in done.stderr
