"""Released packages that use threads, unmodified."""

import asyncio
import subprocess
import sys
import textwrap
import threading
import time

import aiosqlite
import cachetools
import pytest
from apscheduler.schedulers.background import BackgroundScheduler

import elsewhen as ew


def caching(lock):
    def subject(world):
        def main():
            square = cachetools.cached(cachetools.TTLCache(10, 1), lock=lock and lock())(lambda n: n * n)
            square(0)
            time.sleep(2)
            for number in range(3):
                threading.Thread(target=square, args=[number]).start()

        world.preempt(cachetools)
        world.spawn("app", main)
        world.run()

    return subject


def test_cachetools_ttl_cache_needs_its_lock():
    failure = ew.explore(caching(None), max_failures=1).failures[0]
    (draw,) = failure.draws
    assert (draw.op, draw.target) == ("line", "TTLCache.expire")
    assert "KeyError" in ew.replay(caching(None), [draw]).verdicts[0].explanation
    assert ew.explore(caching(threading.Lock), budget=200).ok


def test_a_pin_survives_lines_added_above_it(tmp_path, monkeypatch):
    def subject(world):
        world.preempt("counter")
        world.spawn("app", "counter:main")
        world.run()

    source = """
        import threading
        count = 0
        def add():
            global count
            seen = count
            count = seen + 1
        def main():
            threads = [threading.Thread(target=add) for _ in "ab"]
            [each.start() for each in threads], [each.join() for each in threads]
            assert count == 2
    """
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "counter.py").write_text(textwrap.dedent(source))
    draws = ew.explore(subject, max_failures=1).failures[0].draws
    (tmp_path / "counter.py").write_text(
        "import os\n\n" + textwrap.dedent(source).replace("    seen = c", "    os.sep\n    seen = c")
    )
    assert ew.replay(subject, draws).outcome == "FAIL"


def test_a_background_scheduler_keeps_time():
    def subject(world):
        def main():
            scheduler = BackgroundScheduler(timezone="UTC")
            scheduler.add_job(ticks.append, "interval", [1], seconds=10)
            scheduler.start()
            time.sleep(65)

        ticks = []
        world.set_date("2026-03-01")
        world.spawn("app", main)
        world.run()
        assert len(ticks) == 6

    report = ew.explore(subject, budget=30)
    assert (report.outcome, report.notes) == ("PASS", ())


@pytest.mark.parametrize(("column", "outcome"), [("n", "FAIL"), ("n UNIQUE ON CONFLICT IGNORE", "PASS")])
def test_aiosqlite_is_faulted(column, outcome):
    def subject(world):
        async def main():
            async with aiosqlite.connect(path) as database:
                await database.execute("INSERT INTO paid VALUES (1)")
                await database.commit()

        path = ew.fresh_database(world, f"CREATE TABLE paid ({column})")
        world.spawn("app", lambda: asyncio.run(main()))
        world.run()
        assert ew.sql(world, path).execute("SELECT count(*) FROM paid").fetchone() == (1,)

    assert ew.explore(subject, budget=100, max_failures=1).outcome == outcome


def test_djangos_connection_dies_with_its_process():
    program = """
        import django, elsewhen as ew
        from django.conf import settings
        settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "set in each world"}})
        django.setup()
        from django.db import connection, transaction

        def subject(world):
            def main():
                with transaction.atomic(), connection.cursor() as cursor:
                    cursor.execute("INSERT OR IGNORE INTO paid VALUES (1)")

            path = settings.DATABASES["default"]["NAME"] = ew.fresh_database(world, "CREATE TABLE paid (n UNIQUE)")
            world.spawn("a", main), world.spawn("b", main)
            world.run()
            assert ew.sql(world, path).execute("SELECT count(*) FROM paid").fetchone() == (1,)

        report = ew.explore(subject, budget=100)
        assert report.ok, ew.explain(report)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True)
