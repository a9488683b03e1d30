"""Each program gives the same on a real event loop and in a calm world."""

import asyncio
import contextvars
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from tests.aio.runs import passes

TENANT = contextvars.ContextVar("tenant", default=None)


def in_a_world(program, *args):
    results = []
    passes(lambda world: (world.spawn("p", lambda: results.append(program(*args))), world.run()))
    return results[0]


def error_of(action):
    try:
        action()
    except Exception as error:
        return type(error)


def scheduling(tree):
    """Each node is a callback, a timer that is due, or a task that yields, and schedules its children."""

    def start(nodes, path):
        loop = asyncio.get_running_loop()
        for at, (kind, children) in enumerate(nodes):
            node = children, (*path, at)
            if kind == "soon":
                loop.call_soon(run, *node)
            elif kind == "task":
                tasks.append(loop.create_task(stepping(*node)))
            else:
                timer = loop.call_at(-1e6 + len(timers), run, *node)  # distinct, as asyncio's heap is not stable
                timers.append(timer)
                if kind == "cancelled":
                    loop.call_soon(timer.cancel)

    def run(children, path):
        log.append(path)
        start(children, path)

    async def stepping(children, path):
        run(children, path)
        await asyncio.sleep(0)
        log.append(("again", *path))

    async def main():
        start(tree, ())
        for turn in range(20):
            log.append(turn)
            await asyncio.sleep(0)

    log, tasks, timers = [], [], []
    asyncio.run(main())
    return log


KINDS = st.sampled_from(["soon", "task", "timer", "cancelled"])


@settings(max_examples=150)
@given(st.recursive(st.just([]), lambda inner: st.lists(st.tuples(KINDS, inner), max_size=4), max_leaves=12))
def test_callbacks_timers_and_tasks_run_in_the_same_order(tree):
    assert in_a_world(scheduling, tree) == scheduling(tree)


async def only_to_thread_passes_variables_on():
    TENANT.set("a")
    return await asyncio.get_running_loop().run_in_executor(None, TENANT.get), await asyncio.to_thread(TENANT.get)


async def a_worker_is_initialised_once():
    loop, calls = asyncio.get_running_loop(), []
    with ThreadPoolExecutor(1, initializer=calls.append, initargs=["init"]) as pool:
        for n in range(2):
            loop.run_in_executor(pool, calls.append, n)
    return calls[:], error_of(lambda: loop.run_in_executor(pool, int))


async def an_initializer_can_break_a_pool():
    with ThreadPoolExecutor(1, initializer=lambda: 1 / 0) as pool:
        (error,) = await asyncio.gather(asyncio.get_running_loop().run_in_executor(pool, int), return_exceptions=True)
    return isinstance(error, BrokenExecutor)


async def a_thread_has_no_loop_until_it_sets_one():
    def work():
        before = error_of(asyncio.get_event_loop)
        with closing(asyncio.new_event_loop()) as loop:
            asyncio.set_event_loop(loop)
            return before, asyncio.get_event_loop() is loop, loop.run_until_complete(asyncio.sleep(0, 1))

    return await asyncio.to_thread(work)


async def a_threads_loop_runs_while_the_main_one_is_blocked():
    async def inner():
        await asyncio.sleep(0.001)
        done.set()

    done = threading.Event()
    running = asyncio.get_running_loop().run_in_executor(None, asyncio.run, inner())
    return done.wait(30), await running


async def a_handler_gets_a_callbacks_error():
    loop, seen = asyncio.get_running_loop(), []
    loop.set_exception_handler(lambda _, context: seen.append(type(context["exception"])))
    loop.call_soon(int, "x")
    await asyncio.sleep(0)
    return seen


async def a_handler_gets_the_error_of_a_task_that_nobody_holds():
    async def fail():
        raise KeyError

    loop, seen = asyncio.get_running_loop(), []
    loop.set_exception_handler(lambda _, context: seen.append(type(context["exception"])))
    loop.create_task(fail())
    await asyncio.sleep(0)
    return seen


def a_task_that_main_leaves_takes_a_step_and_its_error_is_handled():
    async def left():
        try:
            await asyncio.sleep(3600)
        finally:
            raise KeyError

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: seen.append(type(context["exception"])))
        kept.append(asyncio.create_task(left()))

    seen, kept = [], []
    asyncio.run(main())
    return seen


def a_loop_can_be_stopped_before_it_runs():
    log = []
    with closing(asyncio.new_event_loop()) as loop:
        loop.call_soon(log.append, 1)
        loop.stop()
        loop.run_forever()
    return log


