import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.scenario.durations import read_offset
from elsewhen_files.documents import parse_document
from tests.scenario.building import inject, load, options, rule, write

CLEAN = """\
id: tiny
seed: 3
clock: {horizon_ns: 1m}
roles:
  - id: desk
    delivery: {base_latency_ns: 1s, drop_probability: 0, ordering: fifo}
actors:
  - id: Zoë
    role: desk
    decision_rules:
      - id: first
        at_ns: 30s
        window_ns: 30s
        when: exists(payload.level > 1, payload.country = 'NO', not_corrected)
        then: act
        otherwise: no
injects:
  - {id: 007, at_ns: 1s, source_id: a, kind: report, payload: {level: 2, country: 'NO', day: 2024-01-02}}
  - {at_ns: 2s, source_id: a, kind: correction, payload: {corrects: 007}}
  - {at_ns: 3s, source_id: a, kind: report}
transitions:
  - {id: down, kind: outage, from_ns: 40s, to_ns: 50s, roles: [desk]}
invariants:
x-anything: [goes]
"""
BUILT_IN = ["absence.no_corrupted_in_decision", "decision.consistent_with_truth", "epistemic.no_future_knowledge"]


def load_text(folder, text, encoding="utf-8"):
    path = folder / "tiny.yaml"
    path.write_bytes(text.encode(encoding))
    return ew.load_scenario(path)


def test_a_file_is_read_as_it_was_typed(tmp_path):
    subject = load_text(tmp_path, CLEAN)
    assert (subject.name, subject.default_faults) == ("tiny", ("delay", "drop", "duplicate"))
    assert [event.id for event in subject.truth] == ["007", "correction-001", "report-002"]
    assert subject.truth[0].payload["day"] == "2024-01-02"
    run = ew.replay(subject, [])
    assert options(run) == ["no"]
    assert [(verdict.invariant, verdict.outcome) for verdict in run.verdicts] == [(id, "PASS") for id in BUILT_IN]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_saved_on_windows_gives_the_same_world(tmp_path, encoding):
    saved = CLEAN.replace("30s", "30 s").replace("\n", " \r\n") + "\r\n"
    digest = ew.replay(load_text(tmp_path, CLEAN), []).digest
    assert ew.replay(load_text(tmp_path, saved, encoding), []).digest == digest


@pytest.mark.parametrize(
    ("typed", "time_ns"),
    [
        ("1500", 1500),
        ("'1500'", 1500),
        ("1500.0", 1500),
        ("1_500", 1500),
        ("1500 s", 1500 * 10**9),
        ("1500\u00a0ms", 1500 * 10**6),
        ("1.5m", 90 * 10**9),
        ("-2us", -2000),
        ("1.6ns", 2),
        ("2h", 7200 * 10**9),
        ("1700000000.000000001s", 1700000000000000001),
    ],
)
def test_times(typed, time_ns):
    assert read_offset(parse_document(typed, syntax="yaml").root) == time_ns


@pytest.mark.parametrize(
    "typed", ["true", "1.5", "'1.5'", "1,5s", "12:30", "0100", "+0100", "1e9", "5 min", ".inf", "[1]", "9999999h"]
)
def test_what_is_not_plainly_a_time_is_refused(typed):
    with pytest.raises(ew.InputError, match="nanoseconds"):
        read_offset(parse_document(typed, syntax="yaml").root)


