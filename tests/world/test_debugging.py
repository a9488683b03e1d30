"""Stopping in a debugger, in the code that a fault strikes, with no change to the world."""

import asyncio
import bdb
import functools
import io
import pdb
import signal
import sys
import threading
import time

import pytest

import elsewhen as ew
from tests.subjects import CRASH, buggy

AS_PDB_DOES = {"backend": "monitoring"} if sys.version_info >= (3, 14) else {}
AT_SEND = ew.FaultDraw("reject", target="send")


@pytest.fixture
def typed(monkeypatch):
    """Have pdb read these lines, and return what it has printed."""

    def typed(*lines, reader=io.StringIO):
        keys, screen = reader("".join(f"{line}\n" for line in lines)), io.StringIO()

        def hook():
            pdb.Pdb(stdin=keys, stdout=screen, nosigint=True, readrc=False, **AS_PDB_DOES).set_trace(sys._getframe(1))

        monkeypatch.setattr(sys, "breakpointhook", hook)
        return screen.getvalue

    tracer = sys.gettrace()
    yield typed
    bdb.Breakpoint.clearBreakpoints()
    assert sys.gettrace() is tracer


@pytest.fixture
def stops(monkeypatch):
    """What a hook that is no debugger sees of its caller."""
    seen = []

    def hook():
        caller = sys._getframe(1)
        seen.append({**caller.f_locals, "in": caller.f_code.co_name, "file": caller.f_code.co_filename})

    monkeypatch.setattr(sys, "breakpointhook", hook)
    return seen


def debugged(subject, *draws):
    run, plain = ew.replay(subject, draws, debug=True), ew.replay(subject, draws)
    assert not run.unapplied
    assert (run.digest, run.outcome, run.notes) == (plain.digest, plain.outcome, plain.notes)
    return run


def sending(start):
    def subject(world):
        send = world.effect("send", str)

        def work():
            mine = "parcel"
            send(mine)

        world.spawn("mailer", start, work)
        world.run()

    return subject


def in_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


async def in_a_task(work):
    async def task():
        work()

    await asyncio.create_task(task())


async def lent_a_thread(work):
    await asyncio.to_thread(work)


@pytest.mark.parametrize("start", [lambda work: work(), in_a_thread, in_a_task, lent_a_thread])
def test_pdb_stops_in_the_frame_that_is_struck(typed, start):
    screen = typed("p mine.upper()", "c")
    debugged(sending(start), ew.FaultDraw("crash", target="send"))
    assert "work()\n-> send(mine)\n(Pdb) 'PARCEL'" in screen()


def test_any_hook_is_called_from_that_line_once_for_each_fault(stops, capsys):
    debugged(buggy, CRASH, ew.FaultDraw("reject", op="append", target="order-2"))
    assert [(stop["in"], stop["order"]) for stop in stops] == [("handle", 0), ("handle", 2)]
    assert f"About to strike: {CRASH!r}" in capsys.readouterr().err


@pytest.mark.parametrize(("value", "printed"), [("0", False), ("builtins.print", True)])
def test_pythonbreakpoint_is_honoured(monkeypatch, capsys, value, printed):
    monkeypatch.setattr(sys, "breakpointhook", sys.__breakpointhook__)
    monkeypatch.setenv("PYTHONBREAKPOINT", value)
    debugged(buggy, CRASH)
    assert capsys.readouterr().out == "\n" * printed


def test_a_debugger_that_starts_its_own_tracing_stops_there_too(monkeypatch):
    class Own(bdb.Bdb):
        def user_line(self, frame):
            shown.append(frame.f_locals["order"])
            self.set_continue()

    def hook():
        (debugger := Own()).reset()
        debugger.botframe = sys._getframe(1)
        debugger.botframe.f_trace = debugger.trace_dispatch
        sys.settrace(debugger.trace_dispatch)

    shown = []
    monkeypatch.setattr(sys, "breakpointhook", hook)
    debugged(buggy, CRASH)
    assert shown == [0]


def test_a_paused_task_shows_where_it_awaits(typed):
    def subject(world):
        async def deposit(amount):
            await asyncio.sleep(1)
            return amount

        async def main():
            await asyncio.create_task(deposit(7))

        world.spawn("bank", main)
        world.run()

    screen = typed("p amount * 6", "n", "c")
    debugged(subject, ew.FaultDraw("pause", op="resume", target="deposit#0", nth=1))
    assert "-> await asyncio.sleep(1)\n(Pdb) 42" in screen()
    assert screen().count("(Pdb)") == 3


def test_a_delivery_shows_what_its_handler_will_get_and_steps_into_it(typed):
    screen = typed("p record.payload, charge is not None", "n", "n", "n", "p order", "c")
    debugged(buggy, ew.FaultDraw("duplicate", event="orders:2"))
    assert "({'order': 1}, True)" in screen()
    assert screen().endswith("(Pdb) 1\n(Pdb) ")


def test_the_frame_is_the_users_under_a_library(stops, install):
    source = "import greenlet\ndef post(send, body):\n    greenlet.greenlet(lambda: send(body)).switch()"
    driver = install("driver", {"__init__": source})

    def subject(world):
        def work(letter):
            driver.post(world.effect("send", str), letter)

        world.spawn("mailer", work, "hello")
        world.run()

    debugged(subject, AT_SEND)
    assert [(stop["in"], stop["letter"]) for stop in stops] == [("work", "hello")]


