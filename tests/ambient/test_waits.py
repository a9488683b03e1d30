import logging
import queue
import threading
import time

import pytest

import elsewhen as ew
from tests.aio.runs import passes, pause

OLDER_THAN_ANY_WORLD = threading.Lock(), threading.RLock(), threading.Condition(), threading.Semaphore()


def event():
    shared = threading.Event()
    return shared.wait, shared.set


def lock():
    shared = threading.Lock()
    shared.acquire()
    return lambda timeout: shared.acquire(timeout=timeout), shared.release


def semaphore():
    shared = threading.Semaphore(0)
    return lambda timeout: shared.acquire(timeout=timeout), shared.release


def condition():
    shared = threading.Condition()

    def wait(timeout):
        with shared:
            return shared.wait(timeout)

    def notify():
        with shared:
            shared.notify()

    return wait, notify


def fifo():
    shared = queue.Queue()

    def get(timeout):
        try:
            return shared.get(timeout=timeout)
        except queue.Empty:
            return False

    return get, lambda: shared.put(True)


@pytest.mark.parametrize("in_body", [False, True])
@pytest.mark.parametrize("primitive", [event, lock, semaphore, condition, fifo])
def test_a_timed_wait_runs_out_or_is_satisfied_in_virtual_time(primitive, in_body):
    def subject(world):
        (wait, satisfy), seen = primitive(), []

        def waiter():
            seen.extend((wait(3600), time.time()) for _ in range(2))

        world.spawn("other", lambda: (time.sleep(5000), satisfy()))
        waiter() if in_body else world.spawn("waiter", waiter)
        world.run()
        assert (seen, world.time()) == ([(False, 3600), (True, 5000)], 5000)

    passes(subject)


@pytest.mark.parametrize("shared", OLDER_THAN_ANY_WORLD, ids=lambda shared: type(shared).__name__)
def test_a_lock_excludes_others_while_its_holder_is_paused(shared):
    def subject(world):
        def write():
            with shared:
                world.store.append("s", ew.Event("A"))

        world.spawn("slow", write)
        world.spawn("quick", write)
        world.run()
        assert [record.time_ns for record in world.store.read("s")] == [9 * 10**9] * 2

    passes(subject, pause(9, process="slow"))


def test_a_dead_consumer_does_not_swallow_an_item():
    def subject(world):
        shared, got = queue.Queue(), []

        def victim():
            world.store.subscribe("poison", print)
            shared.get()

        world.spawn("victim", victim, restart=False)
        world.spawn("survivor", lambda: got.append(shared.get()))
        world.store.append("poison", ew.Event("A"))
        world.run()
        shared.put("item")
        world.run()
        assert got == ["item"]

    passes(subject, ew.FaultDraw("crash"))


def test_a_crash_frees_a_librarys_lock_but_not_the_users_own():
    own = threading.Lock()

    def logs(world):
        handler = logging.Handler()
        handler.emit = lambda record: world.store.append("s", ew.Event("A"))
        world.spawn("p", handler.handle, logging.makeLogRecord({}))
        world.run()
        assert world.store.read("s")

    def locks(world):
        world.spawn("p", lambda: (own.acquire(), world.store.read("s"), own.release()))
        world.run()

    passes(logs, ew.FaultDraw("crash"))
    assert "held by process p since before it ended" in str(ew.replay(locks, [ew.FaultDraw("crash")]).error)
    assert not own.locked()
