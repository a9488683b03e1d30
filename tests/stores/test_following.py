"""A read-only store follows writers, with or without the right to write."""

import os
import queue
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from elsewhen_spi import Event, InputError
from elsewhen_stores import MemoryStore, SqliteStore
from elsewhen_stores.sqlite import guest as sqlite_guest
from elsewhen_stores.sqlite import save_copy
from tests.stores.files import sql

WRITE = "import sys, elsewhen as ew\nwith ew.SqliteStore(sys.argv[1]) as s: s.append('s', *[ew.Event('E')] * 300)"
FOLLOW = """
import os, sys, time
from elsewhen_stores import SqliteStore
import elsewhen_files.hints, logging
os.setuid(65534)
store, seen, goal = SqliteStore(sys.argv[1], read_only=True), [], int(sys.argv[2])
subscription = store.subscribe("s", seen.append)
print(flush=True)
count = 0
while count < goal or len(seen) < goal:
    with SqliteStore(sys.argv[1], read_only=True) as fresh:
        for records in (store.read("s"), fresh.read_all()):
            assert [r.version for r in records] == list(range(1, len(records) + 1)) and len(records) % 10 == 1
            assert len(records) >= count and subscription.error is None
            count = len(records)
assert seen == store.read("s")
"""


def write(path, count=1):
    with SqliteStore(path) as store:
        store.append("s", *[Event("E", {"padding": "x" * 300})] * count)


@pytest.fixture(params=["owner", "guest"])
def either(request, monkeypatch):
    monkeypatch.setattr("elsewhen_stores.sqlite.store.may_write", lambda path: request.param == "owner")


@pytest.mark.parametrize("start", ["closed", "open", "saved"])
def test_later_commits_are_seen(tmp_path, either, start):
    write(path := tmp_path / "x.db")
    if start == "saved":
        with SqliteStore(path) as store:
            save_copy(store, path := tmp_path / "saved.db")
    writer = SqliteStore(path) if start == "open" else MemoryStore()
    with SqliteStore(path, read_only=True) as reader:
        arrived = queue.Queue()
        reader.subscribe("s", arrived.put)
        writer.close()
        for version in range(1, 5):
            assert len(reader.read("s")) == len(reader.read_all()) == arrived.get(timeout=30).version == version
            sql(path, "PRAGMA wal_checkpoint(PASSIVE)")
            write(path)


def test_a_read_that_a_writer_overtakes_is_made_again(tmp_path):
    write(path := tmp_path / "x.db")
    guest, counts = sqlite_guest.Guest(path, "x.db"), []

    def read(connection):
        counts.append(connection.execute("SELECT count(*) FROM events").get)
        if len(counts) == 1:
            subprocess.run([sys.executable, "-c", WRITE, path], check=True)
        return counts[-1]

    assert (guest.look(read), counts) == (301, [1, 301])
    guest.close()


def test_a_replaced_file_is_an_error(tmp_path, either):
    save_copy(MemoryStore(), path := tmp_path / "x.db")
    with SqliteStore(path, read_only=True) as reader:
        save_copy(MemoryStore(), path)
        with pytest.raises(InputError, match="was replaced"):
            reader.read("s")


@pytest.fixture
def public():
    if os.geteuid():
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        write(path := Path(folder, "x.db"))
        path.chmod(0o644)
        yield path


@pytest.mark.parametrize("mode", [0o755, 0o777], ids=oct)
def test_another_user_follows_writers_that_come_and_go(public, mode, rounds=60):
    public.parent.chmod(mode)
    command = [sys.executable, "-c", FOLLOW, public, str(1 + 10 * rounds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            follower.stdout.readline()
            for turn in range(rounds):
                write(public, 10)
                if turn % 7 == 3:
                    sql(public, "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE)")
            assert follower.wait(60) == 0
        finally:
            follower.kill()
    assert {file.stat().st_uid for file in public.parent.iterdir()} == {0}


def test_a_log_that_cannot_be_read_is_an_error(public):
    with SqliteStore(public) as writer:
        writer.append("s", Event("E"))
        os.chmod(f"{public}-wal", 0o600)
        done = subprocess.run([sys.executable, "-c", FOLLOW, public, "1"], capture_output=True, text=True, timeout=60)
    assert "cannot be followed without write access" in done.stderr
