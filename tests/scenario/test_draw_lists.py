import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.scenario.schedules import parse_draws
from tests.scenario.building import SECOND, inject, load, view

DRAWS = (
    ew.FaultDraw("crash_after", process="wörker", op="call", target="charge", event="007", nth=2),
    ew.FaultDraw("delay", params={"by_ns": 2**53 + 1}),
)
TIMES = {"a": 10, "b": 20, "c": 30}
SOURCES = {"a": "radio", "b": "sensor", "c": "radio"}
LATENCIES = {"desk": 1, "hq": 5}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    injects = [*(inject(id, at, source_id=SOURCES[id], level=1) for id, at in TIMES.items()), inject("never", 200)]
    roles = [{"id": id, "delivery": {"base_latency_ns": f"{late}s"}} for id, late in LATENCIES.items()]
    return load(tmp_path_factory.mktemp("schedules"), injects, roles=roles)


def entry(op, event=None, role=None, **params):
    target = {key: value for key, value in (("event_id", event), ("role", role)) if value}
    return {"op": op, "target": target, "params": params}


def convert(subject, *entries):
    return parse_draws(json.dumps(entries), subject).draws


@pytest.mark.parametrize("draws", [DRAWS, ()])
def test_what_is_saved_loads_again(tmp_path, draws):
    ew.save_draws(tmp_path / "d.json", draws, seed=7)
    assert ew.load_draws(tmp_path / "d.json") == (draws, 7)
    assert json.loads((tmp_path / "d.json").read_bytes())["version"] == 1


def test_a_bare_array_has_no_seed(tmp_path):
    text = json.dumps([draw.to_json() for draw in DRAWS], indent="\t")
    (tmp_path / "d.json").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert ew.load_draws(tmp_path / "d.json") == parse_draws(text) == (DRAWS, None)


def test_a_bad_seed_is_not_saved(tmp_path):
    with pytest.raises(ew.InputError, match="seed"):
        ew.save_draws(tmp_path / "d.json", [], seed="7")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('{"new": 1,\n"version": 2, "draws": []}', 2, "upgrade elsewhen"),
        ('{"draws": [],\n"seed": "7"}', 2, "a whole number"),
        ('{"version": 1}', 1, "'draws' is missing"),
        ('{"kind": "drop"}', 1, "an [array] of draws"),
        ('[{"kind": "drop"},\n{"kind": "dely"}]', 2, "did you mean 'delay'?"),
        ('[{"kind": "drop",\n"proces": "a"}]', 2, "did you mean 'process'?"),
        ('[\n{"kind": "delay", "params": {"by_ns": 1.5}}]', 2, "by_ns must be an integer"),
        ('[\n{"op": "call", "target": "charge"}]', 2, "'kind' is missing"),
        ("[\n5]", 2, "must be a mapping"),
    ],
)
def test_a_bad_list_is_reported_at_its_line(text, line, cause):
    with pytest.raises(ew.InputError) as caught:
        parse_draws(text, name="--draws")
    assert cause in caught.value.cause
    assert (caught.value.path, caught.value.line) == ("--draws", line)


def test_entries_that_name_an_event_need_no_scenario():
    draws = convert(
        None, entry("reorder", "a", "desk", by_ns=5), entry("delay", "a", "desk", by_ns=-2), entry("drop", "b")
    )
    assert [(draw.kind, draw.process, draw.event, dict(draw.params)) for draw in draws] == [
        ("delay", "desk", "a", {"by_ns": 3}),
        ("drop", None, "b", {}),
    ]


def test_a_revoke_is_one_draw(scenario):
    draws = convert(scenario, {"op": "revoke", "params": {"role": "hq", "from_ns": 16 * SECOND}})
    assert [(draw.kind, draw.process, draw.event) for draw in draws] == [("revoke", "hq", "b")]


@pytest.mark.parametrize(("field", "place"), [("payload.level", "payload"), ("priority", "meta")])
def test_a_corruption_changes_the_named_field(scenario, field, place):
    run = ew.replay(scenario, convert(scenario, entry("corrupt", "a", "desk", field=field, value=9)))
    received = run.store.read("$view/desk")[0]
    fields = received.payload if place == "payload" else received.meta["meta"]
    assert fields[field.rpartition(".")[2]] == 9


