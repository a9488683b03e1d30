"""Reading a specification, and the schema that editors use for it."""

import json
import tempfile
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from jsonschema import Draft202012Validator

import elsewhen as ew
from tests.postconditions.documents import EVERY_KEY, altered_documents
from tests.postconditions.support import document, is_valid, write_document

SCHEMA = json.loads(files("elsewhen").joinpath("schemas/postconditions.schema.json").read_text())
EVENTS = {"type": "events", "path": "p", "stream": "s", "kind": "k", "where": {"a": 1}, "max_age_seconds": 1}
EVENTS |= {"field": "f", "operator": "gt", "value": 1}
TOP = "version: 1\ntask: t\nchecks:\n"
FINE = "  - {id: a, type: file, path: p, exists: true}\n"


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("type: file, path: p, exist: true", "did you mean 'exists'"),
        ("type: file, path: p", "asserts nothing"),
        ("type: file, path: p, contains: 404", "in quotes"),
        ("type: file, path: p, exists: true, exists: false", "repeated"),
        ("type: file, <<: {path: p}, exists: true", "merge keys"),
        ("type: json, path: p, field: f, operator: eq, value: 2024-05-01", "not a JSON value"),
        ("type: json, path: p, field: f, operator: lt, value: 1e3", "must be a number"),
        ("type: json, path: p, field: f, operator: lt, value: 1, tolerance: 1", "means nothing"),
        ("type: json, path: p, field: f, operator: between, min: 2, max: 1", "above 'max'"),
        ("type: http, url: 'file:///p', status: 200", "http or https"),
        ("type: http, url: 'http://host:port/', status: 200", "valid host and port"),
        ("type: http, url: 'http://host/', status: 200, operator: eq, value: 1", "without 'json_field'"),
        ("type: events, stream: $faults, operator: eq, value: 0", "part of the journal"),
        ("type: events, operator: eq, value: safe", "compares the count"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, check, cause):
    (tmp_path / "spec.yaml").write_text(f"{TOP}{FINE}  - {{id: b, {check}}}\n")
    with pytest.raises(ew.InputError, match=cause) as raised:
        ew.load_spec(tmp_path / "spec.yaml")
    assert raised.value.line == 5


@pytest.mark.parametrize(("rest", "cause"), [(FINE, "earlier check"), ("#" * 2**20, "1 MiB")], ids=["ids", "size"])
def test_repeated_ids_and_large_files_are_refused(tmp_path, rest, cause):
    (tmp_path / "spec.yaml").write_text(TOP + FINE + rest)
    with pytest.raises(ew.InputError, match=cause):
        ew.load_spec(tmp_path / "spec.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_specification_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "spec.yaml").write_text((TOP + FINE).replace(": t\n", ": tâche\n"), encoding=encoding, newline="\r\n")
    assert ew.load_spec(tmp_path / "spec.yaml").task == "tâche"


def test_the_schema_accepts_every_key(tmp_path):
    Draft202012Validator.check_schema(SCHEMA)
    Draft202012Validator(SCHEMA).validate(document(*EVERY_KEY, EVENTS))
    assert is_valid(write_document(tmp_path, document(*EVERY_KEY, EVENTS)))


@settings(max_examples=3 * settings.default.max_examples)
@given(content=altered_documents([*EVERY_KEY, EVENTS]))
def test_the_schema_and_the_reader_agree(content):
    check = content["checks"][0] if isinstance(content.get("checks"), list) and content["checks"] else None
    # A schema cannot tell 1.0 from 1, see NaN, or compare two keys.
    assume("1.0" not in repr(content) and "nan" not in repr(content))
    assume(not isinstance(check, dict) or (check.get("min") != 70000 and check.get("max") != -1))
    with tempfile.TemporaryDirectory() as folder:
        assert Draft202012Validator(SCHEMA).is_valid(content) == is_valid(write_document(Path(folder), content))
