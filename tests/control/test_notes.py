import asyncio
import datetime as dt
import fcntl
import io
import logging
import os
import signal
import socket
import sqlite3
import sys
import threading
import time
import types
import zipfile
from contextlib import closing

import apsw
import httpx
import pytest

import elsewhen as ew
from elsewhen.world.uncontrolled.descriptors import DescriptorWatch
from tests.control.subjects import doing, offered, search


def lock(path):
    with open(path) as file:
        fcntl.lockf(file, fcntl.LOCK_SH)


def query(driver):
    with closing(driver(":memory:")) as connection:
        connection.execute("SELECT 1")


async def handle_on_the_loop():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, int)


FAKE = httpx.MockTransport(lambda request: httpx.Response(200))
UNFAULTED = {
    "write": ("a file that is written", lambda path: path.write_text("x")),
    "rename": ("a file that is written", lambda path: os.replace(path, path)),
    "descriptor": ("a file that is written", lambda path: os.close(os.open(path, os.O_WRONLY))),
    "read": ("a file that is read", lambda path: path.read_text()),
    "lock": ("a lock of lockf", lock),
    "sqlite3": ("a SQLite database", lambda _: query(sqlite3.connect)),
    "apsw": ("a SQLite database", lambda _: query(apsw.Connection)),
    "signal": ("the handler of SIGTERM", lambda _: signal.signal(signal.SIGTERM, print)),
    "loop's signal": ("the handler of SIGTERM", lambda _: asyncio.run(handle_on_the_loop())),
    "fake": ("a call through httpx", lambda _: httpx.Client(transport=FAKE).get("http://pay.example")),
    "time": ("the wall clock", lambda _: time.time()),
    "datetime": ("the wall clock", lambda _: dt.datetime.now()),
}


@pytest.mark.parametrize("kind", UNFAULTED)
def test_unfaulted_work_is_a_note_that_can_be_accepted(kind, tmp_path):
    (name, action), path = UNFAULTED[kind], tmp_path / "file"
    path.touch()
    report = search(doing(lambda: action(path)))
    assert report.ok
    assert any(note.startswith(f"{name} at tests/control/test_notes.py") for note in report.notes)
    assert search(doing(lambda: action(path), *offered(report.summary))).notes == ()
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_what_the_body_does_is_no_note(tmp_path):
    def subject(world):
        (tmp_path / "file").write_text(str(time.time()))
        doing(int)(world)

    assert search(subject).notes == ()


def test_a_failure_tells_its_notes_in_words_and_on_its_page(tmp_path):
    def pack():
        with zipfile.ZipFile(io.BytesIO(), "w") as archive:
            archive.writestr("a", "b")

    report = search(doing(pack))
    for found in (report, report.failures[0], report.failures[0].run):
        assert "call world.set_date" in ew.explain(found)
        ew.write_page(found, tmp_path / "page.html")
        assert "call world.set_date" in (tmp_path / "page.html").read_text()


def test_pytest_prints_the_notes_of_a_pass(pytester):
    pytester.makepyfile("""
        import time, elsewhen as ew

        @ew.test(budget=5)
        def test_it(world):
            world.spawn("p", lambda: (world.store.read("s"), time.time()))
            world.run()
    """)
    result = pytester.runpytest("-q")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*the wall clock at test_*:5 says 1970*"])


