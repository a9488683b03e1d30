import asyncio
import contextlib
import gc
import sys
import weakref

import anyio
import pytest

import elsewhen as ew
from elsewhen.world import kernel_of
from tests.aio.runs import kinds, passes, pause

pytestmark = pytest.mark.filterwarnings("error")

CRASH = ew.FaultDraw("crash", process="victim", op="append")


def test_a_crash_runs_no_cleanup_until_the_world_closes_and_leaves_no_noise(caplog):
    cleaned = []

    def subject(world):
        async def numbers():
            try:
                yield 1
            finally:
                cleaned.append("generator")

        async def hold(never_started):
            try:
                async for _ in numbers():
                    await asyncio.sleep(5)
                await never_started
            finally:
                cleaned.append("task")
                await asyncio.sleep(1)

        async def main():
            async with asyncio.TaskGroup() as group:
                group.create_task(hold(asyncio.sleep(0)))
                await asyncio.sleep(1)
                group.create_task(asyncio.sleep(0))
                world.store.append("s", ew.Event("A"))

        world.spawn("victim", main, restart=False)
        world.run()
        gc.collect()
        assert (cleaned, world.time()) == ([], 1)

    passes(subject, CRASH)
    assert sorted(cleaned) == ["generator", "task"]
    gc.collect()
    assert not caplog.records


def test_a_crash_inside_anyio_leaves_no_noise_and_no_world_behind():
    def subject(world):
        async def main():
            async with anyio.create_task_group() as group:
                group.start_soon(anyio.sleep, 1)
                world.store.append("s", ew.Event("A"))

        worlds.append(weakref.ref(kernel_of(world)))
        world.spawn("victim", main, restart=False)
        world.run()

    worlds = []
    passes(subject, CRASH)
    passes(subject)
    for _ in range(10):  # each finaliser in a ring puts its end off by a pass
        gc.collect()
    assert worlds[0]() is None


def test_an_abandoned_async_generator_is_closed_in_its_process():
    def subject(world):
        async def numbers():
            try:
                yield 1
            finally:
                await asyncio.sleep(1)
                world.store.append("s", ew.Event("Closed"))

        async def main():
            async for _ in numbers():
                break

        world.spawn("victim", main, restart=False)
        world.run()

    assert "Crashed" in kinds(passes(subject, CRASH))


def queue():
    shared = asyncio.Queue()
    return shared.get, lambda: shared.put_nowait(1)


def lock():
    shared = asyncio.Lock()
    asyncio.run(shared.acquire())
    return shared.acquire, shared.release


def semaphore():
    shared = asyncio.Semaphore(0)
    return shared.acquire, shared.release


def condition():
    inner = asyncio.Lock()
    shared = asyncio.Condition(inner)

    async def wait():
        async with shared:
            await shared.wait()

    def notify():
        inner._locked = True  # the caller cannot await
        shared.notify()
        shared.release()

    return wait, notify


@pytest.mark.parametrize("woken_first", [False, True])
@pytest.mark.parametrize("primitive", [queue, lock, semaphore, condition])
def test_the_dead_do_not_swallow_a_wake_up(primitive, woken_first):
    def subject(world):
        (wait, wake), served = primitive(), []

        async def take(who):
            await wait()
            served.append(who)

        async def victim():
            waiting = asyncio.create_task(take("dead"))
            await asyncio.sleep(2)
            if woken_first:
                wake()
            world.store.append("s", ew.Event("A"))
            await waiting

        world.spawn("victim", victim, restart=False)
        world.run(1)
        world.spawn("survivor", take, "living")
        world.run(5)
        if not woken_first:
            wake()
        world.run()
        assert served == ["living"]

    passes(subject, CRASH)


def test_a_crash_in_a_thread_kills_the_tasks_too():
    def subject(world):
        async def main():
            await asyncio.gather(anyio.to_thread.run_sync(world.store.append, "s", ew.Event("A")), asyncio.sleep(9))

        world.spawn("victim", main, restart=False)
        world.run()
        assert world.time() == 0

    passes(subject, CRASH)


async def boom():
    raise KeyError("lost")


def test_an_error_that_nobody_retrieves_is_the_failure():
    def subject(world):
        async def main():
            kept.append(asyncio.create_task(boom()))
            await asyncio.sleep(1)
            kept[0].cancel()

        kept = []
        world.spawn("p", main)
        world.run()
        raise AssertionError("a mere consequence")

    assert ew.replay(subject).verdicts[0].explanation == "KeyError: 'lost' (in process p)"