SECOND_ACTOR = "  - {id: %s, role: desk, decision_rules: [{id: %s, at_ns: 0, window_ns: 0, when: count(), then: a, otherwise: b}]}\ninjects:"  # noqa: E501


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("id: tiny", "id: my tiny", 1, "ASCII letters"),
        ("id: tiny", "version: 2\nid: tiny", 1, "format 2"),
        ("seed: 3\n", "", 1, "'seed' is missing"),
        ("seed: 3", "seed: 3.5", 2, "a whole number"),
        ("seed: 3", "seed: 3\nseed: 4", 3, "repeated"),
        ("injects:", "inject:", 17, "did you mean 'injects'?"),
        ("horizon_ns: 1m", "horizon_ns: 1m, tick: 1s", 3, "did you mean 'tick_ns'?"),
        ("  - id: desk", "  - id: ''", 5, "a printable name"),
        ("actors:", "  - id: desk\nactors:", 7, "role id 'desk' is repeated; it is first on line 5"),
        ("base_latency_ns: 1s", "base_latency_ns: -1s", 6, "zero or more"),
        ("drop_probability: 0", "drop_probability: 1.5", 6, "from 0 to 1"),
        ("ordering: fifo", "ordering: FIFO", 6, "did you mean 'fifo'?"),
        ("role: desk", "role: dsk", 9, "unknown role 'dsk'; did you mean 'desk'?"),
        ("injects:", SECOND_ACTOR % ("Zoë", "second"), 17, "actor id 'Zoë' is repeated"),
        ("injects:", SECOND_ACTOR % ("Al", "first"), 17, "rule id 'first' is repeated"),
        ("at_ns: 30s", "at_ns: 61s", 12, "later than the horizon"),
        ("window_ns: 30s", "window_ns: -1", 13, "zero or more"),
        ("exists(", "exits(", 14, "did you mean 'exists'?"),
        ("payload.level >", "payload.levle >", 14, "did you mean 'payload.level'?"),
        ("then: act", "then:", 15, "must be text, not empty"),
        ("country: 'NO'", "country: NO", 18, "YAML reads NO as False"),
        ("level: 2,", "level: '2,5',", 18, "has a comma"),
        ("level: 2,", "level: 2,5,", 18, "the comma in 2,5"),
        ("level: 2,", "level: 2e3,", 18, "YAML reads 2e3 as text"),
        ("level: 2,", "level: -.5,", 18, "YAML reads -.5 as text"),
        ("level: 2,", "level: \u22122,", 18, "as text"),
        ("level: 2,", "level: 090,", 18, "YAML reads 090 as text"),
        ("level: 2,", "level: 045,", 18, "YAML reads 045 as 37"),
        ("level: 2,", "level: 2:30,", 18, "YAML reads 2:30 as 150"),
        ("level: 2,", "level: .nan,", 18, "not a finite number"),
        ("id: 007", "id: report-002", 20, "inject id 'report-002' is repeated"),
        ("corrects: 007", "corrects: 008", 19, "payload.corrects names an unknown event '008'"),
        ("corrects: 007", "acknowledges: x", 19, "payload.acknowledges names an unknown event"),
        ("kind: report}", "kind: report, payload: [1]}", 20, "must be a mapping"),
        ("kind: report}", "kind: report, priority: 99999999999999999999}", 20, "64 bits"),
        ("kind: outage", "kind: storm", 22, "unknown kind 'storm'"),
        ("to_ns: 50s", "to_ns: 39s", 22, "ends before it starts"),
        ("roles: [desk]", "roles: [hq]", 22, "unknown role 'hq'"),
        ("invariants:", "  - {id: down, kind: outage, from_ns: 0, to_ns: 0}", 23, "transition id 'down' is repeated"),
        ("invariants:", "invariants: [decision.consistent]", 23, "did you mean 'decision.consistent_with_truth'?"),
    ],
)
def test_each_fault_is_reported_at_its_line(tmp_path, old, new, line, cause):
    with pytest.raises(ew.InputError) as caught:
        load_text(tmp_path, CLEAN.replace(old, new, 1))
    assert cause in caught.value.cause
    assert (caught.value.path, caught.value.line) == (str(tmp_path / "tiny.yaml"), line)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("payload.level >", "payload.urgency >"),
        ("payload.level >", "payload.level.x >"),
        ("level: 2,", "level: '2',"),
        ("level: 2,", "level: 02,"),
    ],
)
def test_what_is_no_slip_loads(tmp_path, old, new):
    assert old in CLEAN
    assert ew.replay(load_text(tmp_path, CLEAN.replace(old, new)), []).ok


