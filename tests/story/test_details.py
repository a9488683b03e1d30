"""Reads and log records in a story."""

import asyncio
import copy
import io
import logging
import re
import sys
import threading
import weakref
from contextlib import nullcontext
from decimal import Decimal

import pytest

import elsewhen as ew
from elsewhen.inner_seam import SERVER_CALL, seam_of
from elsewhen.report.muting import muted
from elsewhen.report.story import tell
from elsewhen.world.details import keeper
from elsewhen.world.run import trace_of
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import set_up
from elsewhen_stores.faults.injector import Faults
from tests.page.subjects import counter
from tests.story.telling import SECOND, lines_of, story_of


@pytest.fixture
def log():
    """A logger that nothing else hears."""
    logger = logging.Logger("shop", logging.INFO)
    logger.addHandler(logging.NullHandler())
    return logger


def failing(work):
    def subject(world):
        world.spawn("app", work, world)
        world.run()
        raise AssertionError

    return subject


def logged(work):
    return [line.partition(" logs ")[2] for line in story_of(failing(work)) if " logs " in line]


def searched(subject, draws=()):
    with session():
        return run_world(set_up(subject), Faults(draws))


@pytest.mark.parametrize("store", ["memory", "sqlite"])
def test_a_stale_read_shows_what_it_returned_and_what_was_true(store):
    lines = story_of(counter, ew.FaultDraw("stale", process="b"), store=store)
    assert lines[lines.index("! 1s b misses the newest record when reading counter") + 1 :][:2] == [
        "1s b reads counter: nothing (stale: truth also has Set(n=1))",
        "1s b appends Set(n=1) to counter (with no fault, n=2)",
    ]
    assert sum("stale:" in line for line in lines) == 1


def test_a_read_that_a_late_commit_gets_past_is_stale():
    def work(world):
        world.store.append("a", ew.Event("First"))
        world.store.append("b", ew.Event("Second"))
        world.store.read_all()

    lines = story_of(failing(work), ew.FaultDraw("late_commit"))
    assert "0s app reads the whole store: Second (stale: truth also has First)" in lines


def test_a_read_of_nothing_newer_is_not_stale_though_a_fault_struck_it():
    lines = story_of(failing(lambda world: world.store.read("a")), ew.FaultDraw("stale"))
    assert not any("stale:" in line for line in lines)


def test_a_file_read_is_shown():
    def subject(world):
        folder = ew.disk(world)
        (folder / "count").write_text("1")
        world.spawn("app", lambda: (folder / "copy").write_text((folder / "count").read_text()))
        world.run()
        raise AssertionError

    lines = story_of(subject, ew.FaultDraw("crash_after", target="copy", event="open"))
    assert lines[lines.index("What happens:") + 1 :][:2] == ["0s app opens count to read it", "0s app creates copy"]


def test_a_statement_names_its_thread():
    def subject(world):
        path = ew.fresh_database(world, "CREATE TABLE tally(n)")

        def look():
            ew.sql(world, path).execute("SELECT n FROM tally")

        world.spawn("app", lambda: (threading.Timer(1, look).start(), look()))
        world.run()
        raise AssertionError

    lines = story_of(subject)
    assert [line for line in lines if "calls" in line] == [
        "0s app calls db: SELECT tally -> nothing",
        "1s app/look#0 calls db: SELECT tally again -> nothing",
    ]


def test_a_log_record_has_its_time_process_and_strand_and_stands_in_its_place(log):
    async def work(world):
        async def pay():
            await asyncio.sleep(2)
            log.info("paying %d", 5)
            world.store.append("s", ew.Event("Paid"))
            log.debug("below the logger's level")
            log.warning("paid")

        await asyncio.create_task(pay())

    lines = story_of(failing(work))
    assert lines[lines.index("What happens:") + 1 :][:4] == [
        "2s app/pay#0 logs INFO shop: paying 5",
        "2s app/pay#0 appends Paid to s",
        "2s app/pay#0 logs WARNING shop: paid",
        "",
    ]


def test_a_search_tells_them_too_and_its_worlds_keep_none(log):
    def subject(world):
        def work():
            try:
                world.effect("send", str)()
            except ew.Unavailable:
                log.exception("giving up")
                raise AssertionError from None

        world.spawn("app", work)
        world.run()

    assert "logs ERROR shop: giving up | Unavailable" in ew.explain(ew.explore(subject, ["reject"], budget=3))
    draws = [ew.FaultDraw("reject")]
    assert trace_of(searched(subject, draws)).details is None
    assert searched(subject, draws).digest == ew.replay(subject, draws).digest


