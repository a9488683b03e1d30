"""An error in the loop's own workings ends the world as UNKNOWN, whatever the subject does about it."""

import asyncio
import contextlib
import contextvars
import time

import pytest

import elsewhen as ew
from elsewhen.world.aio import dispatch, runtime, strands, work
from tests.aio.runs import passes

pytestmark = pytest.mark.filterwarnings("error")


def broken(*args):
    raise RuntimeError("a spring came loose")


def is_breakdown(run):
    return run.outcome.name == "UNKNOWN" and run.verdicts[0].invariant == "internal"


async def busy(world):
    async def child():
        with contextlib.suppress(Exception):
            time.sleep(1)
            world.store.append("s", ew.Event("A"))

    with contextlib.suppress(Exception):
        await asyncio.gather(child(), asyncio.to_thread(time.sleep, 1))


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (strands, "enter_task"),
        (strands, "leave_task"),
        (dispatch.Dispatcher, "_retire"),
        (work.AsyncWork, "review"),
        (strands.TaskSet, "add"),
        (runtime, "bury"),
    ],
)
def test_no_subject_can_hide_it_and_none_is_blamed(monkeypatch, owner, name, fails):
    def subject(world):
        world.spawn("p", busy, world)
        with contextlib.suppress(Exception):
            world.run()
        assert not fails

    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: (real(*args), monkeypatch.undo(), broken()))
    run = ew.replay(subject, [ew.FaultDraw("crash", op="append")])
    assert is_breakdown(run)
    assert "a spring came loose" in run.verdicts[0].explanation


def test_it_is_no_fault_of_the_subjects_when_it_comes_as_the_world_closes(monkeypatch):
    real = runtime.unwind
    monkeypatch.setattr(runtime, "unwind", lambda *args: (real(*args), broken()))
    assert is_breakdown(ew.replay(busy))


def test_a_task_that_cannot_be_resumed_does_not_pass_for_idle():
    def subject(world):
        shared = contextvars.Context()

        async def nap():
            await asyncio.sleep(1)
            time.sleep(5)

        async def doomed():
            await asyncio.sleep(2)
            raise AssertionError

        for each in (nap, doomed):
            world.spawn(each.__name__, lambda each=each: asyncio.Runner().run(each(), context=shared))
        world.run()

    assert is_breakdown(ew.replay(subject))


@pytest.mark.parametrize("wait", [lambda: asyncio.sleep(1), lambda: asyncio.to_thread(time.sleep, 1)])
@pytest.mark.parametrize("inside", [asyncio.run, lambda main: passes(lambda world: main)], ids=["task", "world"])
def test_a_world_that_a_task_starts_reaches_its_end_and_gives_the_task_back(inside, wait):
    async def subject(world):
        me = asyncio.current_task()
        await wait()
        time.sleep(1)
        assert asyncio.current_task() is me
        raise AssertionError("the end")

    async def main():
        before = asyncio.current_task(), asyncio.get_running_loop()
        assert str(ew.replay(subject).error) == "the end"
        assert (asyncio.current_task(), asyncio.get_running_loop()) == before
        await asyncio.sleep(0)

    inside(main())