def a_run_tidies_up():
    async def rows():
        try:
            yield
        finally:
            log.append("generator closed")

    async def main():
        loop = asyncio.get_running_loop()
        await anext(generator)
        loop.run_in_executor(None, lambda: (time.sleep(0.01), log.append("thread over")))
        timers.append(loop.call_later(3600, log.append, "timer"))

    log, timers, generator = [], [], rows()
    asyncio.run(main())
    return sorted(log)


def a_loop_runs_only_while_it_is_run():
    async def count():
        for n in range(100):
            log.append(n)
            await asyncio.sleep(3600 * n)

    log = []
    with closing(asyncio.new_event_loop()) as loop:
        task = loop.create_task(count())
        time.sleep(0.001)
        before = log[:], loop.is_running()
        loop.run_until_complete(asyncio.sleep(0.001))
        task.cancel()
        loop.run_until_complete(asyncio.wait([task]))
    return before, log


@pytest.mark.parametrize(
    "program",
    [
        only_to_thread_passes_variables_on,
        a_worker_is_initialised_once,
        an_initializer_can_break_a_pool,
        a_thread_has_no_loop_until_it_sets_one,
        a_threads_loop_runs_while_the_main_one_is_blocked,
        a_handler_gets_a_callbacks_error,
        a_handler_gets_the_error_of_a_task_that_nobody_holds,
        a_task_that_main_leaves_takes_a_step_and_its_error_is_handled,
        a_loop_can_be_stopped_before_it_runs,
        a_run_tidies_up,
        a_loop_runs_only_while_it_is_run,
    ],
)
def test_loops_and_executors(program):
    def run():
        result = program()
        return asyncio.run(result) if asyncio.iscoroutine(result) else result

    assert in_a_world(run) == run()


def test_a_timer_does_not_outlive_its_run():
    def subject(world):
        world.spawn("p", a_run_tidies_up)
        world.run()
        assert world.time() < 1

    passes(subject)


def test_no_exception_handler_hides_an_assertion():
    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        asyncio.get_running_loop().call_soon(exec, "assert False")
        await asyncio.sleep(1)

    assert ew.replay(lambda world: (world.spawn("p", main), world.run())).verdicts[0].invariant == "assertion"


def test_a_modules_executor_is_shut_down_for_one_world_only():
    async def main():
        with pool:
            return await asyncio.get_running_loop().run_in_executor(pool, int, "1")

    pool = ThreadPoolExecutor(1)
    assert [in_a_world(lambda: asyncio.run(main())) for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("nap", [lambda world: world.sleep(5), lambda world: (lambda: world.sleep(5))()])
def test_a_sleep_is_awaited_or_blocks_however_it_is_reached(nap):
    async def subject(world):
        await asyncio.gather(nap(world), nap(world))
        assert world.time() == 5
        nap(world)
        assert world.time() == 10
        await asyncio.gather(*(lambda: [nap(world), nap(world)])(), *(nap(world) for _ in range(2)))
        assert world.time() == 15
        (lambda: (nap(world), nap(world)))()
        assert world.time() == 25

    passes(subject)


def test_a_run_whose_result_a_plain_function_holds_waits_in_place():
    async def subject(world):
        def checked(step):
            result = step()
            assert done == [1]
            return result

        done = []
        world.spawn("p", done.append, 1)
        checked(lambda: world.run())

    passes(subject)


def test_a_run_that_is_never_awaited_is_unknown():
    async def subject(world):
        _ = [world.run()]

    assert "world.run was called at " in ew.replay(subject).verdicts[0].explanation


def test_a_timer_that_is_set_for_now_again_and_again_lets_time_pass():
    async def subject(world):
        def again():
            if world.time() < 0.002:
                loop.call_at(loop.time(), again)

        loop = asyncio.get_running_loop()
        again()
        await asyncio.sleep(1)

    passes(subject)


def test_an_error_that_a_handler_had_is_noted():
    (note,) = passes(lambda world: a_handler_gets_the_error_of_a_task_that_nobody_holds()).notes
    assert note.startswith("an error (KeyError) at tests/aio/test_against_asyncio.py")


def test_an_async_subject_may_be_the_first_to_need_asyncio():
    program = "import elsewhen as ew\nasync def subject(world): await world.sleep(1)\nassert ew.replay(subject).ok"
    subprocess.run([sys.executable, "-c", program], check=True)
