"""explore, replay and minimize."""

import json
import signal
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

import elsewhen as ew
from elsewhen.scenario.samples import sample_path
from tests.subjects import CRASH, buggy

INLINE = json.dumps([CRASH.to_json()])
SCHEMA = json.loads(files("elsewhen").joinpath("schemas/search.schema.json").read_text())


def in_a_shell(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)


def test_the_earthquake_is_found_shrunk_and_replayed(elsewhen, shared):
    done = elsewhen("explore", shared / "worldline/scenarios/usgs_kamchatka.yaml")
    assert done.code == 1
    assert "witness: corr-us6000qw60-1\n" in done.out
    assert "The fault:\n  corr-us6000qw60-1 reaches regional_hq 41.888803047s late\n" in done.out
    again = in_a_shell(done.replay_command)
    assert again.returncode == 1
    told = done.out.splitlines()
    assert again.stdout.splitlines()[:5] == [*told[:4], f"{told[4]} (by_ns=41888803047)"]


def test_exit_codes_say_holds_fails_and_could_not_tell(elsewhen, write, shop):
    write("idle.py", "def idle(world): pass")
    passed = elsewhen("explore", f"{shop}:fixed", "--budget", 10)
    assert (passed.code, passed.out.count("\n")) == (0, 1)
    assert elsewhen("explore", f"{shop}:buggy", "--budget", 10).code == 1
    assert elsewhen("explore", "idle.py:idle").code == 2
    assert elsewhen("replay", f"{shop}:fixed", '[{"kind": "crash", "target": "gone"}]').code == 2
    assert elsewhen("minimize", f"{shop}:fixed", INLINE).code == 2


def test_the_replay_command_survives_any_name(elsewhen, write):
    file = write(
        "-it's $HOME `x`\x1b[2J é.py",
        """
        from tests.subjects import charge_orders

        def odd(world):
            assert charge_orders(world, effect="it's \\"$(exit 3)\\" \\x1b[31m\\\\ é") == [0, 1, 2]
        """,
    )
    options = ("--seed=-4", "--store=sqlite", "--max-steps=999")
    done = elsewhen("explore", "--faults=crash_after", "--max-failures=1", *options, "--", f"{file}:odd")
    assert "\x1b" not in done.out
    assert done.replay_command.endswith(" ".join(options))
    assert "FAIL: 1 world with 1 fault; seed -4" in in_a_shell(done.replay_command).stdout


def test_json_is_alone_on_stdout_and_only_the_shrunk_world_is_heard(write, elsewhen):
    write(
        "noisy.py",
        """
        import logging, os
        from tests.subjects import buggy
        print("imported")

        def noisy(world):
            print("printed")
            os.write(1, b"written\\n")
            logging.warning("logged")
            buggy(world)
        """,
    )
    for words in ("explore noisy.py:noisy --budget 9 --workers 2", f"replay noisy.py:noisy '{INLINE}'"):
        done = in_a_shell(f"{sys.executable} -m elsewhen {words} --json")
        assert json.loads(done.stdout)["outcome"] == "FAIL"
        assert done.stderr.split() == ["imported", "printed", "written", "WARNING:root:logged"]


def test_json_has_the_fields_of_the_library(elsewhen, shop):
    report = ew.explore(buggy, budget=10)
    record = elsewhen("explore", f"{shop}:buggy", "--budget", 10, "--json").json
    for name in ("outcome", "ok", "worlds", "exhausted"):
        assert record[name] == getattr(report, name)
    first, failure = record["failures"][0], report.failures[0]
    assert first["draws"] == [draw.to_json() for draw in failure.draws]
    assert (first["seed"], first["invariant"], first["found_at"]) == (0, "assertion", failure.found_at)
    run = elsewhen("replay", f"{shop}:buggy", "--draws", json.dumps(first["draws"]), "--json").json
    assert (run["outcome"], run["ok"], run["unapplied"]) == ("FAIL", False, [])
    assert (run["digest"], run["verdicts"]) == (failure.run.digest, first["verdicts"])


@pytest.mark.parametrize("sample", ["cold_chain", "card_fraud_immune"])
def test_a_record_fits_its_schema_and_shows_edits(elsewhen, sample):
    done = elsewhen("explore", sample_path(sample), "--budget", 20, "--report", "record.json", "--json")
    assert Path("record.json").read_text() == done.out
    jsonschema.validate(done.json, SCHEMA)
    assert set(done.json) == {*SCHEMA["required"], "stopped_after"}  # which an older record lacks
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(done.json | {"failures": [{"draws": []}]})
    assert elsewhen("verify-report", "record.json").code == 0
    Path("record.json").write_text(json.dumps(done.json | {"worlds": 10**6}))
    assert elsewhen("verify-report", "record.json").code == 1