@pytest.mark.parametrize(
    ("asked", "injected", "outcome"),
    [
        ("reprt", "report", "UNKNOWN"),
        ("Report", "report", "UNKNOWN"),
        ("report ", "report", "UNKNOWN"),
        ("storm", "report", "PASS"),
        ("nreport", "report", "PASS"),
        ("report2", "report", "PASS"),
        ("door_locked", "door_unlocked", "PASS"),
    ],
)
def test_a_search_does_not_pass_on_a_misspelt_kind(tmp_path, asked, injected, outcome):
    subject = load(tmp_path, [inject("a", 1, injected)], [rule(f"exists(kind='{asked}')")])
    report = ew.explore(subject, faults=["drop"], budget=5)
    assert (report.outcome, "did you mean" in report.summary) == (outcome, outcome == "UNKNOWN")
    assert ew.replay(subject, []).ok


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.sampled_from(["", "-", "[]", "~", ": ", "\n", "9" * 30, "*"]))
def test_a_damaged_file_runs_or_is_refused(tmp_path_factory, start, length, patch):
    try:
        subject = load_text(tmp_path_factory.getbasetemp(), CLEAN[:start] + patch + CLEAN[start + length :])
    except ew.InputError as error:
        assert error.line >= 1
    else:
        assert ew.replay(subject, []).error is None


def declare(folder, id, most):
    folder.mkdir(parents=True, exist_ok=True)
    params = f"{{field: payload.level, max: {most}}}"
    (folder / f"{id}.yaml").write_text(f"- {{id: {id}, version: 1, kind: always, params: {params}}}")
    return folder


def outcomes(subject):
    return {verdict.invariant: verdict.outcome for verdict in ew.replay(subject, []).verdicts}


def test_declarations_are_found_beside_the_file_and_beside_its_folder(tmp_path, monkeypatch):
    declare(tmp_path / "invariants", "far", 1)
    declare(tmp_path / "invariants", "both", 1)
    declare(tmp_path / "invariants", "unlisted", 1)
    declare(tmp_path / "scenarios" / "invariants", "both", 9)
    write(tmp_path / "scenarios", [inject("a", 1, level=5)], invariants=["far", "both"])
    monkeypatch.chdir(tmp_path / "scenarios")
    subject = ew.load_scenario("scenario.yaml")
    assert outcomes(subject) == outcomes(pickle.loads(pickle.dumps(subject))) == {"both": "PASS", "far": "FAIL"}


def test_given_declarations_replace_the_nearby_ones(tmp_path):
    path = write(tmp_path, [inject("a", 1, level=5)], invariants=["cap"])
    with pytest.raises(ew.InputError, match=r"unknown invariant 'cap'.*declare it in a folder invariants/"):
        ew.load_scenario(path)
    near, other = declare(tmp_path / "invariants", "cap", 9), declare(tmp_path / "other", "cap", 1)
    assert outcomes(ew.load_scenario(path, invariants=other)) == {"cap": "FAIL"}
    assert outcomes(ew.load_scenario(path, invariants=[str(other / "cap.yaml")])) == {"cap": "FAIL"}
    with pytest.raises(ew.InputError, match="both named 'cap'"):
        ew.load_scenario(path, invariants=[near, other])
    with pytest.raises(ew.InputError, match="not 5"):
        ew.load_scenario(path, invariants=5)


def test_a_function_is_checked_even_if_the_file_does_not_list_it(tmp_path):
    def never(store):
        return ew.Verdict("never", "FAIL")

    subject = ew.load_scenario(write(tmp_path, [inject("a", 1)]), invariants=[never])
    assert outcomes(subject) == dict.fromkeys(BUILT_IN, "PASS") | {"never": "FAIL"}


def test_a_source_from_which_nothing_is_listed_runs_whole(tmp_path):
    library, extra = declare(tmp_path / "library", "cap", 9), declare(tmp_path / "extra", "tight", 1)
    declare(library, "unlisted", 1)
    path = write(tmp_path, [inject("a", 1, level=5)], invariants=["cap"])
    assert outcomes(ew.load_scenario(path, invariants=[library, extra])) == {"cap": "PASS", "tight": "FAIL"}
    with pytest.raises(ew.InputError, match="replaces the folder"):
        ew.load_scenario(path, invariants=extra)
