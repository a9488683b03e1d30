"""One small file of each format, as each release wrote it. They never change, and must always open."""

import contextlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

import elsewhen as ew
from elsewhen.cli.main import main
from elsewhen.samples.service import approvals_service
from elsewhen.scenario.samples import sample_path
from elsewhen_spi import digest
from tests.subjects import charging

CRASH = ew.FaultDraw("crash_after", process="worker", op="call", target="charge", event="0")


FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=sorted(folder.name for folder in FORMATS.iterdir()))
def saved(request, tmp_path):
    return shutil.copytree(FORMATS / request.param, tmp_path / "saved")


def test_this_release_has_a_sample_of_every_format():
    assert set(os.listdir(FORMATS / ew.__version__)) >= set(os.listdir(FORMATS / "0.1.0"))


def test_a_genome_of_format_2_keeps_its_id_and_cause():
    path = FORMATS / "0.2.0" / "genome-2.json"
    written, genome = json.loads(path.read_text()), ew.load_genome(path)
    assert (written["version"], genome.id, genome.cause) == (2, written["id"], "stuck_lock")


def test_a_store_opens_whole_and_takes_more(saved):
    with ew.SqliteStore(saved / "store.db") as store:
        assert store.read_all() == [
            ew.Record("order-1", 1, 1, 5, "first", "Placed", {"total": 2**70, "name": "Zoë"}, {"by": "web"}),
            ew.Record("audit", 1, 2, 6, "audit:1", "Seen", [1.5, None]),
        ]
        assert digest(store) == "ee8095385c8e207a82c8cca72556a9a41cab41f235b53ac5861ef21308e8b00e"
        with pytest.raises(ew.Fenced):
            store.append("order-1", ew.Event("Paid"), token=6)
        assert store.append("order-1", ew.Event("Paid"), expected_version=1, token=7) == 2


def test_a_saved_run_is_intact_and_is_what_its_draws_replay_to(saved, capsys):
    assert main(["check", str(saved / "run.db"), "--json"]) == 1
    outcomes = {each["invariant"]: each["outcome"] for each in json.loads(capsys.readouterr().out)["verdicts"]}
    assert (outcomes["integrity"], outcomes["subject"]) == ("PASS", "FAIL")
    draws, seed = ew.load_draws(saved / "draws.json")
    assert (draws[-1], seed) == (CRASH, 3)
    with ew.SqliteStore(saved / "run.db", read_only=True) as store:
        assert store.read("$world")[-1].payload["digest"] == ew.replay(charging(orders=2), draws, seed).digest


def test_a_genome_keeps_its_id_and_reproduces(saved):
    genome = ew.load_genome(saved / "genome.json")
    assert genome.id == json.loads((saved / "genome.json").read_text())["id"]
    assert ew.challenge(genome, charging(), controls=[charging(keyed=True)]).ok


def test_a_recording_plays(saved):
    report = ew.explore(ew.load_recording(saved / "recording.db", approvals_service()), ["delay"], max_failures=1)
    assert report.failures[0].witness == ("withdrawn",)


@pytest.mark.parametrize("name", ["search.json", "postconditions.json"])
def test_a_report_keeps_its_seal(saved, name):
    assert main(["verify-report", str(saved / name)]) == 0


def test_a_search_record_replays(saved):
    assert main(["replay", str(sample_path("cold_chain")), str(saved / "search.json")]) == 1


def test_an_export_is_still_what_its_run_exports_to(saved):
    def tables(path):
        with contextlib.closing(sqlite3.connect(path)) as database:
            names = ("events", "views", "decisions", "draws")
            return {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names}

    main(["export", str(saved / "run.db"), "--out", str(saved / "again.db")])
    assert tables(saved / "again.db") == tables(saved / "export.db")
    assert len(tables(saved / "export.db")["draws"]) == 2
