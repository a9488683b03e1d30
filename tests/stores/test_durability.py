"""Short forms of the trials in bench/durability.py."""

import subprocess
import sys

import apsw
import pytest

from bench.durability_disk import break_disk, lose_power
from bench.durability_ledger import Violation, audit, commit_next, recover
from bench.durability_processes import kill_writers, race
from elsewhen_spi import Event, InputError
from elsewhen_stores import MemoryStore
from tests.conftest import ROOT
from tests.stores.files import sql


def test_killed_writers_lose_nothing(tmp_path):
    assert kill_writers(tmp_path, 4) >= 4


def test_power_losses_lose_nothing(tmp_path):
    assert lose_power(tmp_path, 60) >= 60


def test_the_power_trial_catches_a_disk_that_does_not_sync(tmp_path):
    with pytest.raises((Violation, InputError)):
        lose_power(tmp_path, 60, honest=False)


@pytest.mark.parametrize(
    ("error", "operations"),
    [(apsw.FullError, {"write"}), (apsw.IOError, {"sync"}), (apsw.IOError, {"read"}), (apsw.IOError, {"write"})],
)
def test_the_store_works_again_after_its_disk_fails(tmp_path, error, operations):
    assert break_disk(tmp_path, error, operations, stride=3 if "write" in operations else 1) >= 10


def test_the_store_works_again_after_the_system_refuses_it_space(tmp_path):
    code = """
import resource, sys
from bench.durability_ledger import audit, commit_next
from elsewhen_spi import Unavailable
from elsewhen_stores import SqliteStore

store, done, limits = SqliteStore(sys.argv[1]), 0, resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
try:
    for done in range(1000):
        commit_next(store, done)
except Unavailable:
    done = audit(store, done)
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
commit_next(store, done)
print(done + 1)
"""
    done = int(subprocess.check_output([sys.executable, "-c", code, tmp_path / "x.db"], cwd=ROOT))
    assert 1 < done < 100
    assert recover(tmp_path / "x.db", done) == done + 1


def test_four_processes_create_a_file_and_race_on_it(tmp_path):
    race(tmp_path, 40, files=5)
    assert sql(tmp_path / "4.db", "SELECT count(DISTINCT id), max(version) FROM events") == [(40, 40)]


def test_the_audit_notices_a_lost_commit_and_a_partial_one():
    store = MemoryStore()
    commit_next(store, 0)
    with pytest.raises(Violation, match="2 commits were acknowledged"):
        audit(store, 2)
    store.append("entries", Event("Entry"))
    with pytest.raises(Violation, match="partly visible"):
        audit(store, 1)
