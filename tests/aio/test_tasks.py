import asyncio
import contextvars
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import fastapi
import httpx
import pytest

import elsewhen as ew
from tests.aio.runs import kinds, passes, pause


def run_process(main, *draws):
    """Run `main(world, note)` as the one process, and return what it noted, and when."""
    noted = []

    def subject(world):
        world.spawn("p", main, world, lambda what: noted.append((what, world.time())))
        world.run()

    passes(subject, *draws)
    return noted


async def later(note, seconds, what="other"):
    await asyncio.sleep(seconds)
    note(what)


def test_async_and_blocking_processes_share_a_clock_and_a_queue():
    def subject(world):
        queue, got = asyncio.Queue(), []

        async def consume():
            while True:
                got.append((await queue.get(), world.time()))

        world.spawn("consumer", consume)
        world.spawn("producer", lambda: (world.sleep(5), queue.put_nowait("job")))
        world.run()
        assert got == [("job", 5)]

    passes(subject)


def test_a_process_lives_until_its_last_task_and_timer_are_done():
    def subject(world):
        async def main():
            asyncio.get_running_loop().call_later(7, lambda: asyncio.ensure_future(asyncio.sleep(2)))

        world.spawn("p", main)
        world.run()

    (exited,) = [record for record in passes(subject).store.read("$world") if record.kind == "Exited"]
    assert exited.time_ns == 9 * 10**9


def test_a_cancelled_timer_does_not_move_the_clock():
    async def subject(world):
        await asyncio.wait_for(asyncio.sleep(1), 1000)
        await world.run()
        assert world.time() == 1

    passes(subject)


def test_async_handlers_take_one_delivery_at_a_time_and_plain_ones_can_start_tasks():
    async def main(world, note):
        world.store.subscribe("s", lambda record: later(note, 1, "in turn"))
        world.store.subscribe("t", lambda record: asyncio.create_task(later(note, 10, "together")))
        world.store.append("s", ew.Event("A"), ew.Event("B"))
        world.store.append("t", ew.Event("A"), ew.Event("B"))

    assert run_process(main) == [("in turn", 1), ("in turn", 2), ("together", 12), ("together", 12)]


def test_the_body_can_observe_with_an_async_handler():
    def subject(world):
        seen = []
        world.store.subscribe("s", lambda record: later(seen.append, 1, record.kind))
        world.store.append("s", ew.Event("A"), ew.Event("B"))
        world.run()
        assert (seen, world.time()) == (["A", "B"], 2)

    passes(subject)


@pytest.mark.parametrize("point", [{"op": "append"}, {"op": "resume", "target": "write#0"}])
def test_a_pause_holds_one_task_alone(point):
    async def main(world, note):
        async def write():
            world.store.append("s", ew.Event("A"))
            note("written")

        await asyncio.gather(write(), later(note, 1))

    assert run_process(main, pause(5, **point)) == [("other", 1), ("written", 5)]


def test_a_timeout_cannot_cut_into_a_paused_blocking_call():
    async def main(world, note):
        async with asyncio.timeout(1):
            world.store.append("s", ew.Event("A"))
        await later(note, 1, "not cancelled")

    assert run_process(main, pause(5, op="append")) == [("not cancelled", 6)]


def test_anyio_can_cancel_a_paused_task():
    async def main(world, note):
        with anyio.move_on_after(1):
            async with anyio.create_task_group() as group:
                group.start_soon(later, note, 100)
        note("left")

    assert run_process(main, pause(50, op="resume", nth=1)) == [("left", 50)]


@pytest.mark.parametrize("blocking", [True, False])
def test_a_blocking_sleep_holds_the_whole_process_and_an_awaited_one_does_not(blocking):
    async def main(world, note):
        other = asyncio.create_task(later(note, 1))
        await asyncio.sleep(0)
        if blocking:
            world.sleep(2)
            time.sleep(3)
        else:
            await world.sleep(2)
            await asyncio.gather(world.sleep(3), world.sleep(3))
        note("slept")
        await other

    assert run_process(main) == ([("slept", 5), ("other", 5)] if blocking else [("other", 1), ("slept", 5)])


def test_an_async_subject_runs_the_world_with_or_without_await():
    async def subject(world):
        world.spawn("p", asyncio.sleep, 10)
        world.run(1)
        await world.run(2)
        await world.settle(3)
        assert world.time() == 6
        await world.run()
        assert world.time() == 10
        world.spawn("q", asyncio.sleep, 10)
        world.run()
        assert world.time() == 20

    passes(subject)


def test_an_async_process_cannot_run_the_world():
    async def main(world, note):
        await world.run()

    with pytest.raises(ew.InputError, match="only the subject's own body"):
        run_process(main)


def test_a_loop_that_only_yields_lets_time_pass():
    async def main(world, note):
        task = asyncio.create_task(later(note, 2))
        while not task.done():
            await asyncio.sleep(0)

    assert run_process(main) == [("other", 2)]