def test_saved_draws_and_records_replay_with_their_seed(elsewhen, shop):
    target = f"{shop}:buggy"
    found = elsewhen("explore", target, "--seed=3", "--budget=9", "--out=draws.json", "--report=record.json", "--json")
    for file in ("draws.json", "record.json"):
        assert elsewhen("replay", target, file, "--json").json["digest"] == found.json["failures"][0]["digest"]
        assert elsewhen("replay", target, file, "--json", "--seed=0").json["seed"] == 0


def test_a_record_carries_its_step_limit(elsewhen, shop):
    elsewhen("explore", f"{shop}:fixed", "--max-steps=5", "--report=record.json")
    assert elsewhen("replay", f"{shop}:fixed", "record.json").out.startswith("FAIL: max_steps")


def test_a_pass_has_no_draws_to_save_or_replay(elsewhen, shop):
    done = elsewhen("explore", f"{shop}:fixed", "--budget=2", "--out=draws.json", "--report=record.json")
    assert "--out was not written" in done.err
    assert not Path("draws.json").exists()
    assert "found no failure" in elsewhen("replay", f"{shop}:fixed", "record.json").err


def test_replay_saves_a_store_that_check_reads(elsewhen, shop):
    assert elsewhen("replay", f"{shop}:buggy", INLINE, "--save", "run.db").code == 1
    assert elsewhen("check", "run.db").code == 1


def test_minimize_shrinks_a_list_in_place(elsewhen, shop):
    ew.save_draws("draws.json", [ew.FaultDraw("delay", event="orders:3"), CRASH, ew.FaultDraw("duplicate")], seed=2)
    assert elsewhen("minimize", f"{shop}:buggy", "draws.json", "--out", "draws.json").code == 1
    assert ew.load_draws("draws.json") == ((CRASH,), 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["replay"], "give the draws once"),
        (["replay", "[]", "--draws", "[]"], "give the draws once"),
        (["replay", "[{'kind': 'crash'}]"], "the inline draws:1"),
        (["replay", "[]", "--save", "shop.py"], "would replace a file that this command reads"),
        (["explore", "--out", "a.json", "--report", "a.json"], "another output"),
        (["explore", "--faults", "crahs"], "did you mean 'crash'"),
        (["explore", "--faults", "crash=2"], "from 0 to 1"),
        (["explore", "--budget", "0"], "budget must be"),
        (["explore", "--scheduler", " "], "needs an address"),
    ],
)
def test_bad_arguments_are_named(elsewhen, shop, words, cause):
    code, out, err = elsewhen(words[0], f"{shop}:buggy", *words[1:])
    assert (code, out) == (2, "")
    assert cause in err


def test_the_story_is_told_even_if_a_file_cannot_be_written(elsewhen, shop):
    done = elsewhen("explore", f"{shop}:buggy", "--budget=9", "--report", ".")
    assert (done.code, "@ew.pin" in done.out, "folder" in done.err) == (2, True, True)


def test_ctrl_c_prints_what_was_found(elsewhen, write):
    write(
        "slow.py",
        """
        import itertools, pathlib
        from tests.subjects import buggy
        worlds = itertools.count()

        def slow(world):
            if next(worlds) == 150:
                pathlib.Path("busy").touch()
                while True:
                    pass
            buggy(world)
        """,
    )
    words = [sys.executable, "-m", "elsewhen", "explore", "slow.py:slow"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            while process.poll() is None and not Path("busy").exists():
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            out, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, "@ew.pin" in out, out.endswith("interrupted\n")) == (1, True, True)


def test_a_dask_cluster_gives_the_same_record(elsewhen, shop):
    distributed = pytest.importorskip("distributed")
    words = ("explore", f"{shop}:buggy", "--budget=12", "--json")
    alone = elsewhen(*words).json
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert elsewhen(*words, "--scheduler", cluster.scheduler_address).json == alone
        assert cluster.scheduler.n_tasks > 0


def test_scheduler_says_how_to_get_dask(elsewhen, shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in elsewhen("explore", f"{shop}:buggy", "--scheduler", "tcp://127.0.0.1:1").err


@pytest.mark.parametrize("flag", ["--report", "--html"])
def test_minimize_replaces_its_draws_only_with_draws(elsewhen, shop, flag):
    text = '[{"kind": "drop", "event": "nowhere"}]'
    Path("draws.json").write_text(text)
    assert elsewhen("minimize", f"{shop}:buggy", "draws.json", flag, "draws.json").code == 2
    assert Path("draws.json").read_text() == text