def test_a_chatty_library_does_not_drown_the_fault(log):
    chatter = {"library": logging.Logger("chatty.pool")}
    chatter["library"].addHandler(logging.NullHandler())
    exec(compile("def chat(): [library.warning('line %d', n) for n in range(300)]", "<chatty>", "exec"), chatter)

    def work(world):
        log.info("sending")
        chatter["chat"]()
        world.effect("send", str)()

    lines = story_of(failing(work), ew.FaultDraw("crash_after"))
    assert sum("chatty.pool" in line for line in lines) == 1
    assert {"! 0s app crashes", "1s app logs INFO shop: sending", "(599 more log records on the page)"} <= set(lines)
    assert len(lines) < 25


def test_past_the_limit_there_is_still_room_after_a_fault(log, monkeypatch):
    monkeypatch.setattr(keeper, "MOST_OF_A_SORT", 10)

    def work(world):
        for _ in range(30):
            log.info("tick")
        world.store.read("s")
        log.error("late")

    run = ew.replay(failing(work), [ew.FaultDraw("pause", params={"by_ns": SECOND})])
    assert "1s app logs ERROR shop: late" in lines_of(run)
    assert trace_of(run).details.left_out == 20


def test_handlers_hear_what_they_did_and_are_called_as_they_were(caplog):
    callers, logger = [], logging.getLogger("tests.story")

    class Counting(logging.Handler):
        def emit(self, record):
            frame = sys._getframe(1)
            while frame.f_code.co_filename == logging.__file__:
                frame = frame.f_back
            callers.append(frame.f_code.co_name)

    def work(world):
        assert (logging.root.handlers, logging.root.level) == before
        logger.info("too low")
        logger.warning("heard %s", "once")

    before, methods = (list(logging.root.handlers), logging.root.level), dict(vars(logging.Filterer))
    logger.addHandler(handler := Counting())
    try:
        lines = lines_of(ew.replay(failing(work)))
    finally:
        logger.removeHandler(handler)
    assert "0s app logs WARNING tests.story: heard once" in lines
    assert [(each.getMessage(), each.funcName) for each in caplog.records] == [("heard once", "work")]
    assert callers == ["work"]
    assert vars(logging.Filterer) == methods


def test_a_record_that_its_logger_filters_out_is_not_shown(log):
    log.addFilter(lambda record: "public" in record.msg)
    assert logged(lambda world: (log.info("private"), log.info("public"))) == ["INFO shop: public"]


def test_an_argument_whose_words_would_change_the_world_is_not_asked_for_them(log):
    class Order:
        def __init__(self, world):
            self.world = world

        def __str__(self):
            return f"order {self.world.store.append('lookups', ew.Event('Looked'))}"

    def work(world):
        log.info("%s costs %s: %r", Order(world), Decimal("1.50"), [KeyError("k"), ValueError(Order(world))])

    assert logged(work) == ["INFO shop: <Order> costs 1.50: [KeyError('k'), <ValueError>]"]
    assert ew.replay(failing(work)).digest == searched(failing(work)).digest
    log.addHandler(logging.StreamHandler())  # which asks in every world
    assert logged(work)[0].startswith("INFO shop: order 1 costs 1.50")


def test_a_record_that_cannot_be_formatted_breaks_nothing(log):
    assert logged(lambda world: log.info("%d", "seven")) == ["INFO shop: %d % ('seven',)"]


def test_a_records_arguments_are_not_kept_alive(log):
    class Lease:
        pass

    def work(world):
        held = weakref.ref(lease := Lease())
        log.info("%s", lease)
        del lease
        log.info("freed: %s", held() is None)

    assert logged(work)[1] == "INFO shop: freed: True"


@pytest.mark.parametrize(
    "text",
    [
        "login with password=hunter2secret",
        "connecting to postgresql://shop:hunter2secret@db/shop",
        "GET /pay?key=hunter2secret",
        "headers {'Authorization': 'Bearer hunter2secret'}",
        '{"api_key": "hunter2secret"}',
        '{"cut": "short", "token": "hunter2secret',
    ],
)
def test_credentials_are_redacted(log, text, tmp_path):
    def work(world):
        log.warning("%s", text)
        log.error("failed", exc_info=ValueError(text))

    run = ew.replay(failing(work))
    ew.write_page(run, tmp_path / "page.html")
    for told in (tell(run), (tmp_path / "page.html").read_text()):
        assert "logs WARNING shop" in told
        assert "hunter2" not in told


def test_what_a_handlers_filter_takes_out_stays_out(log):
    def hiding(record):
        record.msg, record.args = record.getMessage().replace("Ada", "***"), ()
        return True

    log.addHandler(handler := logging.StreamHandler())
    handler.addFilter(hiding)
    assert logged(lambda world: log.info("hello %s", "Ada")) == ["INFO shop: hello ***"]


def test_a_fault_in_a_librarys_own_task_names_the_line_that_waits_for_it():
    library = {"asyncio": asyncio}
    source = """
async def send(store): store.read("s")
async def request(store): await asyncio.gather(asyncio.wait_for(send(store), 5))
"""
    exec(compile(source, "<library>", "exec"), library)

    async def work(world):
        idle = asyncio.create_task(asyncio.sleep(1))
        await library["request"](world.store)
        await idle

    lines = story_of(failing(work), ew.FaultDraw("crash", op="read"))
    assert lines[lines.index("The fault:") + 2].endswith('await library["request"](world.store)')


