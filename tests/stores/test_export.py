import json
import re
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import elsewhen as ew
from bench.durability_size import LIMIT_MEGABYTES, peak_megabytes
from elsewhen.cli.main import main
from elsewhen.report.export import TABLES
from tests.conftest import ROOT
from tests.stores.files import contents, sql
from tests.stores.saved import DOUBLE_CHARGE, LATE_ORDER, auditor, save, shop

SHOP = "shop_target.py:shop"
PAGE = (ROOT / "docs" / "saved-runs.md").read_text(encoding="utf-8")
RECORDS = " UNION ALL ".join(f"SELECT position FROM {table}" for table in TABLES if "position" in TABLES[table])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "shop_target.py").write_text("from tests.stores.saved import shop")


def export(*words):
    assert main(["export", *map(str, words), "--out", "out.db"]) == 0


def ask(query):
    return sql("out.db", query)


def test_a_saved_run_is_exported_with_each_record_in_one_table(tmp_path):
    run = save("run.db", shop, DOUBLE_CHARGE)
    before = contents(tmp_path)
    export("run.db")
    assert contents(tmp_path) == before | {"out.db": (tmp_path / "out.db").read_bytes()}
    log = run.store.read_all()
    assert ask("SELECT * FROM worlds") == [(0, "saved", "FAIL", "0", run.digest, 1, len(log))]
    assert sorted(ask(RECORDS)) == [(record.position,) for record in log]
    assert ask("SELECT payload ->> 'order' FROM events WHERE kind = 'Charged'") == [(0,), (1,), (2,)]
    assert ask("SELECT key, count(*) FROM effects WHERE ran GROUP BY key") == [("0", 1), ("1", 2), ("2", 1)]
    assert ask("SELECT kind, process, op, target, event, nth FROM draws") == [
        ("crash_after", "worker", "call", "charge", "1", 0)
    ]
    assert ask("SELECT invariant FROM verdicts WHERE outcome = 'FAIL'") == [("subject",)]
    assert ask("PRAGMA user_version") == [(1,)]


def test_views_have_their_lag_and_decisions_their_witness():
    save("run.db", auditor, LATE_ORDER, ew.FaultDraw("duplicate", event="clock:1"))
    export("run.db")
    assert ask("SELECT process, stream, version, lag_ns, copy, corrupted FROM views WHERE stream = 'orders'") == [
        ("auditor", "orders", 1, 0, 0, 0),
        ("auditor", "orders", 2, 3 * 10**9, 0, 0),
    ]
    assert ask("SELECT copy FROM views WHERE stream = 'clock'") == [(0,), (1,)]
    assert ask("SELECT rule, option, truth_option, agrees, witness FROM decisions LIMIT 1") == [
        ("enough", "false", "true", 0, '["orders:2"]')
    ]


def test_one_world_of_a_target_is_the_one_that_replay_gives():
    export(SHOP, json.dumps([DOUBLE_CHARGE.to_json()]), "--seed", 2**70)
    run = ew.replay(shop, [DOUBLE_CHARGE], seed=2**70)
    assert ask("SELECT origin, outcome, seed, digest FROM worlds") == [("replay", "FAIL", str(2**70), run.digest)]


@pytest.mark.parametrize("store", ["memory", "sqlite"])
def test_a_search_is_exported_world_by_world(store):
    export(SHOP, "--budget", 12, "--store", store)
    report = ew.explore(shop, budget=12)
    origins = ["calm", *["search"] * report.worlds, *["shrunk"] * len(report.failures)]
    assert ask("SELECT world, origin FROM worlds") == list(enumerate(origins))
    assert ask("SELECT min(world) FROM worlds WHERE outcome = 'FAIL'") == [(min(f.found_at for f in report.failures),)]
    assert ask("SELECT digest FROM worlds WHERE origin = 'shrunk'") == [(f.run.digest,) for f in report.failures]
    for query in re.search(r"```sql\n(.*?)```", PAGE, re.DOTALL)[1].split("\n\n"):
        assert ask(query)


def pinned(draw):
    """Return a target whose search, which only delays, finds nothing by itself."""
    test = "ew.test(faults=['delay'], budget=3)(lambda world: shop(world))"
    source = "import elsewhen as ew\nfrom elsewhen import FaultDraw\nfrom tests.stores.saved import shop\n"
    Path("pinned_target.py").write_text(f"{source}test = ew.pin({draw!r})({test})")
    return "pinned_target.py:test"


@pytest.mark.parametrize("store", ["memory", "sqlite"])
def test_a_pin_that_fails_is_exported_in_place_of_the_search(store):
    export(pinned(DOUBLE_CHARGE), "--store", store)
    assert ask("SELECT world, origin, outcome FROM worlds") == [(0, "calm", "PASS"), (1, "shrunk", "FAIL")]


def test_a_stale_pin_is_not_exported_as_a_pass(capsys):
    export(pinned(ew.FaultDraw("crash", target="nowhere")))
    said = capsys.readouterr().out
    assert said.startswith("UNKNOWN") and "under a pin" in said


def test_a_scenario_is_a_target():
    export(files("elsewhen.scenario.samples") / "card_fraud.yaml", "[]")
    assert ask("SELECT DISTINCT agrees FROM decisions") == [(1,)]
    assert ask("SELECT DISTINCT stream FROM journal") == [("$world",)]


def test_any_text_stays_text_and_an_odd_journal_record_is_kept_whole():
    name = "'); DROP TABLE events; -- 注文 %s"
    with ew.SqliteStore("live.db") as store:
        store.append(name, ew.Event("007", {"n": 2**70}, id="1e3"))
        for stream in ("$view/x", "$faults", "$effects", "$world"):
            store.append(stream, ew.Event("effect", ["not", "as", "documented"]))
        export("live.db")
        store.append("a", ew.Event("StillWorks"))
    assert ask("SELECT stream, kind, id, payload FROM events") == [(name, "007", "1e3", f'{{"n":{2**70}}}')]
    assert ask("SELECT count(*) FROM journal") == [(4,)]


def test_a_tampered_run_is_exported_as_failing():
    save("run.db")
    sql("run.db", "UPDATE events SET meta = '{' WHERE stream = '$view/worker'")
    export("run.db")
    assert ask("SELECT invariant, outcome FROM verdicts") == [("integrity", "FAIL")]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run.db --out run.db", "a file that this command reads"),
        (f"{SHOP} --out shop_target.py", "a file that this command reads"),
        (f"{SHOP} [] --out run.db", "is a store"),
        ("missing.db --out out.db", "missing.db: no such file"),
        ("out.db --out other.db", "not an elsewhen store"),
        ("run.db [] --out out.db", "takes draws"),
        ("run.db --seed 0 --out out.db", "--seed does not apply"),
        (f"{SHOP} [] --budget 5 --out out.db", "--budget does not apply"),
        (f"{SHOP} --workers 2 --out out.db", "--workers does not apply"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(tmp_path, capsys, words, cause):
    save("run.db")
    export("run.db")
    before = contents(tmp_path)
    assert main(["export", *words.split()]) == 2
    assert cause in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_the_page_names_every_table_and_column():
    names = {*TABLES, *(column for columns in TABLES.values() for column in columns)}
    assert {name for name in names if f"`{name}`" not in PAGE} == set()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_short_form_of_the_memory_trial(tmp_path):
    assert max(peak_megabytes(tmp_path, 2000).values()) < LIMIT_MEGABYTES