def test_stepping_stays_in_the_users_code_and_shows_the_injected_error(typed):
    screen = typed(*["s"] * 4, "c")
    debugged(sending(lambda work: work()), AT_SEND)
    assert "Unavailable" in screen()
    assert all(line.count(__file__) for line in screen().splitlines() if line.startswith(("> ", "(Pdb) > ")))


def test_the_prompt_is_outside_the_world(typed, monkeypatch, tmp_path):
    class Slow(io.StringIO):
        def readline(self):
            time.sleep(0.1)
            return super().readline()

    monkeypatch.setenv("ELSEWHEN_WATCHDOG", "0.1")
    screen = typed(
        "import random, subprocess, time, uuid",
        "p time.time() > 1e9, len(world.store.read('order-0')), world.store.read('order-1')",
        f"p random.random(), uuid.uuid4(), subprocess.run('true'), open({str(tmp_path / 'x')!r}, 'w').close()",
        "c",
        "c",
        reader=Slow,
    )
    debugged(buggy, CRASH, ew.FaultDraw("crash", op="read", target="order-1"))
    assert "(True, 0, [])" in screen()
    assert "***" not in screen()


def test_ctrl_c_at_the_prompt_ends_nothing(monkeypatch):
    def hook():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "breakpointhook", hook)
    debugged(buggy, CRASH)


def test_quitting_is_no_verdict_even_if_the_subject_catches_it(typed):
    def swallowing(work):
        try:
            work()
        except Exception:
            return

    typed("q", "y")
    with pytest.raises(bdb.BdbQuit):
        ew.replay(sending(swallowing), [AT_SEND], debug=True)


def test_a_broken_hook_is_not_the_subjects_bug(monkeypatch):
    monkeypatch.setattr(sys, "breakpointhook", lambda: 1 / 0)
    with pytest.raises(bdb.BdbQuit, match="the debugger raised ZeroDivisionError"):
        ew.replay(buggy, [CRASH], debug=True)


def with_a_breakpoint(world):
    def work():
        began = time.time()
        breakpoint()
        time.sleep(5)
        slept = time.time() - began
        world.store.append("out", ew.Event("Slept", slept))

    world.spawn("sleeper", work)
    world.run()


def test_a_breakpoint_stops_in_a_replay_where_each_step_is_in_the_world(typed):
    screen = typed("n", "n", "n", "p slept", "c")
    run = ew.replay(with_a_breakpoint)
    assert "(Pdb) 5.0" in screen()
    assert run.ok
    typed("c")
    assert ew.replay(with_a_breakpoint).digest == run.digest


@pytest.mark.usefixtures("typed")
def test_pdb_set_trace_stops_in_any_world_and_outside_it():
    def subject(world):
        def work():
            keys = io.StringIO("p time.time() > 1e9\nc\n")
            pdb.Pdb(stdin=keys, stdout=screen, nosigint=True, readrc=False).set_trace()
            world.store.read("out")

        world.spawn("reader", work)
        world.run()

    screen = io.StringIO()
    assert ew.explore(subject, ["pause"], budget=1).ok
    assert screen.getvalue().count("(Pdb) True") == screen.getvalue().count("work()") > 1


def test_a_hook_that_the_subject_lays_over_ours_is_called_once(stops):
    def subject(world):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "breakpointhook", functools.partial(sys.breakpointhook))
            buggy(world)

    debugged(subject, CRASH)
    assert len(stops) == 1


def test_draws_that_fail_only_in_another_order_of_a_set_stop_in_that_world_too(stops):
    def subject(world, first):
        send = world.effect("send", str)

        def work():
            order = list({"a", "b"})
            try:
                send()
            except ew.Unavailable:
                assert order[0] != first

        world.spawn("mailer", work)
        world.run()

    for first in "ab":
        assert debugged(functools.partial(subject, first=first), AT_SEND).outcome == "FAIL"
        assert stops[-1]["order"][0] == first
    assert len(stops) == 3


def test_a_search_passes_over_a_breakpoint_and_says_so(stops):
    report = ew.explore(with_a_breakpoint, ["pause"], budget=3)
    assert report.ok and not stops
    assert "stops only in a replay" in report.summary


def test_a_debuggers_breakpoints_end_with_its_world(typed):
    screen = typed("b handle", "c", *["c"] * 9)
    debugged(buggy, ew.FaultDraw("duplicate", event="orders:3"))
    assert screen().count("(Pdb)") <= 4


def count_up(world, counter):
    seen = counter[0]
    counter[0] = seen + 1
    world.store.append("out", ew.Event("Counted", counter[0]))


def test_the_points_of_preempt_outlive_a_stop(typed):
    def subject(world):
        world.preempt(__name__)
        world.spawn("counter", count_up, world, [0])
        world.run()

    screen = typed("p counter", "n", "p counter", "c")
    pause = {"kind": "pause", "op": "line", "target": "count_up"}
    debugged(subject, pause, pause | {"nth": 2})
    assert "look here but not step" in screen()
    assert "(Pdb) [0]" in screen() and "(Pdb) [1]" in screen()
