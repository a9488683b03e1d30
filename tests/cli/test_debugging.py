"""`points`, `--debug`, `--help`, limits, and commands that can be pasted."""

import bdb
import json
import re
import shlex
import sys

import pytest

from elsewhen.cli.main import COMMANDS, _parse
from elsewhen.report.shell import command_line
from elsewhen_stores.faults.kinds import KINDS
from tests.subjects import CRASH

DRAWS = json.dumps([CRASH.to_json()])
ACTIONS = [f"genome {action}" for action in ("extract", "challenge", "scan", "list")]


def test_every_listed_point_can_be_pasted_and_fires(elsewhen, shop):
    done = elsewhen("points", f"{shop}:fixed")
    lines = done.out.splitlines()
    assert (done.code, len(lines), done.err) == (0, 12, "elsewhen: 12 points\n")
    assert lines[2] == f"ew.{CRASH!r},  # at 0s; or crash, reject, lost_ack, pause"
    assert "partition" not in done.out  # with no network, a search does not try it
    lines += elsewhen("points", f"{shop}:fixed", "--faults=corrupt,stale").out.splitlines()[:2]
    for line in lines:
        assert len(elsewhen("replay", f"{shop}:fixed", line, "--json").json["draws"]) == 1


def test_points_of_a_faulted_world_by_kind_and_process(elsewhen, shop):
    done = elsewhen("points", f"{shop}:buggy", DRAWS, "--faults=lost_ack", "--process=worker", "--json")
    again = {"draw": CRASH.to_json() | {"kind": "lost_ack", "nth": 1}, "kinds": ["lost_ack"], "time_ns": 10**9}
    assert (done.code, done.json["points"][1]) == (0, again)
    assert "this world is FAIL" in done.err
    assert "did you mean 'worker'" in elsewhen("points", f"{shop}:buggy", "--process=wroker").err
    stale = elsewhen("points", f"{shop}:buggy", '[{"kind": "crash", "target": "chrage"}]')
    assert stale.code == 2 and 'the nearest is FaultDraw("crash", process="worker", op="call"' in stale.err


@pytest.mark.parametrize("words", [("replay", DRAWS), ("minimize", DRAWS), ("explore", "--faults=crash_after")])
def test_debug_stops_once(elsewhen, shop, monkeypatch, words):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals["order"]))
    done = elsewhen(words[0], f"{shop}:buggy", words[1], "--debug")
    assert (done.code, stops) == (1, [0])
    assert "About to happen, at 0s: worker crashes just after calling charge(0)\n" in done.err


def test_quitting_the_debugger_is_no_verdict(elsewhen, shop, monkeypatch):
    def hook():
        raise bdb.BdbQuit

    monkeypatch.setattr(sys, "breakpointhook", hook)
    done = elsewhen("replay", f"{shop}:buggy", DRAWS, "--debug")
    assert (done.code, done.out) == (2, "")
    assert done.err.endswith("elsewhen: the debugger was told to quit\n")


@pytest.mark.parametrize("command", ["", *COMMANDS, *ACTIONS])
def test_help_has_exit_codes_and_examples_that_parse(capsys, command):
    with pytest.raises(SystemExit):
        _parse([*command.split(), "--help"])
    helped = capsys.readouterr().out
    examples = re.findall(r"^  elsewhen (.*)", helped, re.MULTILINE)
    assert examples and all(example.startswith(command) and _parse(shlex.split(example)) for example in examples)
    assert re.search(r"exit codes:\n(  \d  .*\n)*  2  ", helped)
    if not command or "--faults KINDS" in helped:
        assert re.search(r"\n  crash\* +a process dies.*\n  drop +a message", helped, re.DOTALL)
        assert all(f"\n  {kind}" in helped for kind in KINDS)


def test_a_scan_takes_max_singles(elsewhen, shop):
    done = elsewhen("genome", "scan", f"{shop}:fixed", "--max-singles=2", "--budget=1", "--faults=crash")
    assert done.code == 2 and "--max-singles ended it after 2 single faults" in done.out


@pytest.mark.parametrize("words", [["explore"], ["export", "--out=x.db"], ["report"], ["genome", "extract"]])
def test_a_time_limit_says_how_to_repeat_the_search(elsewhen, shop, words):
    limited = elsewhen(*words, f"{shop}:fixed", "--time-limit=1e-9")
    assert "add --stop-after=1)" in limited.out + limited.err
    assert elsewhen(*words, f"{shop}:fixed", "--stop-after=1") == limited


def test_a_record_and_its_page_say_that_the_search_stopped_early(elsewhen, shop, tmp_path):
    elsewhen("explore", f"{shop}:fixed", "--stop-after=2", "--report=search.json")
    assert json.loads((tmp_path / "search.json").read_text())["stopped_after"] == 2
    assert "add --stop-after=2)" in elsewhen("report", "search.json", "--out=page.html").out
    assert "stopped early" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_printed_command_holds_no_absolute_path(elsewhen, shop, write, tmp_path, monkeypatch):
    write("rules.yaml", "[{id: x, version: 1, kind: decision}]")
    monkeypatch.setenv("PATH", "")
    done = elsewhen("explore", f"{tmp_path / shop}:buggy", "--max-failures=1", f"--invariants={tmp_path}/rules.yaml")
    assert re.fullmatch(r"  python -m elsewhen replay shop.py:buggy \S+ --invariants=rules.yaml", done.replay_command)
    monkeypatch.setattr(sys, "executable", str(tmp_path / ".venv/bin/python"))
    assert command_line("pytest") == ".venv/bin/python -m pytest"
