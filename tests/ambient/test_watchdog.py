import queue
import sys
import threading
import types

import pytest

import elsewhen as ew
from tests.aio.runs import passes, pause

REAL_GET = queue.SimpleQueue.get  # it waits in C, beyond the world's reach


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setenv("ELSEWHEN_WATCHDOG", "0.2")


def test_a_wait_on_a_paused_process_is_broken_with_both_stacks_and_the_draws(capsys):
    def subject(world):
        handover = queue.SimpleQueue()

        def giver():
            world.store.read("s")
            handover.put(1)

        def taker():
            REAL_GET(handover)

        world.spawn("giver", giver)
        world.spawn("taker", taker)
        world.run()

    run = ew.replay(subject, [pause(5, process="giver")])
    assert (run.outcome, run.verdicts[0].invariant) == ("UNKNOWN", "watchdog")
    printed = capsys.readouterr().err
    for expected in ("process taker was stuck", "REAL_GET(handover)", "Parked: process giver", 'read("s")', '"pause"'):
        assert expected in printed


def test_a_busy_loop_is_broken_off_the_main_thread_too():
    async def spin():
        while True:
            pass

    runs = []
    thread = threading.Thread(target=lambda: runs.append(ew.replay(lambda world: spin())), daemon=True)
    thread.start()
    thread.join(60)
    assert runs[0].verdicts[0].invariant == "watchdog"


def wait_in_real_time(world):
    with pytest.raises(queue.Empty):
        queue.SimpleQueue().get(timeout=0.6)


def test_it_is_silent_under_a_debugger(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydevd", types.ModuleType("pydevd"))
    passes(wait_in_real_time)


def test_zero_turns_it_off(monkeypatch):
    monkeypatch.setenv("ELSEWHEN_WATCHDOG", "0")
    passes(wait_in_real_time)


@pytest.mark.parametrize("text", ["soon", "-1", "nan"])
def test_a_bad_limit_is_refused(monkeypatch, text):
    monkeypatch.setenv("ELSEWHEN_WATCHDOG", text)
    with pytest.raises(ew.InputError, match="ELSEWHEN_WATCHDOG"):
        ew.replay(lambda world: None)
