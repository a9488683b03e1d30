import _sqlite3
import asyncio
import contextlib
import sqlite3
import sys
import threading
from sqlite3 import connect, dbapi2

import pytest

import elsewhen as ew
from tests.control.subjects import search

OLDER_CONDITION = threading.Condition()
OLDER_PLAIN_CONDITION = threading.Condition(threading.Lock())


@pytest.mark.parametrize("opening", [connect, dbapi2.connect, _sqlite3.connect, lambda path, f=connect: f(path)])
def test_sqlite_is_faulted_under_any_name_of_connect(opening):
    def subject(world):
        def pay():
            with contextlib.closing(opening(path)) as database, database:
                database.execute("INSERT INTO paid VALUES (1)")

        path = ew.fresh_database(world, "CREATE TABLE paid (n)")
        world.spawn("p", pay)
        world.run()
        with contextlib.closing(connect(path)) as database:
            assert database.execute("SELECT count(*) FROM paid").fetchone() == (1,)

    assert search(subject, budget=40, max_failures=1).outcome == "FAIL"


def test_a_connection_that_goes_round_ew_sql_is_an_escape():
    def subject(world):
        path = ew.fresh_database(world, "CREATE TABLE paid (n)")
        world.spawn("p", lambda: (world.store.read("s"), sqlite3.Connection(path).execute("SELECT 1")))
        world.run()

    report = search(subject)
    assert report.outcome == "UNKNOWN"
    assert "goes round ew.sql" in report.summary


def generator_manager(world, done):
    @contextlib.contextmanager
    def transaction():
        yield
        done.append(1)

    with world.effect("work", transaction)():
        pass


def class_manager(world, done):
    class Transaction:
        def __enter__(self):
            return self

        def __exit__(self, *error):
            done.append(1)

    with world.effect("work", Transaction)():
        pass


async def async_manager(world, done):
    @contextlib.asynccontextmanager
    async def transaction():
        yield
        done.append(1)

    async with world.effect("work", transaction)():
        pass


def generator(world, done):
    list(world.effect("work", lambda: (done.append(1) for _ in range(1)))())


async def async_generator(world, done):
    async def pages():
        yield 1
        done.append(1)

    async for _ in world.effect("work", pages)():
        pass


@pytest.mark.parametrize("kind", ["crash_after", "lost_ack"])
@pytest.mark.parametrize("work", [generator_manager, class_manager, async_manager, generator, async_generator])
def test_a_fault_after_an_effect_strikes_after_its_work(work, kind):
    def subject(world):
        done = []
        world.spawn("p", work, world, done)
        world.run()
        assert done == [1]

    report = search(subject, faults=[kind], max_failures=1)
    assert report.calm.ok
    assert "[1, 1]" in report.failures[0].explanation


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [lambda fake: fake, lambda fake: lambda: fake()], ids=["async def", "lambda"])
def test_an_effect_that_is_never_awaited_is_unknown(wrap):
    def subject(world, awaits=False):
        async def fake():
            pass

        async def work():
            call = charge()
            if awaits:
                await asyncio.sleep(1)
                await call

        charge = world.effect("charge", wrap(fake))
        world.spawn("p", work)
        world.run()

    report = search(subject)
    assert report.outcome == "UNKNOWN"
    assert "effect charge was called at tests/control/test_unfaulted_work.py" in report.summary
    assert search(lambda world: subject(world, awaits=True), budget=40).ok


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("check", [lambda: pytest.fail("twice"), lambda: exec("assert False, 'twice'")])
def test_a_process_cannot_swallow_the_assertion_of_a_fake(check, is_async):
    async def async_fake():
        check()

    def subject(world):
        async def work():
            with contextlib.suppress(AssertionError, pytest.fail.Exception):
                await world.effect("charge", async_fake if is_async else check)()

        world.spawn("p", work)
        world.run()

    (verdict,) = ew.replay(subject).verdicts
    assert (verdict.outcome, verdict.invariant) == ("FAIL", "assertion")
    assert "twice" in verdict.explanation


@pytest.mark.parametrize("condition", [OLDER_CONDITION, OLDER_PLAIN_CONDITION])
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_modules_condition_has_one_holder(condition, by_hand):
    def subject(world):
        def hold():
            with contextlib.ExitStack() as stack:
                if by_hand:
                    condition.acquire()
                    stack.callback(condition.release)
                else:
                    stack.enter_context(condition)
                entries.append(world.time())
                world.sleep(1)

        entries = []
        world.spawn("a", hold), world.spawn("b", hold)
        world.run()
        assert entries == [0, 1]

    assert ew.replay(subject).ok


@pytest.mark.parametrize(
    ("code", "draws", "outcome", "starts"),
    [(0, [], "PASS", 1), (1, [], "FAIL", 1), (1, [ew.FaultDraw("reject")], "PASS", 2)],
)
def test_sys_exit_ends_a_process_as_under_a_supervisor(code, draws, outcome, starts):
    def subject(world):
        def work():
            started.append(1)
            try:
                world.store.read("s")
            except ew.Unavailable:
                sys.exit(code)
            if not draws:
                sys.exit(code)

        world.spawn("p", work)
        world.run()

    started = []
    assert (ew.replay(subject, draws).outcome, len(started)) == (outcome, starts)


def takes_the_first_of_a_generator(world, done):
    next(world.effect("work", lambda: (done.append(1), (n for n in range(2)))[1])())


async def takes_the_first_of_an_async_generator(world, done):
    async def pages():
        done.append(1)
        yield 1
        yield 2

    await anext(world.effect("work", pages)())


@pytest.mark.parametrize("kind", ["crash_after", "lost_ack"])
@pytest.mark.parametrize("work", [takes_the_first_of_a_generator, takes_the_first_of_an_async_generator])
def test_a_fault_strikes_though_the_generator_is_never_finished(work, kind):
    def subject(world):
        world.spawn("p", work, world, done)
        world.run()

    done = []
    ew.replay(subject, [ew.FaultDraw(kind)])
    assert done == [1, 1]


def test_a_fakes_own_error_is_no_assertion_whatever_it_is_called():
    class Failed(Exception):
        pass

    def fake():
        raise Failed

    def subject(world):
        def work():
            with contextlib.suppress(Failed):
                world.effect("charge", fake)()

        world.spawn("p", work)
        world.run()

    assert ew.replay(subject).ok
