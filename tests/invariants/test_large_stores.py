"""The short form of bench/invariants.py: every built-in reads a SQLite store, after a trip through pickle."""

import pickle

import cloudpickle

import elsewhen as ew
from bench.invariants import CHECKS, fill


def test_every_built_in_passes_on_sqlite_and_keeps_nothing(tmp_path, either_size):
    checks = pickle.loads(cloudpickle.dumps(CHECKS))
    with ew.SqliteStore(tmp_path / "run.db") as store:
        fill(store, 300)
        for _ in range(2):
            assert {verdict.outcome for verdict in ew.invariants.judge(store, checks)} == {"PASS"}
    assert {(v.outcome, v.error) for v in ew.invariants.judge(ew.MemoryStore(), checks)} == {("UNKNOWN", False)}
