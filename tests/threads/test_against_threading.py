"""Each program gives the same on real threads and in a calm world."""

import _thread
import concurrent.futures as futures
import queue
import threading
import time
from threading import Thread, Timer, get_ident

import pytest

from tests.aio.test_against_asyncio import error_of, in_a_world

POOL = futures.ThreadPoolExecutor(2, "module")


class Connection(threading.local):
    kind = "class"

    def __init__(self, name, *, port):
        self.address = name, port

    @property
    def port(self):
        return self.address[1]

    @port.setter
    def port(self, port):
        self.address = self.address[0], port


OLDER = Connection("db", port=1)


def on_a_thread(function):
    results = []
    thread = Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def a_threads_states():
    go = threading.Event()
    thread = Thread(target=go.wait, name="waiter")
    states = [error_of(thread.join), thread.is_alive(), thread.ident]
    thread.start()
    thread.join(0.001)
    states += thread.is_alive(), error_of(thread.start), thread in threading.enumerate(), thread.ident != get_ident()
    go.set()
    thread.join()
    return states, thread.is_alive(), thread in threading.enumerate(), "stopped" in repr(thread)


def a_thread_knows_itself():
    def look():
        me = threading.current_thread()
        return me.ident == get_ident(), me is threading.main_thread(), error_of(me.join)

    return look(), on_a_thread(look)


def timers_fire_or_are_cancelled():
    fired = []
    timers = [Timer(0.001, fired.append, [1]), Timer(3600, fired.append, [2])]
    for timer in timers:
        timer.start()
    timers[1].cancel()
    for timer in timers:
        timer.join()
    return fired


def a_bare_thread_runs():
    done = queue.SimpleQueue()
    ident = _thread.start_new_thread(lambda number: done.put((number, get_ident())), (), {"number": 1})
    return done.get() == (1, ident), error_of(done.get_nowait), error_of(lambda: done.get(timeout=0.001))


def each_thread_has_its_locals():
    def change(local):
        before = dict(vars(local)), local.kind
        local.port, local.kind = 2, "own"
        after = local.address, local.kind
        del local.kind
        return before, after, error_of(lambda: delattr(local, "kind")), error_of(lambda: local.absent)

    return [on_a_thread(lambda each=each: change(each)) for each in (OLDER, OLDER, Connection("new", port=3))]


def a_reentrant_lock_has_one_owner():
    lock = threading.RLock()
    with lock, lock:
        return on_a_thread(lambda: (lock.acquire(False), lock.acquire(timeout=0.001), error_of(lock.release)))


def a_modules_pool_answers():
    return list(POOL.map(abs, [-1, -2, -3])), POOL.submit(lambda: threading.current_thread().name).result()[:7]


def a_pool_keeps_its_threads_and_its_errors():
    local = threading.local()
    with futures.ThreadPoolExecutor(1, initializer=setattr, initargs=(local, "calls", [])) as pool:
        calls = [pool.submit(lambda: local.calls.append(1) or len(local.calls)) for _ in range(3)]
        failing = pool.submit(int, "x")
    done = sorted(each.result() for each in futures.as_completed(calls))
    return done, type(failing.exception()), error_of(lambda: pool.submit(int))


def waiting_work_can_be_cancelled():
    go, began = threading.Event(), threading.Event()
    with futures.ThreadPoolExecutor(1) as pool:
        first, second = pool.submit(lambda: (began.set(), go.wait())), pool.submit(int)
        began.wait()
        states = (
            first.cancel(),
            second.cancel(),
            error_of(lambda: first.result(0.001)),
            error_of(lambda: list(futures.as_completed([first], 0.001))),
        )
        go.set()
    return states, first.done(), second.cancelled()


def a_spinning_thread_lets_another_run():
    items = queue.Queue()
    Thread(target=lambda: (time.sleep(0.002), items.put(1))).start()
    while items.empty():
        pass
    (timer := Timer(0.002, int)).start()
    while not timer.finished.is_set():
        time.sleep(0)
    return items.get()


@pytest.mark.parametrize(
    "program",
    [
        a_threads_states,
        a_thread_knows_itself,
        timers_fire_or_are_cancelled,
        a_bare_thread_runs,
        each_thread_has_its_locals,
        a_reentrant_lock_has_one_owner,
        a_modules_pool_answers,
        a_pool_keeps_its_threads_and_its_errors,
        waiting_work_can_be_cancelled,
        a_spinning_thread_lets_another_run,
    ],
)
def test_it_is_the_same_in_every_world(program):
    assert in_a_world(program) == in_a_world(program) == program()


def teardown_module():
    POOL.shutdown()