def test_a_subject_that_wraps_a_scenario_serves_as_well(scenario):
    assert len(convert(SimpleNamespace(scenario=scenario), entry("drop"))) == len(TIMES) * len(LATENCIES)


def test_a_copy_can_be_named(scenario):
    entries = entry("duplicate", "a", "desk", count=2, spacing_ns=SECOND), entry("drop", "a#dup1", "desk")
    assert view(ew.replay(scenario, convert(scenario, *entries)))[:3] == [("a", 11), ("a", 13), ("b", 21)]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([entry("reorder", "a")], "reorder needs params.by_ns"),
        ([{"op": "drop", "target": {"kind": "report", "nth": 0}}], "is abstract"),
        ([entry("delya", "a")], "did you mean 'delay'?"),
        ([entry("delay", "a", by_ms=1)], "did you mean 'by_ns'?"),
        ([entry("drop", "z")], "unknown event 'z'"),
        ([entry("drop", "a", "dsek")], "did you mean 'desk'?"),
        ([entry("drop", "never")], "matches no delivery"),
        ([entry("revoke")], "needs a role"),
        ([entry("delay", "a", by_ns=-1)], "before its calm time"),
        ([entry("corrupt", "a", field="id")], "unknown field to corrupt"),
        ([entry("corrupt", "a", field="payload.x", quality=0.5)], "always 0.0"),
        ([entry("corrupt", "a", field="payload.x"), entry("delay", "a", by_ns=1)], "another fault too"),
        ([entry("duplicate", count=10**9)], "than the limit"),
    ],
)
def test_what_no_draws_can_express_is_refused(scenario, entries, cause):
    with pytest.raises(ew.InputError) as caught:
        convert(scenario, *entries)
    assert cause in caught.value.cause
    assert caught.value.line == 1


@pytest.mark.parametrize("entries", [[entry("drop")], [entry("drop", "a"), entry("delay", "a", "hq")]])
def test_other_entries_ask_for_the_scenario(entries):
    with pytest.raises(ew.InputError, match="along with its scenario"):
        convert(None, *entries)


def applied_by_hand(entries):
    """Each entry acts on the list of deliveries that the one before it left."""
    deliveries = [(role, id, (at + late) * SECOND) for role, late in LATENCIES.items() for id, at in TIMES.items()]
    for item in entries:
        op, target, params, result = item["op"], item["target"], item["params"], []
        for role, id, time_ns in deliveries:
            times = [time_ns]
            if target.get("role", role) == role and target.get("event_id", id) == id:
                if op == "drop" or (op == "revoke" and time_ns >= params["from_ns"]):
                    times = []
                elif op == "duplicate":
                    times = [time_ns + copy * params["spacing_ns"] for copy in range(params["count"] + 1)]
                elif op == "delay" or (op == "clock_skew" and SOURCES[id] == params["source_id"]):
                    times = [time_ns + params.get("by_ns", params.get("offset_ns"))]
            result += [(role, id, time) for time in times]
        deliveries = result
    return sorted((role, time / SECOND, id) for role, id, time in deliveries if time <= 100 * SECOND)


events, roles = st.sampled_from([None, *TIMES]), st.sampled_from([None, *LATENCIES])
spans = st.sampled_from([0, 10, 15, 45]).map(lambda seconds: seconds * SECOND)
any_entry = st.one_of(
    st.builds(entry, st.just("drop"), events, roles),
    st.builds(entry, st.just("delay"), events, roles, by_ns=spans),
    st.builds(entry, st.just("duplicate"), events, roles, count=st.integers(0, 2), spacing_ns=spans),
    st.builds(entry, st.just("revoke"), role=st.sampled_from([*LATENCIES]), from_ns=spans),
    st.builds(entry, st.just("clock_skew"), source_id=st.just("radio"), offset_ns=spans),
)


@given(st.lists(any_entry, max_size=4))
def test_the_draws_give_the_views_that_the_schedule_describes(scenario, entries):
    run = ew.replay(scenario, convert(scenario, *entries))
    assert not run.unapplied
    assert sorted((role, at, id) for role in LATENCIES for id, at in view(run, role)) == applied_by_hand(entries)
