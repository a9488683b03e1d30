import asyncio
import contextlib
import queue
import threading
import time

import anyio
import pytest

import elsewhen as ew
from tests.aio.runs import passes


def deadlock_of(subject, *draws):
    verdict = ew.replay(subject, draws).verdicts[0]
    assert (verdict.invariant, verdict.outcome) == ("deadlock", "FAIL")
    return verdict.explanation


@pytest.mark.parametrize("new_lock", [asyncio.Lock, anyio.Lock, asyncio.Semaphore])
def test_locks_taken_in_opposite_orders(new_lock):
    def subject(world):
        async def transfer(first, second):
            async with first:
                await asyncio.sleep(1)
                async with second:
                    pass

        async def main():
            a, b = new_lock(), new_lock()
            await asyncio.gather(transfer(a, b), transfer(b, a))

        world.spawn("bank", main)
        world.run()

    explanation = deadlock_of(subject)
    assert "transfer#0 of process bank waits in " in explanation
    assert explanation.count("test_deadlocks.py") == 3
    assert explanation.count(": async with second:") == 2


@pytest.mark.parametrize("new_lock", [threading.Lock, threading.RLock])
def test_threading_locks_name_their_holders(new_lock):
    def subject(world):
        def transfer(first, second):
            with first:
                time.sleep(1)
                with second:
                    pass

        a, b = new_lock(), new_lock()
        world.spawn("one", transfer, a, b)
        world.spawn("two", transfer, b, a)
        world.run()

    assert "for a lock, held by process two, at " in deadlock_of(subject)


@pytest.mark.parametrize("fire", [asyncio.Event.set, lambda event: event.set()], ids=["direct", "indirect"])
def test_a_wait_that_may_be_idle_or_stuck_is_noted_until_it_is_allowed(fire):
    def subject(world):
        async def polite(mine, theirs):
            await theirs.wait()
            fire(mine)

        a, b = asyncio.Event(), asyncio.Event()
        world.spawn("one", polite, a, b)
        world.run()

    (note,) = passes(subject).notes
    assert "polite#0 of process one was still waiting in Event.wait() at tests/aio/test_deadlocks.py:" in note
    assert passes(lambda world: (world.allow("wait"), subject(world))).notes == ()


def serving(serve):
    return lambda world: (world.spawn("p", serve), world.run())


@pytest.mark.parametrize("for_good", [lambda: asyncio.Event().wait(), asyncio.Future, lambda: asyncio.Queue().get()])
def test_a_wait_that_nobody_could_end_is_no_note(for_good):
    async def serve():
        await for_good()

    assert passes(serving(serve)).notes == ()


@pytest.mark.parametrize("wait", [asyncio.gather, lambda future: asyncio.wait([future]), lambda future: future])
def test_a_future_that_somebody_might_have_set_is_a_note(wait):
    async def serve():
        future = asyncio.Future()
        await wait(future)

    assert "still waiting" in passes(serving(serve)).notes[0]


@contextlib.asynccontextmanager
async def holding(lock):
    async with lock:
        yield


@pytest.mark.parametrize(
    "take", [lambda lock: asyncio.wait_for(lock.acquire(), None), lambda lock: holding(lock).__aenter__()]
)
def test_a_lock_is_seen_through_what_wraps_it(take):
    async def serve():
        async with (lock := asyncio.Lock()):
            await take(lock)

    assert "Lock.acquire()" in deadlock_of(serving(serve))


def test_a_task_that_waits_for_itself_through_wait():
    async def serve():
        await asyncio.wait([asyncio.current_task()])

    assert "serve#0" in deadlock_of(serving(serve))


def test_tasks_that_await_each_other():
    def subject(world):
        async def wait_for(index):
            await tasks[index]

        async def main():
            tasks.extend([asyncio.create_task(wait_for(1)), asyncio.create_task(wait_for(0))])

        tasks = []
        world.spawn("p", main)
        world.run()

    assert "wait_for#0 of process p waits for wait_for#1 of process p" in deadlock_of(subject)


def test_a_handler_that_waits_for_a_delivery_behind_it():
    def subject(world):
        second = asyncio.Event()

        async def handle(record):
            await second.wait() if record.kind == "First" else second.set()

        world.store.append("s", ew.Event("First"), ew.Event("Second"))
        world.spawn("p", world.store.subscribe, "s", handle)
        world.run()

    assert "handle#0" in deadlock_of(subject)


def test_a_body_that_waits_for_good():
    async def awaits(world):
        await asyncio.Queue().get()

    assert "awaits#0 of the subject waits in Queue.get()" in deadlock_of(awaits)
    assert "the subject waits in Queue.get()" in deadlock_of(lambda world: queue.Queue().get())


def test_consumers_that_idle_after_their_work_are_no_deadlock():
    def subject(world):
        async def relay(source, sink, stop):
            while item := await source.get():
                await sink.put(item - 1) if item > 1 else None
            stop.set()

        async def server():
            a, b, stop = asyncio.Queue(), asyncio.Queue(), asyncio.Event()
            a.put_nowait(5)
            async with asyncio.TaskGroup() as group:
                group.create_task(relay(a, b, stop))
                group.create_task(relay(b, a, stop))
                group.create_task(asyncio.Semaphore(0).acquire())
                await stop.wait()

        world.spawn("server", server)
        world.spawn("blocking", queue.Queue().get)
        world.spawn("for ever", lambda: asyncio.get_event_loop().run_forever())
        world.run()

    passes(subject)


def test_waiting_for_a_lock_whose_holder_will_move_is_no_deadlock():
    def subject(world):
        lock = asyncio.Lock()

        async def hold():
            async with lock:
                await asyncio.sleep(100)

        world.spawn("one", hold)
        world.spawn("two", hold)
        world.run(10)

    passes(subject)


@pytest.mark.parametrize("semaphore", [asyncio.Semaphore, anyio.Semaphore])
def test_a_leaked_permit_is_noted(semaphore):
    def leaky(world):
        async def main():
            permits = semaphore(1)
            for _ in range(2):
                await permits.acquire()
                try:
                    world.store.append("s", ew.Event("A"))
                except ew.Unavailable:
                    continue
                permits.release()

        world.spawn("p", main)
        world.run()

    assert passes(leaky).notes == ()
    assert "still waiting in Semaphore.acquire()" in passes(leaky, ew.FaultDraw("reject")).notes[0]
