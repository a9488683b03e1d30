"""Judging again from a store, and the `events` check on a saved one."""

import json

import pytest

import elsewhen as ew
from tests.postconditions.support import field, file, result_of, run, status_of, write_spec


def test_a_saved_store_is_judged_again_without_the_files(tmp_path):
    (tmp_path / "data").write_text('{"v": 5}')
    spec, store = write_spec(tmp_path, field("lt", 9)), tmp_path / "seen.db"
    first = run("verify", spec, "--json", "--record", store)
    (tmp_path / "data").unlink()
    assert first.code == 0
    assert run("verify", spec, "--json", "--recorded", store) == first

    stricter = run("verify", write_spec(tmp_path, field("lt", 3)), "--json", "--recorded", store)
    assert (stricter.code, stricter.results[0]["observed"]) == (1, 5)

    elsewhere = run("verify", write_spec(tmp_path, field("lt", 9, path="other")), "--recorded", store)
    assert (elsewhere.code, "holds no observations" in elsewhere.err) == (2, True)


def test_the_verdict_is_an_invariant_over_the_last_complete_round(tmp_path):
    spec = ew.load_spec(write_spec(tmp_path, file(exists=True), file(path=".", exists=True)))
    store = ew.MemoryStore()
    assert (spec(store).outcome, spec(store).missing) == ("UNKNOWN", ("observations",))
    ew.verify(spec, store=store)
    assert spec(store) == ew.Verdict("postcondition.task", "FAIL", ["observed:task:c0"], "c0: data does not exist")

    (tmp_path / "data").touch()
    later = ew.MemoryStore()
    ew.verify(spec, store=later)
    *observations, closing = (ew.Event(record.kind, record.payload) for record in later.read_all())
    store.append("$observations", *observations)
    assert spec(store).outcome == "FAIL"
    store.append("$observations", closing)
    assert spec(store).outcome == "PASS"


def test_observations_of_a_later_format_are_refused(tmp_path):
    spec, store = ew.load_spec(write_spec(tmp_path, file(exists=False))), ew.MemoryStore()
    ew.verify(spec, store=store)
    store.append("$observations", ew.Event("Observed", store.read_all()[0].payload | {"format": 2}))
    with pytest.raises(ew.InputError, match="format 2"):
        spec.report(store)


def test_an_observation_holds_facts_and_no_path_of_this_machine(tmp_path):
    (tmp_path / "data").write_text('{"v": 5, "other": "private"}')
    store = ew.MemoryStore()
    ew.verify(ew.load_spec(write_spec(tmp_path, field("lt", 3), file(path="../x", exists=True))), store=store)
    payloads = [record.payload for record in store.read("$observations")]
    assert payloads[0]["seen"] == {"value": 5}
    assert str(tmp_path.parent) not in json.dumps(payloads)


@pytest.fixture
def saved(tmp_path):
    with ew.SqliteStore(tmp_path / "data") as store:
        store.commit(ew.Write("craft", ew.Event("Mode", {"mode": "off", "by": {"id": 1}}), time_ns=0))
        store.append("craft", ew.Event("Mode", {"mode": "safe", "by": {"id": 2}}))
        store.append("ground", ew.Event("Note", {"mode": None}))
        store.append("$view/agent", ew.Event("Mode", {"mode": "a delivery, not truth"}))
    return tmp_path


def events(operator, value, **keys):
    return {"type": "events", "path": "data", "operator": operator, "value": value, **keys}


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (events("eq", 3), "PASS"),
        (events("eq", 2, kind="Mode"), "PASS"),
        (events("eq", 2, stream="ground"), "FAIL"),
        (events("eq", 0, kind="Fault"), "PASS"),
        (events("eq", 1, where={"by.id": 2, "mode": "safe"}), "PASS"),
        (events("eq", 0, where={"mode": False}), "UNKNOWN"),
        (events("eq", "safe", kind="Mode", field="mode", max_age_seconds=3600), "PASS"),
        (events("eq", "off", kind="Mode", field="mode"), "FAIL"),
        (events("eq", "off", where={"by.id": 1}, field="mode", max_age_seconds=3600), "FAIL"),
        (events("ne", "off", kind="Fault", field="mode"), "FAIL"),
        (events("ne", "off", kind="Mode", field="absent"), "FAIL"),
        (events("eq", 0, path="absent"), "FAIL"),
        ({"type": "events", "operator": "eq", "value": 0}, "UNKNOWN"),
    ],
)
def test_events_of_a_saved_store(saved, check, status):
    before = (saved / "data").read_bytes()
    assert status_of(saved, check) == status
    assert (saved / "data").read_bytes() == before
    assert not (saved / "absent").exists()


@pytest.mark.parametrize("data", ["", "not a database" * 100], ids=["empty", "text"])
def test_a_file_that_is_no_store_does_not_count_as_having_no_events(tmp_path, data):
    result = result_of(tmp_path, events("eq", 0), data=data)
    assert result["status"] == "UNKNOWN"
    assert str(tmp_path) not in result["error"]
