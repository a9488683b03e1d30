"""Invariant files: what loads, and what each mistake is told."""

import inspect
import json
import pickle
from importlib.resources import files

import cloudpickle
import jsonschema
import pytest
import yaml

import elsewhen as ew
from elsewhen_invariants.library import KINDS
from tests.invariants.journals import PASS, Journal, log, said

SCHEMA = json.loads((files("elsewhen") / "schemas" / "invariants.schema.json").read_text())
LEVEL = "- {id: level, version: 1.10, kind: always, params: {field: payload.n, min: 0}}\n"


def load(folder, text):
    (folder / "checks.yaml").write_text(text)
    return ew.load_invariants(folder / "checks.yaml")


def declaration(kind, *params):
    """`kind` is on line 3, `params` on line 4, and the parameters follow."""
    return f"- id: x\n  version: 1\n  kind: {kind}\n  params:\n" + "".join(f"    {param}\n" for param in params)


def test_a_declaration_names_its_verdicts_and_survives_pickling(tmp_path):
    (check,) = pickle.loads(cloudpickle.dumps(load(tmp_path, LEVEL)))
    assert (check.id, check.version, check.kind) == ("level", "1.10", "always")
    assert said(check, log(("Read", {"n": -1}))) == ("FAIL", "run:1")
    assert said(check, log(("Read", {"n": 1}))) == PASS


def test_a_folder_is_its_yaml_files_sorted_by_id(tmp_path):
    (tmp_path / "a.yaml").write_text(LEVEL)
    (tmp_path / "b.YML").write_text("invariants:\n  - {id: first, version: 1, kind: gapless_sequence}")
    (tmp_path / "._a.yaml").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.txt").write_text("not: [yaml")
    assert [check.id for check in ew.load_invariants(tmp_path)] == ["first", "level"]
    (tmp_path / "c.yaml").write_text("\n" + LEVEL)
    with pytest.raises(ew.InputError, match=r"c\.yaml:2: the id 'level' is repeated; it is first at .*a\.yaml:1"):
        ew.load_invariants(tmp_path)


def test_a_place_with_no_invariants_is_refused(tmp_path):
    with pytest.raises(ew.InputError, match="no invariant is declared"):
        ew.load_invariants(tmp_path)
    with pytest.raises(ew.InputError, match="no invariant is declared"):
        load(tmp_path, "invariants:")
    with pytest.raises(ew.InputError, match=r"absent\.yaml"):
        ew.load_invariants(tmp_path / "absent.yaml")


def test_required_signals_come_first(tmp_path):
    (check,) = load(tmp_path, LEVEL.replace("}}", "}, required_signals: [Read, effect, decision]}"))
    store = log(("Read", {"n": -1}))
    store.effect("charge", "1")
    assert said(check, store) == ("UNKNOWN", "effect", "decision")
    store.write("$view/a", "effect")
    store.decide("a")
    assert said(check, store) == ("FAIL", "run:1")


def test_an_option_is_the_text_that_was_typed(tmp_path):
    (check,) = load(tmp_path, declaration("quorum", "option: no", "min_sources: 1"))
    made = (store := Journal()).decide("a", "no")
    assert said(check, store) == ("FAIL", made)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("invariant: []", 1, "did you mean 'invariants'"),
        ("- just text", 1, "must be a mapping"),
        ("- {id: x, kind: decision}", 1, "'version' is missing"),
        ("- {id: '', version: 1, kind: decision}", 1, "must be a name"),
        ("- {id: x, version: 1, kind: latency}", 1, "'role' is missing"),
        ("- id: x\n  version: 1\n  kind: decision\n  parms: {}", 4, "did you mean 'params'"),
        (declaration("latancy"), 3, "did you mean 'latency'"),
        (declaration("latency", "role: a", "kind: k", "bound: 5"), 7, "did you mean 'bound_ns'"),
        (declaration("latency", "role: a", "kind: k", "bound_ns: 5s"), 7, "a whole number"),
        (declaration("latency", "role: a", "kind: k", "bound_ns: -1"), 7, "zero or more"),
        (declaration("always", "field: capacity", "min: 0"), 5, "did you mean 'payload.capacity'"),
        (declaration("always", "field: paylod.n", "min: 0"), 5, "did you mean 'payload.n'"),
        (declaration("always", "field: payload.", "min: 0"), 5, "each side of every dot"),
        (declaration("always", "field: priority"), 4, "could never fail"),
        (declaration("always", "field: priority", "min: true"), 6, "a number"),
        (declaration("always", "field: priority", "max: .nan"), 6, "not a finite number"),
        (declaration("always", "field: priority", "max: 0", "min: 1"), 7, "above max"),
        (declaration("absence", "match:", "  lable: x"), 6, "did you mean 'label'"),
        (declaration("absence", "match: {payload: {level: 2,5}}"), 5, "the comma in 2,5"),
        (declaration("absence", "match: {}", "scope: decision"), 6, "did you mean 'decisions'"),
        (declaration("epistemic", "label: secret"), 5, "takes no label"),
        (declaration("epistemic", "rule: label_isolation", "role: a"), 5, "needs a role and a label"),
        (declaration("ordering", "link_fields: []"), 5, "at least one"),
        (declaration("duplicate", "use_provenance: 'false'"), 5, "true or false"),
        (declaration("quorum", "option: go", "min_sources: 0"), 6, "could never fail"),
        (declaration("one_terminal_outcome", "started: A", "terminal: [A, B]"), 6, "in both started and terminal"),
        (declaration("no_acknowledged_write_lost", "written: A"), 4, "or none"),
    ],
)
def test_a_mistake_is_told_with_its_line(tmp_path, text, line, cause):
    with pytest.raises(ew.InputError) as caught:
        load(tmp_path, text)
    assert (caught.value.path, caught.value.line) == (str(tmp_path / "checks.yaml"), line)
    assert cause in caught.value.cause


def test_the_schema_and_the_library_agree_with_the_kinds():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    cases = SCHEMA["$defs"]["declaration"]["allOf"]
    described = {case["if"]["properties"]["kind"]["const"]: case["then"]["properties"]["params"] for case in cases}
    assert described.keys() == KINDS.keys()
    for name, factory in KINDS.items():
        parameters = inspect.signature(factory).parameters
        assert getattr(ew.invariants, name) is factory
        assert described[name]["properties"].keys() == parameters.keys()
        assert described[name].get("required", []) == [key for key, p in parameters.items() if p.default is p.empty]


def test_the_schema_catches_a_wrong_parameter():
    jsonschema.validate(yaml.safe_load(LEVEL), SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(LEVEL.replace("min", "least")), SCHEMA)


@pytest.mark.parametrize("name", ["core.yaml", "extended.yaml"])
def test_the_sample_declarations_on_the_calm_port_alert(shared, name):
    path = shared / "worldline" / "invariants" / name
    jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)
    scenario = ew.load_scenario(shared / "worldline" / "scenarios" / "port_alert.yaml")
    declared = pickle.loads(cloudpickle.dumps(ew.load_invariants(path)))
    verdicts = ew.invariants.judge(ew.replay(scenario, []).store, declared)
    assert len(verdicts) == 6
    # The scenario reports no capacity.
    unproved = {"always.non_negative_capacity": "UNKNOWN"} if name == "core.yaml" else {}
    assert {verdict.invariant: verdict.outcome for verdict in verdicts if verdict.outcome != "PASS"} == unproved
