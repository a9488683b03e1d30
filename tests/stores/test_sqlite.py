import multiprocessing
import os
import shutil
import subprocess
import sys
import threading

import apsw
import pytest

from elsewhen_spi import Event, InputError, StoreError, Unavailable, Write, digest
from elsewhen_stores import MemoryStore, SqliteStore
from elsewhen_stores.sqlite import file as sqlite_file
from elsewhen_stores.sqlite import save_copy
from tests.stores.files import contents, sql


def fill(path, count=200):
    with SqliteStore(path) as store:
        store.append("a", *(Event("A", {"padding": "x" * 200}) for _ in range(count)))
    return path


def crash_copy(live, path):
    """Copy an open database and its log, as a crash would leave them."""
    for suffix in ("", "-wal"):
        shutil.copy(f"{live}{suffix}", f"{path}{suffix}")


def foreign_with_a_log(path):
    live = path.parent.parent / f"{path.parent.name}.db"
    connection = apsw.Connection(str(live))
    connection.execute("PRAGMA journal_mode = WAL; CREATE TABLE events (name)").fetchall()
    crash_copy(live, path)
    connection.close()


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


UNUSABLE = {
    "text": (lambda path: path.write_text("name,total\n" * 100), "not a SQLite database"),
    "one byte": (lambda path: path.write_text("\n"), "not a SQLite database"),
    "foreign": (lambda path: sql(path, "CREATE TABLE events (name)"), "some other SQLite database"),
    "foreign with a log": (foreign_with_a_log, "some other SQLite database"),
    "newer": (lambda path: sql(fill(path), "PRAGMA user_version = 2"), "newer elsewhen: its schema is version 2"),
    "no version": (lambda path: sql(fill(path), "PRAGMA user_version = 0"), "damaged"),
    "table dropped": (lambda path: sql(fill(path), "DROP TABLE tokens"), "damaged.*tokens"),
    "index dropped": (lambda path: sql(fill(path), "DROP INDEX events_by_stream"), "damaged.*events_by_stream"),
    "hidden record": (lambda path: sql(fill(path), "UPDATE events SET position = 0 WHERE version = 9"), "below 1"),
    "halved": (lambda path: os.truncate(fill(path), 8 * 4096), "damaged"),
    "last bytes lost": (lambda path: os.truncate(fill(path), path.stat().st_size - 9), "damaged"),
    "page overwritten": (lambda path: overwrite(fill(path), 7 * 4096, b"\xff" * 4096), "damaged"),
}


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_file_is_refused_by_name_and_left_untouched(tmp_path, case, read_only):
    make, cause = UNUSABLE[case]
    make(tmp_path / "x.db")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"x.db: .*{cause}"):
        SqliteStore(tmp_path / "x.db", read_only=read_only)
    assert contents(tmp_path) == before


def test_damage_in_a_file_too_large_to_check_on_opening_is_named_when_it_is_met(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "CHECK_ON_OPEN_BYTES", 0)
    overwrite(fill(tmp_path / "x.db"), 7 * 4096, b"\xff" * 4096)
    with SqliteStore(tmp_path / "x.db") as store:
        for look in (store.read_all, store.check_file):
            with pytest.raises(InputError, match=r"x\.db: is damaged"):
                look()


def test_bytes_that_are_not_text_are_damage(tmp_path):
    sql(fill(tmp_path / "x.db"), "UPDATE events SET kind = CAST(x'ff' AS TEXT) WHERE position = 5")
    with SqliteStore(tmp_path / "x.db") as store:
        with pytest.raises(StoreError, match="is damaged"):
            store.read("a")
        assert store.append("b", Event("B")) == 1


