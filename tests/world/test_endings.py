import contextlib
import gc
import sys

import pytest

import elsewhen as ew
from elsewhen import Event, FaultDraw

pytestmark = pytest.mark.filterwarnings("error")


def write(world):
    world.store.append("out", Event("Written"))


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (lambda world: world.spawn("late", write, world), "process late was spawned but never ran"),
        (lambda world: world.store.append("in", Event("E")), "event in:2 was appended but never delivered"),
    ],
)
def test_work_that_the_subject_leaves_unrun_is_no_pass(last, cause):
    def forgetful(world):
        world.store.append("in", Event("E"))
        world.spawn("p", lambda: world.store.subscribe("in", lambda record: write(world)))
        world.run()
        last(world)

    report = ew.explore(forgetful, budget=20)
    assert report.outcome == ew.replay(forgetful).outcome == "UNKNOWN"
    assert cause in str(report)
    assert ew.explore(lambda world: (forgetful(world), world.run(0)), budget=20).ok


def test_a_delivery_that_a_fault_holds_past_the_end_is_not_unrun():
    def subject(world):
        world.store.append("in", Event("E"), Event("E"))
        world.spawn("p", lambda: world.store.subscribe("in", lambda record: write(world)))
        world.run(1)
        write(world)

    assert ew.explore(subject, budget=100).ok


def test_cleanup_may_try_to_write_after_the_verdicts():
    tried = []

    def subject(world):
        def flush():
            tried.append(len(tried))
            write(world)

        async def flush_later():
            flush()

        def serve():
            world.on_exit(flush)
            world.on_exit(flush_later)
            world.sleep(10)

        world.enter(contextlib.ExitStack()).callback(flush)
        world.on_exit(flush_later)
        world.spawn("p", serve)
        world.run(1)

    run = ew.replay(subject)
    assert run.ok
    assert tried == [0, 1, 2, 3]
    assert not run.store.read("out")


def test_one_cleanup_cannot_hide_the_error_of_another():
    def subject(world):
        world.enter(contextlib.suppress(Exception))
        world.on_exit(lambda: write(world))
        world.on_exit(lambda: 1 / 0)

    assert isinstance(ew.replay(subject).error, ZeroDivisionError)


def test_an_async_context_manager_is_refused_by_name():
    error = ew.replay(lambda world: world.enter(contextlib.AsyncExitStack())).error
    assert "async with" in str(error)


@pytest.mark.parametrize("kind", ["crash", "reject"])
def test_a_dead_process_leaves_no_finaliser_to_complain(kind):
    def subject(world):
        def rows():
            try:
                yield
            finally:
                write(world)

        def reader():
            cursor = rows()
            next(cursor)
            world.store.read("in")

        world.spawn("p", reader, restart=False)
        world.run()
        assert not world.store.read("out")

    hook = sys.unraisablehook
    assert ew.replay(subject, [FaultDraw(kind, op="read")]).ok
    gc.collect()
    assert sys.unraisablehook is hook


@pytest.mark.parametrize(
    "use",
    [
        lambda old, effect: effect(),
        lambda old, effect: write(old),
        lambda old, effect: old.store.read("out"),
        lambda old, effect: old.store.subscribe("out", print),
        lambda old, effect: old.spawn("q", print),
        lambda old, effect: old.sometimes("never", False),
        lambda old, effect: old.on_exit(print),
        lambda old, effect: old.settle(1),
    ],
)
def test_an_ended_world_cannot_be_used_in_a_later_one(use):
    kept = []
    assert ew.replay(lambda world: kept.extend([world, world.effect("e", list)])).ok
    run = ew.replay(lambda world: (world.spawn("p", use, *kept), world.run()))
    assert "this world has ended" in str(run.error)
    assert kept[0].store.read("out") == []


def test_an_observer_that_sleeps_is_told_why_it_cannot():
    def subject(world):
        world.store.subscribe("out", lambda record: world.sleep(1))
        world.spawn("p", write, world)
        world.run()

    assert "an observer" in str(ew.replay(subject).error)


def test_ctrl_c_inside_a_finaliser_is_not_lost():
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def subject(world):
        world.spawn("p", Interrupted)
        world.run()

    with pytest.raises(KeyboardInterrupt):
        ew.replay(subject)
