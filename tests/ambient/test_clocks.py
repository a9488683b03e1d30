import datetime
import gc
import pickle
import sys
import threading
import time
from time import monotonic, perf_counter_ns, sleep
from time import time as now
from unittest import mock

import freezegun
import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.world.runs import trace_of
from tests.aio.runs import passes

UTC = datetime.UTC


class Keeper:
    clock = staticmethod(monotonic)
    stamp = datetime.datetime.now

    def nap(self, seconds, wait=sleep):
        wait(seconds)


def test_every_reference_to_a_clock_reads_the_world():
    def subject(world):
        Keeper().nap(86_400 + 0.5)
        assert world.time() == time.time() == now() == Keeper.clock() == perf_counter_ns() / 1e9 == 86_400.5
        assert Keeper.stamp(UTC) == datetime.datetime(1970, 1, 2, 0, 0, 0, 500_000, UTC)
        assert datetime.date.today() == datetime.date.fromtimestamp(86_400.5)
        assert time.gmtime().tm_mday == 2

    passes(subject)


def test_skew_moves_one_processs_wall_clock_alone():
    def subject(world):
        seen = {}

        def read(name):
            seen[name] = datetime.datetime.now(UTC).timestamp(), time.time(), world.time(), monotonic()

        world.spawn("fast", read, "fast")
        world.spawn("true", read, "true")
        world.run()
        assert seen == {"fast": (1, 1, 1, 0), "true": (0, 0, 0, 0)}

    passes(subject, ew.FaultDraw("skew", process="fast"))


def test_the_librarys_own_readings_are_no_fault_points():
    def subject(world):
        world.spawn("p", lambda: (world.store.append("s", ew.Event("A")), time.time()))
        world.run()

    assert [point.op for point in trace_of(passes(subject, ew.FaultDraw("skew"))).points] == ["append", "clock"]


def test_a_loop_that_watches_the_clock_lets_time_pass():
    def subject(world):
        while monotonic() < 0.05:
            pass

    passes(subject)


def test_a_negative_sleep_is_refused_as_ever():
    assert isinstance(ew.replay(lambda world: sleep(-1)).error, ValueError)


def test_other_threads_keep_the_real_clock():
    asked, seen = threading.Semaphore(0), []
    thread = threading.Thread(target=lambda: (asked.acquire(), seen.extend([time.time(), monotonic()])))
    before = time.time(), monotonic()
    thread.start()
    passes(lambda world: (asked.release(), thread.join()))
    assert seen[0] >= before[0]
    assert seen[1] >= before[1]


def test_worlds_nest():
    def outer(world):
        sleep(5)
        passes(lambda inner: sleep(100))
        assert time.time() == monotonic() == 5

    passes(outer)


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
def test_everything_is_put_back(error):
    def snapshot():
        return sleep.__self__, dict(vars(type(threading.Lock()))), threading.Condition.wait, threading.Thread.start

    def subject(world):
        if error:
            raise error

    before, started = snapshot(), (time.time(), monotonic())
    try:
        ew.replay(subject)
    except KeyboardInterrupt:
        assert error is KeyboardInterrupt
    assert snapshot() == before
    assert datetime.datetime.now().timestamp() > started[0] - 1
    assert monotonic() >= started[1]


def test_a_redirected_function_still_pickles():
    def subject(world):
        assert pickle.loads(pickle.dumps(sleep)) is sleep

    passes(subject)


def test_the_users_own_time_travel_and_mocks_survive():
    with time_machine.travel(1000, tick=False), mock.patch("time.sleep") as mocked:
        passes(lambda world: time.sleep(time.time()))
        assert time.time() == 1000
    mocked.assert_called_once_with(0)


@settings(max_examples=10, deadline=datetime.timedelta(minutes=10))
@given(st.integers(3600, 10**6))
def test_virtual_time_does_not_count_against_hypothesiss_deadline(seconds):
    run = passes(lambda world: (sleep(seconds), gc.collect(0)))
    assert trace_of(run).end_ns == seconds * 10**9


def test_the_time_spelt_out_is_the_worlds():
    def subject(world):
        time.sleep(90)
        assert time.ctime() == time.ctime(None) == time.asctime() == time.asctime(time.localtime(90))
        assert time.ctime(0) != time.ctime()

    passes(subject)


@pytest.mark.parametrize("seconds", [sys.maxsize, 1e300])
def test_a_sleep_that_no_clock_could_hold_is_for_good(seconds):
    def subject(world):
        world.spawn("idle", time.sleep, seconds)
        world.run()
        assert world.time() == 0

    passes(subject)


def test_a_world_refuses_to_start_under_freezegun():
    with freezegun.freeze_time("2020-01-01"), pytest.raises(ew.InputError, match="freezegun"):
        ew.replay(lambda world: None)
    passes(lambda world: time.sleep(1))


def test_another_thread_keeps_the_real_clock_while_a_session_opens(monkeypatch):
    readings, start = [], time_machine.Traveller._start

    def read_in_the_middle(traveller):
        readings.append(time.time())
        start(traveller)

    monkeypatch.setattr(time_machine.Traveller, "_start", read_in_the_middle)
    passes(lambda world: None)
    assert readings[0] > 10**9
