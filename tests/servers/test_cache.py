"""What is kept from run to run is what would have been made, and is ignored whenever that is in doubt."""

import os
import random
import subprocess
import sys
import time

import pytest

import elsewhen as ew
from elsewhen.adapters.servers import cache, daemons
from elsewhen.adapters.servers.binaries import NotInstalled, postgres_folder
from elsewhen.adapters.servers.cache import Entry
from elsewhen.adapters.servers.clock import compile_library
from elsewhen.adapters.servers.postgres.cluster import Cluster
from elsewhen.adapters.servers.postgres.images import packed, unpacked
from tests.servers.postgres.drivers import rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there is a cache only on Linux")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.SETTING, str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_any_damage_is_a_miss(folder):
    rng, entry = random.Random(0), Entry("test", [])
    for _ in range(100):
        entry.write(content := rng.randbytes(rng.randrange(200)))
        assert entry.read() == content
        (file,) = folder.iterdir()
        whole = bytearray(file.read_bytes())
        whole[at := rng.randrange(len(whole))] ^= rng.randrange(1, 256)
        file.write_bytes(rng.choice([whole, whole[:at]]))
        assert entry.read() is None


def test_another_program_or_input_is_a_miss(tmp_path):
    (program := tmp_path / "program").write_text("one")
    Entry("test", [program], "input").write(b"made")
    assert Entry("test", [program], "input").read() == b"made"
    assert Entry("test", [program], "other").read() is None
    program.write_text("another")
    assert Entry("test", [program], "input").read() is None


def test_an_old_entry_is_a_miss_and_the_next_write_removes_it_and_nothing_else(folder):
    Entry("old", []).write(b"made")
    (folder / "notes").write_text("the user's")
    for file in folder.iterdir():
        os.utime(file, (0, time.time() - 8 * 24 * 3600))
    assert Entry("old", []).read() is None
    Entry("new", []).write(b"made")
    assert sorted(file.name[:3] for file in folder.iterdir()) == ["new", "not"]


@pytest.mark.parametrize("opened", ["folder", "file"])
def test_what_others_can_write_to_is_not_read(folder, opened):
    (entry := Entry("test", [])).write(b"made")
    (file,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    (folder if opened == "folder" else file).chmod(0o770)
    assert entry.read() is None


@pytest.mark.parametrize("setting", ["off", "relative", "{}/file/below"])
def test_a_cache_that_is_off_or_cannot_be_made_is_empty(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(cache.SETTING, setting.format(tmp_path))
    (tmp_path / "file").touch()
    (entry := Entry("test", [])).write(b"made")
    assert entry.read() is None
    assert os.listdir(tmp_path) == ["file"]


def test_a_library_is_compiled_once_for_each_source(tmp_path, monkeypatch):
    if problem := compile_library("int one;", tmp_path / "first.so"):
        pytest.skip(problem)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: open(tmp_path / "no compiler"))  # noqa: SIM115
    assert compile_library("int one;", tmp_path / "second.so") is None
    assert (tmp_path / "second.so").read_bytes() == (tmp_path / "first.so").read_bytes()
    assert "could not be run" in compile_library("int two;", tmp_path / "third.so")


def test_a_server_is_the_same_from_initdb_from_the_cache_and_from_files_that_do_not_start(monkeypatch):
    try:
        postgres_folder()
    except NotInstalled as missing:
        pytest.skip(str(missing))

    def subject(world):
        url = ew.postgres(world)
        tables = ("pg_class", "pg_collation", "pg_database", "pg_authid")
        seen.append([rows(url, f"select t::text from {table} t") for table in tables])
        seen[-1].append(rows(url, "select gen_random_uuid()::text, random(), now()::text"))

    def on_a_new_server():
        daemons.stop_all()
        run = ew.replay(subject)
        assert run.error is None
        return run.digest, seen.pop(), len(made)

    seen, made, initdb = [], [], Cluster._initdb
    monkeypatch.setattr(Cluster, "_initdb", lambda self: made.append(self) or initdb(self))
    *plain, count = on_a_new_server()
    assert count == 1
    assert on_a_new_server() == (*plain, 1)
    entry = made[0]._cached
    entry.write(packed({**unpacked(entry.read()), "global/pg_control": b"stale"}))
    assert on_a_new_server() == (*plain, 2)
    assert on_a_new_server() == (*plain, 2)
