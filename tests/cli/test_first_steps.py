"""demo, init and validate."""

import runpy
from pathlib import Path

import pytest

from elsewhen.scenario.samples import sample_path


def test_the_demo_finds_shrinks_and_replays(elsewhen):
    done = elsewhen("demo")
    assert done.code == 0
    assert "probe-b-withdrawn reaches pharmacy 105.645970265s late" in done.out
    assert "PASS: 105.645970264s late" in done.out


def test_the_demo_fails_if_the_bug_is_not_there(elsewhen, monkeypatch):
    monkeypatch.setattr("elsewhen.cli.demo.sample_path", lambda name: sample_path("card_fraud_immune"))
    done = elsewhen("demo")
    assert done.code == 1
    assert "the demo expected" in done.out


def test_the_service_demo(elsewhen):
    pytest.importorskip("fastapi")
    done = elsewhen("demo", "--service")
    assert done.code == 0
    assert "answers GET /decision" in done.out


def test_the_postcondition_demos_exit_as_verify_does(elsewhen):
    assert elsewhen("demo", "--scenario", "verified").code == 0
    partial = elsewhen("demo", "--scenario", "partial", "--json")
    assert (partial.code, partial.json["verdict"]) == (1, "NOT_VERIFIED")
    assert elsewhen("demo", "--json").code == 2


def test_init_writes_postconditions_and_never_overwrites(elsewhen):
    assert elsewhen("init").code == 0
    assert "postconditions" in elsewhen("validate", "worldstate.yaml").out
    Path("worldstate.yaml").write_text("mine")
    assert elsewhen("init").code == 2
    assert Path("worldstate.yaml").read_text() == "mine"
    assert elsewhen("init", "test_mine.py").code == 2


def test_the_starter_scenario_has_a_bug_to_find(elsewhen):
    assert "explore new/mine.yaml" in elsewhen("init", "--scenario", "new/mine.yaml").out
    assert elsewhen("explore", "new/mine.yaml", "--budget=20").code == 1


def test_the_starter_test_fails_until_its_advice_is_taken(elsewhen):
    elsewhen("init", "--test")
    with pytest.raises(AssertionError):
        runpy.run_path("test_orders.py")["test_each_order_is_charged_once"]()
    file = Path("test_orders.py")
    file.write_text(file.read_text().replace("charges.append(order)", "if order not in charges: charges.append(order)"))
    assert elsewhen("explore", "test_orders.py:test_each_order_is_charged_once", "--budget=50").code == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (sample_path("starter").read_text(), "scenario starter, 1 role, 2 events, 3 invariants"),
        ("invariants: [{id: a, version: '1', kind: decision}]", "1 invariant"),
        ("- {id: a, version: '1', kind: decision}", "1 invariant"),
        ("{version: 1, task: t, checks: [{id: a, type: file, path: x, exists: true}]}", "postconditions of t, 1 check"),
        ('[{"kind": "crash"}]', "a list of 1 draw"),
        ('{"version": 1, "draws": []}', "a list of 0 draws"),
        ('{"version": 1, "failures": []}', "the record of a search, 0 failures"),
    ],
)
def test_validate_tells_files_apart_by_content(elsewhen, write, text, said):
    assert elsewhen("validate", write("file.txt", text)) == (0, f"file.txt is valid: {said}\n", "")


def test_validate_reports_every_file(elsewhen, write):
    texts = ["id: a\nseed: 1", '[{"kind": "crahs"}]', "[]", "hello: world", "task: t", "invariants: [{id: a}]"]
    code, out, err = elsewhen("validate", *(write(f"{at}.yaml", text) for at, text in enumerate(texts)), "absent")
    assert (code, out) == (2, "2.yaml is valid: a list of 0 draws\n")
    assert [line.split(":")[1].strip() for line in err.splitlines()] == [f"{at}.yaml" for at in "01345"] + ["absent"]


def test_validate_takes_the_worldline_files(elsewhen, shared):
    files = [*shared.glob("worldline/scenarios/*.yaml"), shared / "worldline/invariants"]
    code, out, _ = elsewhen("validate", *files)
    assert (code, out.count("is valid")) == (0, len(files))
