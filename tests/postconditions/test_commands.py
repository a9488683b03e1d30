"""`verify`, `verify-report`, and the forms that `validate`, `init` and `demo` use."""

import json
import subprocess
import sys

import pytest

import elsewhen as ew
from elsewhen.cli import postcondition_forms as forms
from elsewhen.postconditions import is_sealed, report_text, seal_report
from elsewhen_files.documents import parse_document
from tests.postconditions.support import field, file, python, run, write_spec

PASSING, FAILING, UNCERTAIN = file(exists=False), file(exists=True), file(path="..", exists=True)
OPTIONAL = {"required": False}


@pytest.mark.parametrize(
    ("checks", "code", "last_line"),
    [
        ([PASSING, FAILING | OPTIONAL, UNCERTAIN | OPTIONAL], 0, "VERIFIED: 1 of 1 required checks pass"),
        ([UNCERTAIN, FAILING, PASSING], 1, "NOT_VERIFIED: 1 of 3 required checks pass"),
        ([PASSING, UNCERTAIN], 2, "UNCERTAIN: 1 of 2 required checks pass"),
    ],
)
def test_required_checks_decide(tmp_path, checks, code, last_line):
    spec = write_spec(tmp_path, *checks)
    ran = run("verify", spec)
    assert (ran.code, ran.out.splitlines()[-1]) == (code, last_line)
    assert bool(ew.verify(ew.load_spec(spec))) == (code == 0)


def test_waiting_reruns_everything_until_verified(tmp_path):
    third_time = python("f = open('count', 'a'); f.write('x'); print(f.tell())", stdout_contains="3")
    words = "--wait", 600, "--poll-interval", 0.001, "--allow-command", "--json"
    ran = run("verify", write_spec(tmp_path, third_time, FAILING | OPTIONAL), *words)
    assert (ran.code, json.loads(ran.out)["attempts"]) == (0, 3)


def test_waiting_ends_at_the_deadline_not_at_the_next_poll(tmp_path):
    assert run("verify", write_spec(tmp_path, FAILING), "--wait", 0.05, "--poll-interval", 1e300).code == 1


@pytest.mark.parametrize("flag", ["--wait=-1", "--wait=nan", "--wait=inf", "--poll-interval=0", "--root="])
def test_bad_flags_are_refused(tmp_path, flag):
    ran = run("verify", write_spec(tmp_path, PASSING), flag)
    assert (ran.code, ran.out) == (2, "")


def test_printed_values_cannot_drive_a_terminal(tmp_path):
    (tmp_path / "data").write_text(json.dumps({"v": "\x1b[2J\x9b1m\u202e\nVERIFIED"}))
    spec = write_spec(tmp_path, field("eq", "x"), file(path="\x1b[2J", exists=True))
    for flags in ([], ["--json"]):
        assert all(line.isprintable() for line in run("verify", spec, *flags).out.split("\n"))
    assert len(run("verify", spec).out.splitlines()) == 4


def test_a_report_never_replaces_its_specification(tmp_path):
    spec = write_spec(tmp_path, PASSING)
    assert run("verify", spec, "--report", spec).code == 2
    assert run("verify", spec).code == 0


def test_the_verdict_is_printed_even_if_the_report_cannot_be_written(tmp_path):
    ran = run("verify", write_spec(tmp_path, PASSING), "--report", tmp_path)
    assert (ran.code, "VERIFIED" in ran.out, "cannot be written" in ran.err) == (2, True, True)


def test_an_edited_report_is_caught_by_both_tools(tmp_path, peer):
    path = tmp_path / "new" / "report.json"
    run("verify", write_spec(tmp_path, file(path="é", exists=True)), "--report", path)
    assert run("verify-report", path).code == run("verify-report", path, tool=peer).code == 0
    path.write_text(path.read_text().replace("NOT_VERIFIED", "VERIFIED"))
    assert run("verify-report", path).code == run("verify-report", path, tool=peer).code == 1


@pytest.mark.parametrize(
    ("text", "code"),
    [("[]", 1), ("{}", 1), ('{"report_sha256": 1}', 1), ("x", 2), ('{"a": 1, "a": 1}', 2), ("[1e999]", 2)],
)
def test_what_is_not_a_sealed_report(tmp_path, text, code):
    (tmp_path / "report.json").write_text(text)
    assert run("verify-report", tmp_path / "report.json").code == code


def test_any_record_can_be_sealed_and_resaved(tmp_path):
    sealed = seal_report({"worlds": 3, "draws": [{"kind": "é", "rate": 1e-07}]})
    assert seal_report(sealed) == sealed
    assert not is_sealed(sealed | {"worlds": 4})
    (tmp_path / "search.txt").write_text(report_text(sealed), encoding="utf-16", newline="\r\n")
    assert run("verify-report", tmp_path / "search.txt").code == 0


def test_a_large_value_is_shortened_in_the_report(tmp_path):
    (tmp_path / "data").write_text(json.dumps({"v": "x" * 500_000}))
    ran = run("verify", write_spec(tmp_path, field("ne", "y")), "--json")
    assert ran.code == 0
    assert len(ran.out) < 2000


def test_verify_loads_nothing_that_its_checks_do_not_need(tmp_path):
    script = "import sys; from elsewhen.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    words = [sys.executable, "-c", script, "verify", write_spec(tmp_path, PASSING)]
    loaded = set(subprocess.run(words, capture_output=True, text=True, timeout=60).stderr.split())
    assert "yaml" in loaded
    assert not loaded & {"apsw", "cattrs", "csv", "elsewhen.api", "greenlet", "http", "rich", "socket", "subprocess"}


@pytest.mark.parametrize(("scenario", "code"), [("verified", 0), ("partial", 1)])
def test_demo(capsys, scenario, code):
    assert forms.run_demo(scenario) == code
    assert f"{3 - code} of 3 required checks pass" in capsys.readouterr().out


def test_the_starter_fails_until_the_job_is_done(tmp_path, peer):
    spec = tmp_path / forms.STARTER_PATH
    spec.write_text(forms.STARTER_SPEC)
    assert forms.validate_spec(spec) == "postconditions of nightly-export, 2 checks"
    assert run("verify", spec).code == 1
    (tmp_path / "export.json").write_text('{"rows": 12}')
    assert run("verify", spec).code == run("verify", spec, tool=peer).code == 0


@pytest.mark.parametrize(
    ("text", "answer"), [(forms.STARTER_SPEC, True), ("task: t", True), ("roles: []", False), ("[checks]", False)]
)
def test_a_specification_is_recognised(text, answer):
    assert forms.is_spec(parse_document(text)) == answer