def test_asyncio_run_uses_the_world_and_cancels_only_what_it_left():
    def main(world, note):
        async def leaves_a_task():
            left.append(asyncio.create_task(later(note, 100)))
            await later(note, 3, "ran")

        left = []
        bystander = asyncio.get_event_loop().create_task(later(note, 7, "bystander"))
        asyncio.run(leaves_a_task())
        anyio.run(later, note, 1, "anyio")
        asyncio.new_event_loop().run_until_complete(bystander)
        assert left[0].cancelled()

    assert run_process(main) == [("ran", 3), ("anyio", 4), ("bystander", 7)]


def test_all_tasks_are_those_of_the_calling_process():
    def subject(world):
        async def count():
            await asyncio.sleep(1)
            assert asyncio.all_tasks() == {asyncio.current_task()}

        world.spawn("a", count)
        world.spawn("b", count)
        world.run()

    passes(subject)


def test_a_futures_callback_runs_in_the_process_that_added_it():
    def subject(world):
        signal = asyncio.Future()

        async def waiter():
            signal.add_done_callback(lambda _: world.store.append("s", ew.Event("A")))
            await signal

        world.spawn("waiter", waiter)
        world.spawn("setter", lambda: (world.sleep(1), signal.set_result(None)))
        world.run()

    assert "Crashed" in kinds(passes(subject, ew.FaultDraw("crash", process="waiter", op="append")))


@pytest.mark.parametrize("in_thread", [asyncio.to_thread, anyio.to_thread.run_sync])
def test_a_thread_blocks_in_virtual_time_beside_the_loop(in_thread):
    variable = contextvars.ContextVar("variable")

    async def main(world, note):
        def work():
            time.sleep(5)
            world.store.append("s", ew.Event("A"))
            return variable.get()

        variable.set("carried")
        note((await asyncio.gather(in_thread(work), later(note, 1), later(note, 6)))[0])

    assert run_process(main, pause(2, op="append")) == [("other", 1), ("other", 6), ("carried", 7)]


def test_an_executor_of_one_works_in_turn():
    async def main(world, note):
        with ThreadPoolExecutor(1) as pool:
            loop = asyncio.get_running_loop()
            await asyncio.gather(*(loop.run_in_executor(pool, time.sleep, 2) for _ in range(3)))
        note("done")

    assert run_process(main) == [("done", 6)]


def test_a_thread_can_call_back_into_the_loop():
    async def main(world, note):
        await anyio.to_thread.run_sync(anyio.from_thread.run, later, note, 4)

    assert run_process(main) == [("other", 4)]


def test_a_plain_fastapi_route_and_its_dependency_run_in_the_world():
    async def main(world, note):
        app = fastapi.FastAPI()

        def dependency():
            time.sleep(1)
            yield

        @app.get("/", dependencies=[fastapi.Depends(dependency)])
        def route():
            time.sleep(60)
            return time.time()

        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as client:
            note((await client.get("/")).json())

    assert run_process(main) == [(61, 61)]


def test_real_io_on_the_loop_is_unknown_and_named():
    async def subject(world):
        await asyncio.create_subprocess_exec("true")

    run = ew.replay(subject)
    assert run.outcome == "UNKNOWN"
    assert "test_tasks.py" in run.verdicts[0].explanation


def test_a_world_can_run_inside_a_task_of_another():
    async def inner(world):
        await asyncio.sleep(100)

    async def main(world, note):
        await asyncio.sleep(1)
        passes(inner)
        await later(note, 1)

    assert run_process(main) == [("other", 2)]


async def check_inside_a_running_loop():
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert run_process(lambda world, note: asyncio.run(later(note, 3600))) == [("other", 3600)]
    assert (asyncio.get_running_loop(), asyncio.current_task()) == (loop, task)
    await asyncio.sleep(0)


@pytest.mark.asyncio
async def test_under_pytest_asyncio():
    await check_inside_a_running_loop()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_under_anyios_plugin(anyio_backend):
    await check_inside_a_running_loop()


def test_a_lock_that_outlives_a_world_works_in_the_next():
    lock = asyncio.Lock()

    def subject(world):
        async def hold():
            async with lock:
                await asyncio.sleep(1)

        world.spawn("a", hold)
        world.spawn("b", hold)
        world.run(5)

    assert ew.explore(subject, budget=30).ok
    assert not lock.locked()


def test_a_librarys_greenlet_follows_its_task_from_worker_to_worker():
    from sqlalchemy.util import await_only, greenlet_spawn

    def subject(world):
        def blocking_style():
            for _ in range(3):
                await_only(asyncio.sleep(1))
                world.sleep(0.25)
            return "done"

        async def main():
            results.append(await greenlet_spawn(blocking_style))

        results = []
        world.spawn("async", main)
        for number in range(6):  # each takes a worker and keeps it
            world.spawn(f"blocking-{number}", lambda n=number: (world.sleep(n * 0.7), world.sleep(10)))
        world.spawn("cut short", lambda: greenlet_spawn(lambda: await_only(asyncio.sleep(100))))
        world.run(20)
        assert results == ["done"]

    assert ew.replay(subject).ok