def test_a_statement_that_ends_in_another_threads_turn_is_still_its_senders():
    def subject(world):
        seam = seam_of(world)

        def send(statement):
            with seam.operation(SERVER_CALL, "db", statement):
                pass

        def blocked():
            send("UPDATE t")
            world.sleep(5)

        def holder():
            send("COMMIT t")
            seam.tell("db", "COMMIT t")
            seam.tell("db", "UPDATE t")  # as a server does once a lock is free

        world.spawn("app", lambda: [threading.Thread(target=each).start() for each in (blocked, holder)])
        world.run()
        raise AssertionError

    assert {"0s app/holder#0 calls db: COMMIT t", "0s app/blocked#0 calls db: UPDATE t"} <= set(story_of(subject))


def test_a_lost_update_between_threads_shows_each_ones_read():
    def subject(world):
        path, notify = ew.fresh_database(world, "CREATE TABLE t(n)"), world.effect("notify", str)

        def add():
            db = ew.sql(world, path)
            db.execute("SELECT n FROM t").fetchall()
            notify()
            db.execute("UPDATE t SET n = 1")
            db.commit()

        world.spawn("app", lambda: [threading.Timer(after, add).start() for after in (0, 1)])
        world.run()
        raise AssertionError

    lines = story_of(subject, ew.FaultDraw("pause", event="UPDATE t", params={"by_ns": 2 * SECOND}))
    shown = re.findall(r"#(\d) calls db: (\w+)", "\n".join(lines))
    assert list(map(" ".join, shown)) == ["0 SELECT", "1 SELECT", "1 UPDATE", "1 COMMIT", "0 UPDATE", "0 COMMIT"]


def selling(select, parameters=lambda left: ()):
    def subject(world):
        rows = "('seats', 10, 0), ('stripe_secret_key', 'hunter2', 0)"
        path = ew.fresh_database(world, f"CREATE TABLE t(name, value, pad); INSERT INTO t VALUES {rows}")
        left = [10]

        def sell(after):
            world.sleep(after)
            db = ew.sql(world, path)
            db.execute(select, parameters(left[0])).fetchall()
            db.execute("UPDATE t SET value = 9 WHERE name = 'seats'")
            db.commit()
            left[0] -= 1

        world.spawn("a", sell, 0)
        world.spawn("b", sell, 1)
        world.run()
        raise AssertionError

    return subject


LATE_SALE = ew.FaultDraw("pause", process="a", event="UPDATE t", params={"by_ns": 2 * SECOND})


@pytest.mark.parametrize(
    ("select", "said"),
    [
        ("SELECT value FROM t LIMIT 1", "value=10 (with no fault, value=9)"),
        ("SELECT pad FROM t LIMIT 1", "pad=0"),
        ("SELECT pad FROM t WHERE value = 10", "pad=0 (with no fault, nothing)"),
        ("SELECT value + 0 AS n FROM t ORDER BY 1", "2 rows, first n=0 ([1].n=10; with no fault, [1].n=9)"),
        ("SELECT name, value FROM t WHERE name != 'seats'", 'name="stripe_secret_key", value="redacted"'),
    ],
)
def test_a_statement_shows_what_it_returned_and_how_that_differs(select, said):
    assert f"1s b calls db: SELECT t -> {said}" in story_of(selling(select), LATE_SALE)


def test_answers_to_different_questions_are_not_compared():
    subject = selling("SELECT ? AS n FROM t LIMIT 1", lambda left: (left,))
    assert "1s b calls db: SELECT t -> n=10" in story_of(subject, LATE_SALE)


def test_a_page_has_each_answer_without_its_credentials(tmp_path):
    ew.write_page(ew.replay(selling("SELECT name, value FROM t"), [LATE_SALE]), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("stripe_secret_key" in page, "hunter2" in page) == (True, False)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="a filter cannot return another record")
@pytest.mark.parametrize("is_muted", [False, True])
def test_a_record_that_a_handlers_filter_swaps_stays_swapped(monkeypatch, is_muted):
    def hide(record):
        record = copy.copy(record)
        record.args = ("****",)
        return record

    def subject(world):
        world.spawn("app", log.warning, "card %s", "4111")
        world.run()
        raise AssertionError

    log, careful, careless = logging.getLogger("cards"), logging.StreamHandler(), logging.StreamHandler(io.StringIO())
    careful.addFilter(hide)
    monkeypatch.setattr(log, "handlers", [careful, careless])
    with muted() if is_muted else nullcontext():
        run = ew.replay(subject)
    assert "0s app logs WARNING cards: card ****" in lines_of(run)