def test_an_error_in_a_callback_is_a_failure():
    async def subject(world):
        asyncio.get_running_loop().call_later(1, {}.pop, "key")
        await world.run()

    assert isinstance(ew.replay(subject).error, KeyError)


def test_an_error_that_is_retrieved_late_is_no_failure():
    def subject(world):
        async def main():
            task = asyncio.create_task(boom())
            await asyncio.sleep(100)
            with pytest.raises(KeyError):
                await task

        world.spawn("p", main)
        world.run(10)
        world.run()

    passes(subject)


@pytest.mark.parametrize("lives_on", [False, True])
def test_an_injected_error_that_nobody_retrieves_ends_the_process(lives_on):
    def subject(world):
        async def write():
            world.store.append("s", ew.Event("A"))

        async def main():
            kept.append(asyncio.create_task(write()))
            if lives_on:
                await asyncio.Event().wait()

        kept = []
        world.spawn("p", main)
        world.run(30)
        assert len(world.store.read("s")) == 1

    assert "Restarted" in kinds(passes(subject, ew.FaultDraw("reject")))


def test_a_skip_in_a_task_passes_through_the_world():
    async def main():
        pytest.skip("from a task")

    with pytest.raises(pytest.skip.Exception):
        ew.replay(lambda world: (world.spawn("p", main), world.run()))


def test_a_task_that_swallows_everything_does_not_hold_up_the_end():
    async def stubborn(world):
        while True:
            try:
                await asyncio.sleep(1)
                world.store.append("s", ew.Event("A"))
            except BaseException:
                continue

    passes(lambda world: (world.spawn("victim", stubborn, world), world.run(5)), CRASH)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_gather_that_nobody_awaits_does_not_hide_an_error(awaited):
    async def broken():
        raise KeyError

    async def main():
        both = asyncio.gather(broken(), asyncio.sleep(1))
        await asyncio.sleep(2)
        if awaited:
            with pytest.raises(KeyError):
                await both

    run = ew.replay(lambda world: (world.spawn("p", main), world.run()))
    assert run.ok if awaited else isinstance(run.error, KeyError)


@pytest.mark.parametrize("settles", [False, True])
def test_an_error_is_not_lost_while_a_pause_keeps_its_awaiter_from_it(settles):
    def subject(world):
        async def write():
            world.store.append("s", ew.Event("A"))
            raise KeyError

        async def main():
            starts.append(world.time())
            with pytest.raises((KeyError, ew.Unavailable)):
                await asyncio.create_task(write())

        starts = []
        world.spawn("p", main)
        world.run(10)
        if settles:
            world.settle(10)
        assert len(starts) <= 1

    assert ew.explore(subject, faults=["pause", "reject"], budget=100).ok


def test_a_pause_does_not_excuse_a_failed_assertion():
    async def check():
        raise AssertionError

    async def main():
        await asyncio.create_task(check())

    run = ew.replay(lambda world: (world.spawn("p", main), world.run(1)), [pause(5, target="main#0", nth=1)])
    assert isinstance(run.error, AssertionError)


@pytest.mark.parametrize(("looks_at", "starts"), [(3, [0]), (100, [0, 5])])
def test_a_busy_process_has_until_settle_to_retrieve_an_injected_error(looks_at, starts):
    def subject(world):
        async def write():
            world.store.append("s", ew.Event("A"))

        async def main():
            started.append(world.time())
            task = asyncio.create_task(write())
            await asyncio.sleep(looks_at)
            await asyncio.gather(task, return_exceptions=True)

        started = []
        world.spawn("p", main)
        for _ in range(5):
            world.run(1)
        world.settle(1)
        assert started == starts

    passes(subject, ew.FaultDraw("reject"))


def test_a_crashed_task_that_catches_everything_is_given_up_cleanly():
    def subject(world):
        async def stubborn():
            while True:
                with contextlib.suppress(BaseException):
                    world.store.append("s", ew.Event("A"))
                    await asyncio.sleep(1)

        world.spawn("victim", stubborn)
        world.run(3)

    passes(subject, CRASH)
    assert asyncio._get_running_loop() is None


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_a_fault_can_strike_while_a_task_starts_eagerly():
    def subject(world):
        async def write():
            world.store.append("s", ew.Event("A"))

        async def main():
            await asyncio.Task(write(), loop=asyncio.get_running_loop(), eager_start=True)

        world.spawn("p", main)
        world.run()
        assert world.store.read("s")

    assert ew.explore(subject, budget=30).ok


def test_ctrl_c_while_tasks_unwind_is_not_swallowed():
    async def main():
        try:
            await asyncio.sleep(10)
        finally:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ew.replay(lambda world: (world.spawn("p", main), world.run(1)))