@pytest.mark.parametrize(
    ("name", "cause"), [("", "not a file name"), ("a\0", "not a file name"), (".", "folder"), ("no/a.db", "folder")]
)
def test_a_path_that_cannot_be_a_store_is_refused(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        SqliteStore(name)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("name", ["a b.db", "100%25?mode=ro#.db", "file:x.db", "注文.db", "\udcff.db"])
def test_a_file_name_is_taken_literally(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with SqliteStore(fill(name)) as store:
        save_copy(store, f"{name}2")
    assert sorted(contents(tmp_path)) == [name, f"{name}2"]


def test_looking_creates_and_changes_nothing(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        SqliteStore(tmp_path / "missing.db", read_only=True)
    (tmp_path / "empty.db").touch()
    with pytest.raises(InputError, match="is empty"):
        SqliteStore(tmp_path / "empty.db", read_only=True)
    with SqliteStore(tmp_path / "closed.db") as store:
        store.append("a", Event("A"))
        crash_copy(tmp_path / "closed.db", tmp_path / "crashed.db")
        save_copy(store, tmp_path / "saved.db")
    before = contents(tmp_path)
    for name in ("closed.db", "crashed.db", "saved.db"):
        with SqliteStore(tmp_path / name, read_only=True) as store:
            assert [record.kind for record in store.read("a")] == ["A"]
            with pytest.raises(StoreError, match="read-only"):
                store.append("a", Event("B"))
    assert contents(tmp_path) == before
    assert not (tmp_path / "closed.db-shm").exists()


def test_a_store_in_a_folder_that_cannot_be_written_can_be_looked_at(tmp_path, monkeypatch):
    fill(tmp_path / "x.db")
    monkeypatch.setattr(os, "access", lambda *_: False)
    with SqliteStore(tmp_path / "x.db", read_only=True) as store:
        assert len(store.read("a")) == 200
        assert os.listdir(tmp_path) == ["x.db"]


def test_a_closed_store_says_so():
    store = SqliteStore(":memory:")
    store.close()
    for use in (store.read_all, lambda: store.append("a", Event("A")), lambda: store.subscribe("a", print)):
        with pytest.raises(StoreError, match="is closed"):
            use()


def test_a_lock_that_is_never_released_is_unavailable_and_then_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0.01)
    with SqliteStore(tmp_path / "x.db") as store:
        holder = apsw.Connection(str(tmp_path / "x.db"))
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable, match="locked"):
            store.append("a", Event("A"))
        holder.close()
        assert store.append("a", Event("A")) == 1


def test_a_subscription_sees_another_processes_commits(tmp_path):
    code = "import sys, elsewhen as ew; ew.SqliteStore(sys.argv[1]).append('a', ew.Event('Far'), ew.Event('Away'))"
    seen, done = [], threading.Event()
    with SqliteStore(tmp_path / "x.db") as store:
        store.subscribe("a", lambda record: (seen.append(record.kind), record.version == 2 and done.set()))
        subprocess.run([sys.executable, "-c", code, tmp_path / "x.db"], check=True)
        assert done.wait(30)
    assert seen == ["Far", "Away"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("inherits", [True, False])
def test_a_forked_child_loses_nothing_when_its_parent_closes(tmp_path, inherits):
    context = multiprocessing.get_context("fork")
    turn = context.Barrier(2, timeout=30)

    def child():
        own = store if inherits else SqliteStore(tmp_path / "x.db")
        own.append("a", Event("Before"))
        turn.wait()
        turn.wait()
        own.append("a", Event("After"))
        os._exit(0)

    with SqliteStore(tmp_path / "x.db") as store:
        store.append("a", Event("Parent"))
        process = context.Process(target=child)
        process.start()
        turn.wait()
        assert len(store.read("a")) == 2
    turn.wait()
    process.join()
    with SqliteStore(tmp_path / "x.db") as store:
        assert [record.kind for record in store.read("a")] == ["Parent", "Before", "After"]


def test_a_saved_copy_is_one_file_with_the_same_records(tmp_path):
    store = MemoryStore()
    store.commit(*(Write(f"s{n % 7}", Event("A", {"n": 2**70 + n}), time_ns=-n) for n in range(1200)))
    save_copy(store, fill(tmp_path / "x.db"))
    assert os.listdir(tmp_path) == ["x.db"]
    with SqliteStore(tmp_path / "x.db") as copy:
        assert (copy.read_all(), digest(copy)) == (store.read_all(), digest(store))
        assert copy.append("s0", Event("B")) == 173


def test_a_copy_that_fails_leaves_the_old_file(tmp_path):
    class Failing(MemoryStore):
        def select_all(self, after, limit):
            raise Unavailable

    before = contents(fill(tmp_path / "x.db").parent)
    with pytest.raises(Unavailable):
        save_copy(Failing(), tmp_path / "x.db")
    assert contents(tmp_path) == before


def test_a_copy_never_replaces_a_store_that_is_open(tmp_path):
    with SqliteStore(tmp_path / "x.db") as live:
        live.append("a", Event("A"))
        with pytest.raises(InputError, match="is in use"):
            save_copy(MemoryStore(), tmp_path / "x.db")
