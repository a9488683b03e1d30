"""The schemas for editors agree with the loaders."""

import json
from importlib.resources import files
from typing import get_args

import attrs
import pytest
from jsonschema import Draft202012Validator

import elsewhen as ew
from elsewhen.scenario import spec
from elsewhen.scenario.samples import Sample, sample_path
from elsewhen_files.documents import load_document
from elsewhen_stores.faults.kinds import KINDS, KINDS_AT
from tests.scenario.building import document, inject
from tools.schemas import FOLDER, generate


def test_the_packaged_schemas_are_what_the_models_generate():
    packaged = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert packaged == generate(), "run `python -m tools.schemas`"


def validator(name):
    schema = json.loads((files("elsewhen") / "schemas" / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", ["Spec", "Clock", "Role", "Delivery", "Actor", "Rule", "Inject", "Transition"])
def test_the_scenario_schema_has_the_loaders_keys(name):
    schema = validator("scenario").schema
    part, fields = schema if name == "Spec" else schema["$defs"][name.lower()], attrs.fields(getattr(spec, name))
    assert set(part["properties"]) == {field.name for field in fields}
    assert set(part.get("required", ())) == {field.name for field in fields if field.default is attrs.NOTHING}


@pytest.mark.parametrize("name", get_args(Sample))
def test_our_samples_fit(name):
    assert validator("scenario").is_valid(load_document(sample_path(name)).value)


def test_worldlines_samples_fit(shared):
    paths = list((shared / "worldline" / "scenarios").glob("*.yaml"))
    assert [validator("scenario").is_valid(load_document(path).value) for path in paths] == [True] * 4


@pytest.mark.parametrize("change", [{"rols": []}, {"clock": {"horizon_ns": "1 day"}}, {"injects": [inject("a", -1)]}])
def test_a_bad_scenario_does_not_fit(change):
    assert validator("scenario").is_valid(document())
    assert not validator("scenario").is_valid(document() | change)


def test_the_draw_list_schema(tmp_path):
    check = validator("draws")
    properties = check.schema["$defs"]["draw"]["properties"]
    assert set(properties) == set(attrs.fields_dict(ew.FaultDraw))
    assert (set(properties["kind"]["enum"]), set(properties["op"]["enum"])) == (set(KINDS), {*KINDS_AT, None})
    ew.save_draws(tmp_path / "d.json", [ew.FaultDraw("delay", event="a", params={"by_ns": 1})])
    saved = load_document(tmp_path / "d.json").value
    assert check.is_valid(saved)
    assert check.is_valid(saved["draws"])
    assert not check.is_valid([{"kind": "dely"}])
