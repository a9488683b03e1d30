import contextlib
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import elsewhen as ew
from tests.aio.runs import passes, pause


def together(*functions):
    threads = [threading.Thread(target=each) for each in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def running(main, check=lambda: True):
    def subject(world):
        world.spawn("app", main)
        world.run()
        assert check()

    return subject


def withdrawing(*, atomic):
    def subject(world):
        def withdraw():
            with lock if atomic else contextlib.nullcontext():
                with lock:
                    is_covered = balance[0] > 0
                if is_covered:
                    with lock:
                        balance[0] -= 1

        lock, balance = threading.RLock(), [1]
        running(lambda: together(withdraw, withdraw), lambda: balance == [0])(world)

    return subject


def test_a_race_between_two_locked_blocks_is_one_pause_and_its_story_shows_the_turns():
    failure = ew.explore(withdrawing(atomic=False), max_failures=1).failures[0]
    (draw,) = failure.draws
    assert (draw.kind, draw.op, draw.target, draw.event) == (
        "pause",
        "sync",
        "withdrawing.subject.withdraw",
        "with lock:",
    )
    story = ew.explain(failure)
    assert "withdraw#0 of app is paused before tests/threads/test_races.py:" in story
    assert "withdraw#1 of app runs to its end" in story
    assert ew.explore(withdrawing(atomic=True), budget=300).ok


def test_a_draw_that_names_no_op_passes_the_new_points_by():
    assert ew.replay(withdrawing(atomic=False), [pause(1)]).unapplied


@pytest.mark.parametrize("publish", [threading.Event, queue.SimpleQueue, queue.Queue])
def test_a_thread_that_is_woken_may_go_first(publish):
    def subject(world):
        def main():
            threading.Thread(target=lambda: seen.append((take(), state[:])[1])).start()
            time.sleep(1)
            give()
            state.append("ready")

        channel, state, seen = publish(), [], []
        give, take = (
            (channel.set, channel.wait)
            if publish is threading.Event
            else (lambda: channel.put(1), lambda: channel.get())
        )
        running(main, lambda: seen == [["ready"]])(world)

    assert len(ew.explore(subject, max_failures=1).failures[0].draws) == 1


def counting(*, locked):
    def subject(world):
        def add():
            with lock:
                seen = count[0]
                count[0] = seen + 1

        world.preempt(__name__)
        count, lock = [0], threading.Lock() if locked else contextlib.nullcontext()
        running(lambda: together(add, add), lambda: count == [2])(world)

    return subject


def test_a_race_between_two_lines_is_found_with_preempt():
    (draw,) = ew.explore(counting(locked=False), max_failures=1).failures[0].draws
    assert (draw.op, draw.event) == ("line", "count[0] = seen + 1")
    assert ew.explore(counting(locked=True), budget=200).ok


@pytest.mark.parametrize("modules", [(), (5,), ("no_such_module",), ("a b",)])
def test_preempt_refuses_what_is_no_module(modules):
    assert isinstance(ew.replay(lambda world: world.preempt(*modules)).error, ew.InputError)


def test_a_deadlock_between_threads_says_who_holds_what():
    def subject(world):
        def take(first, second):
            with first, second:
                pass

        a, b = threading.Lock(), threading.Lock()
        running(lambda: together(lambda: take(a, b), lambda: take(b, a)))(world)

    failure = ew.explore(subject, max_failures=1).failures[0]
    assert "<lambda>#0 of process app waits for a lock, held by <lambda>#1 of process app," in failure.explanation


def test_threads_that_join_each_other_are_a_deadlock():
    def main():
        first = threading.current_thread()
        together(first.join)

    assert ew.replay(running(main)).verdicts[0].invariant == "deadlock"


def fail():
    raise KeyError("lost")


@pytest.mark.parametrize("start", [together, lambda work: ThreadPoolExecutor(1).submit(work)], ids=["thread", "pool"])
def test_an_error_on_a_thread_fails_the_world_unless_a_fault_caused_it(start):
    def subject(world):
        starts.clear()
        running(lambda: (starts.append(1), start(lambda: world.store.read("s"))))(world)

    starts = []
    assert "KeyError: 'lost'" in ew.replay(running(lambda: start(fail))).verdicts[0].explanation
    passes(subject, ew.FaultDraw("reject"))
    assert starts == [1, 1]


def test_a_map_is_heard_once_it_has_raised_but_no_callback_hides_an_assertion():
    def mapping():
        with ThreadPoolExecutor(2) as pool, contextlib.suppress(ValueError):
            list(pool.map(int, "ab"))

    def calling_back():
        ThreadPoolExecutor(1).submit(int).add_done_callback(lambda _: exec("assert False"))

    passes(running(mapping))
    assert ew.replay(running(calling_back)).verdicts[0].invariant == "assertion"


def test_a_read_just_after_a_locked_block_can_race():
    def subject(world):
        def take():
            with lock:
                count[0] += 1
            taken.add(count[0])

        lock, count, taken = threading.Lock(), [0], set()
        running(lambda: together(take, take), lambda: len(taken) == 2)(world)

    assert ew.explore(subject, max_failures=1).outcome == "FAIL"


def test_two_requests_of_a_wsgi_service_can_race():
    def subject(world):
        def app(environ, start):
            if not paid:
                pay(1)
            start("200 OK", [])
            return []

        paid = []
        pay = world.effect("pay", paid.append)
        service = ew.Service(lambda: app).start(world, "shop")
        for name in "ab":
            world.spawn(name, service.client(timeout=None).post, "/")
        world.run()
        assert paid == [1]

    (draw,) = ew.explore(subject, faults=["pause"], max_failures=1).failures[0].draws
    assert (draw.process, draw.op, draw.target) == ("shop", "sync", "pay")