@pytest.mark.parametrize(
    "when", ["2026-03-01", "2026-03-01T02:00+02:00", dt.datetime(2026, 3, 1), dt.date(2026, 3, 1)], ids=str
)
def test_a_date_moves_every_wall_clock_and_no_other(when):
    def subject(world):
        def work():
            time.sleep(60)
            assert dt.datetime.now(dt.UTC).isoformat() == "2026-03-01T00:01:00+00:00"
            assert time.time() == time.clock_gettime(time.CLOCK_REALTIME) == 1772323260
            assert sqlite3.connect(path).execute("SELECT datetime('now')").fetchone() == ("2026-03-01 00:01:00",)
            assert world.time() == time.monotonic() == 60

        path = ew.fresh_database(world, "")
        world.spawn("p", work)
        world.set_date(when)
        world.run()

    run = ew.replay(subject)
    assert (run.error, run.notes) == (None, ())


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        (lambda world: world.set_date("March"), "an ISO date"),
        (lambda world: world.set_date(1.7e9), "an ISO date"),
        (lambda world: world.set_date("1969-12-31"), "from 1970"),
        (lambda world: world.set_date("9999-01-01"), "from 1970"),
        (lambda world: (doing(int)(world), world.set_date("2026-03-01")), "before any process"),
    ],
)
def test_a_date_that_cannot_be_set_is_refused(subject, cause):
    assert cause in str(ew.replay(subject).error)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_write_to_a_file_that_was_already_open_is_a_note(tmp_path):
    with open(tmp_path / "data", "w") as file:
        (note,) = search(doing(lambda: print("x", file=file, flush=True))).notes
        assert note.startswith("a file that is written")
        assert search(doing(int)).notes == ()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_socket_that_takes_a_closed_files_number_is_no_written_file(tmp_path):
    with (
        open(tmp_path / "a", "w") as file,
        socket.socket() as other,
        closing(DescriptorWatch(lambda _: False)) as watch,
    ):
        watch.stirred(thorough=True)
        assert list(watch.written()) == []
        print("x", file=file, flush=True)
        assert list(watch.written()) == [file.fileno()]
        print("x", file=file, flush=True)
        os.dup2(other.fileno(), file.fileno())
        assert list(watch.written()) == []


@pytest.mark.skipif(not os.path.exists("/proc/thread-self/io"), reason="the kernel does not count a thread's writes")
def test_a_file_that_somebody_else_writes_is_no_note(tmp_path):
    def write():
        while not over.is_set():
            os.write(file.fileno(), b"x")

    def until_it_grows():
        size = os.fstat(file.fileno()).st_size
        while os.fstat(file.fileno()).st_size == size:
            pass

    over = threading.Event()
    with open(tmp_path / "data", "w") as file:
        (writer := threading.Thread(target=write)).start()
        try:
            assert ew.replay(doing(until_it_grows)).notes == ()
        finally:
            over.set()
            writer.join()


def test_a_log_that_was_already_open_is_no_note(tmp_path):
    log = logging.Logger("shop")
    with closing(logging.FileHandler(tmp_path / "log")) as handler:
        log.addHandler(handler)
        assert search(doing(lambda: (log.error("x"), print("x", flush=True)))).notes == ()


def test_a_drivers_connection_that_is_older_than_the_world_is_a_note(monkeypatch):
    driver = types.ModuleType("embedded")
    source = "apilevel = '2.0'\nclass Session:\n def execute(self, sql): return sql\ndef connect(): return Session()"
    exec(source, vars(driver))
    monkeypatch.setitem(sys.modules, "embedded", driver)
    connection = driver.connect()
    (note,) = search(doing(lambda: connection.execute("DELETE FROM orders"))).notes
    assert note.startswith("a call through embedded at tests/control/test_notes.py")


def test_the_time_that_a_store_stamps_is_no_reading_of_the_users():
    def subject(world):
        world.spawn("p", lambda: world.store.append("s", ew.Event("a"), ew.Event("b")))
        world.run()

    assert search(subject).notes == ()


def test_djangos_cache_is_noted_and_every_world_finds_it_as_it_was():
    from django.core.cache.backends.locmem import LocMemCache

    cache = LocMemCache("of one test", {"TIMEOUT": None})
    cache.set_many({"hits": 0, "old": 1})

    def subject(world):
        world.spawn("p", lambda: (world.store.read("s"), cache.incr("hits")), restart=False)
        assert cache.delete("old") and cache.add("new", 1)
        world.run()
        assert cache.get("hits") <= 1

    report = search(subject)
    assert report.ok and "client django" in offered(report.summary)
    assert cache.get_many(["hits", "old", "new"]) == {"hits": 0, "old": 1}
