"""Outside the documented differences, every status and exit code equals that of worldstate-check 0.1.2."""

import hashlib
import json
import tempfile
import time
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.postconditions.documents import altered_documents
from tests.postconditions.support import (
    GATES,
    is_valid,
    refusing_port,
    run,
    serving,
    write_document,
    write_spec,
)

# Quarters are exact in binary, so the two tools' arithmetic is the same.
numbers = st.integers(-3, 3) | st.integers(-12, 12).map(lambda quarters: quarters / 4)
words = st.sampled_from(["ok", "OK", "off", "é", "1", "a b"])
values = st.recursive(
    numbers | words | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
    max_leaves=3,
)
limits = st.sampled_from([{}] * 5 + [{"max_read_bytes": 6}])
odd_paths = st.sampled_from(["missing", ".", "../outside", "missing/deeper"])
NOT_JSON = ["", "{", '{"v": 1, "v": 2}', '{"v": NaN}', '{"v": 1, "w": 1e999}', "{} {}", "v: 1"]
CELLS = {"1": 1, "007": 7, " 2.5 ": 2.5, "1_000": 1000, "-1e0": -1.0, "TRUE": True, "false": False, "+2": 2}
CELLS |= {"ok": "ok", '"a b"': "a b", "NaN": "NaN", "inf": "inf", "1e999": "1e999", "0x1": "0x1", "1.250": 1.25}


def shape(value):
    if isinstance(value, list):
        return [shape(item) for item in value]
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return float if type(value) is int else type(value)


@st.composite
def comparisons(draw, observed):
    operator = draw(st.sampled_from(["eq", "ne", "lt", "lte", "gt", "gte", "between", "in", "near"]))
    likely = st.just(observed) | values
    if operator == "eq":
        return {"operator": operator, "value": draw(likely)}
    if operator == "ne":
        value = draw(likely)
        return {"operator": operator, "value": value if shape(value) == shape(observed) else observed}
    if operator == "in":
        return {"operator": operator, "values": draw(st.lists(likely, min_size=1, max_size=3))}
    if operator == "between":
        low, high = sorted([draw(numbers), draw(numbers)])
        return {"operator": operator, "min": low, "max": high}
    if operator == "near":
        operator = draw(st.sampled_from(["eq", "ne"]))
        return {"operator": operator, "value": draw(numbers), "tolerance": abs(draw(numbers))}
    return {"operator": operator, "value": draw(numbers)}


@st.composite
def json_sources(draw, **extra):
    """A JSON text, a field and a comparison."""
    value = draw(numbers | values)
    text = json.dumps({"v": value, "items": [0, {"v": value}], "0": value, "text": "abc", **extra})
    present = st.sampled_from(["v", "items.1.v", "items.-1.v", "0"])
    field = draw(st.one_of(*[present] * 3, st.sampled_from(["w", "items.2", "items.x", "text.0", "v..", "items.-3"])))
    return draw(st.sampled_from([text] * 30 + NOT_JSON)), field, draw(comparisons(value))


@st.composite
def file_checks(draw):
    text = "".join(draw(st.lists(st.sampled_from(["ok", "é", "\n", "\r\n", "\r", " ", "\ufeff"]), max_size=5)))
    digest = hashlib.sha256(text.encode()).hexdigest()
    phrases = st.sampled_from(["ok", "OK", "é", "ok\n", "k\né"])
    hashes = st.sampled_from([digest, digest.upper(), "0" * 64])
    optional = {"exists": st.booleans(), "contains": phrases, "not_contains": phrases, "sha256": hashes}
    return {"type": "file", **draw(st.fixed_dictionaries({}, optional=optional).filter(bool)), **draw(limits)}, text


@st.composite
def json_checks(draw):
    text, field, comparison = draw(json_sources())
    return {"type": "json", "field": field, **comparison, **draw(limits)}, draw(st.sampled_from(["", "\ufeff"])) + text


@st.composite
def timestamps(draw):
    moment = time.time() - draw(st.sampled_from([0, 0, 100, 7200, -7200]))
    zoned = datetime.fromtimestamp(moment, timezone(timedelta(hours=-5))).isoformat()
    plain = datetime.fromtimestamp(moment, UTC).replace(tzinfo=None).isoformat()
    forms = [moment, int(moment), str(moment), zoned, f" {plain}Z ", plain, f"{plain}z", "soon", "nan", 1e300, True]
    return forms[draw(st.integers(0, len(forms) - 1))]


@st.composite
def metric_checks(draw):
    fresh, stamp = draw(st.booleans()), draw(timestamps())
    if draw(st.booleans()):
        text, field, comparison = draw(json_sources(t=stamp))
        source = {"type": "json", "field": field, "timestamp_field": draw(st.sampled_from("tttu"))}
    else:
        cell = draw(st.sampled_from(sorted(CELLS)))
        row = f"{stamp},{cell}"
        faulty = [["t,v"], ["t,t,v", f"1,{row}"], ["t,v", "1,2,3", row], ["t,v", str(stamp)], ["t,w", row], []]
        tables = [["t,v", row], ["\ufefft,v", "", row, ""], ["t,v,w", row]] * 4 + faulty
        tables += [["t,v", "1,9", row]] * 4 * (fresh and not isinstance(stamp, str))
        text = draw(st.sampled_from(["\n", "\r\n"] * 4 + ["\r"])).join(tables[draw(st.integers(0, 21)) % len(tables)])
        source = {"type": "csv", "column": "v", "timestamp_column": draw(st.sampled_from("tttu"))}
        comparison = draw(comparisons(CELLS[cell]))
    source |= draw(limits) | ({"max_age_seconds": 3600} if fresh else {})
    return {"type": "metric", "source": source, **comparison}, text


@st.composite
def command_checks(draw):
    script = f"echo {draw(words)}; echo {draw(words)} >&2; exit {draw(st.integers(0, 2))}"
    argv = draw(st.sampled_from([["sh", "-c", script]] * 5 + [["./absent"]]))
    optional = {"exit_code": st.integers(0, 2), "stdout_contains": words, "stderr_contains": words}
    settings = [{}, {}, {"max_output_bytes": 3}, {"cwd": "."}, {"cwd": ".."}, {"cwd": "missing"}]
    asserted = draw(st.fixed_dictionaries({}, optional=optional).filter(bool))
    return {"type": "command", "argv": argv, **asserted, **draw(st.sampled_from(settings))}


@st.composite
def network_checks(draw, open_port, closed_port):
    port = draw(st.sampled_from([open_port] * 4 + [closed_port]))
    if draw(st.integers(0, 3)) == 0:
        return {"type": "tcp", "host": "127.0.0.1", "port": port, "reachable": draw(st.booleans())}
    body, field, comparison = draw(json_sources())
    body = body.replace('"v": NaN', '"v": 1, "x": NaN')  # the peer cannot write a report of NaN
    statuses = st.sampled_from([200, 404, 500])
    path = "/?" + urlencode({"body": draw(st.sampled_from(["", "", "", "\ufeff"])) + body, "status": draw(statuses)})
    path = draw(st.sampled_from([path, path, "/?" + urlencode({"to": path}), "/?to=self"]))
    asserted = draw(st.fixed_dictionaries({}, optional={"status": statuses, "text_contains": words}))
    if not asserted or draw(st.booleans()):
        asserted |= {"json_field": field, **comparison}
    return {"type": "http", "url": f"http://127.0.0.1:{port}{path}", **asserted}


@pytest.fixture(scope="module")
def ports():
    with serving() as server, refusing_port() as closed:
        yield server.port, closed


def assert_agreement(peer, spec, *flags):
    ours_path, theirs_path = spec.with_name("ours.json"), spec.with_name("theirs.json")
    ours = run("verify", spec, "--json", "--report", ours_path, *flags)
    theirs = run("verify", spec, "--json", "--report", theirs_path, *flags, tool=peer)
    assert (ours.code, ours.statuses) == (theirs.code, theirs.statuses), (spec.read_text(), ours, theirs)
    if ours.results:
        assert run("verify-report", theirs_path).code == run("verify-report", ours_path, tool=peer).code == 0
        our_report, their_report = json.loads(ours.out), json.loads(theirs.out)
        assert our_report.keys() == their_report.keys()
        assert ours.results[0].keys() == theirs.results[0].keys()
        for key in ("schema_version", "task", "verdict", "attempts", "required_passed", "required_total"):
            assert our_report[key] == their_report[key]


@settings(max_examples=2 * settings.default.max_examples)
@given(data=st.data())
def test_checks_of_files_agree(peer, data):
    with tempfile.TemporaryDirectory() as parent:
        root = Path(parent, "root")
        root.mkdir()
        checks = []
        kinds = file_checks() | json_checks() | metric_checks()
        for number, (check, text) in enumerate(data.draw(st.lists(kinds, min_size=1, max_size=4))):
            (root / f"data{number}").write_bytes(text.encode())
            path = data.draw(odd_paths) if data.draw(st.integers(0, 7)) == 7 else f"data{number}"
            check.get("source", check)["path"] = path
            checks.append(check | data.draw(st.sampled_from([{}, {}, {"required": True}, {"required": False}])))
        assert_agreement(peer, write_spec(root, *checks), *data.draw(st.sampled_from([[], ["--allow-outside-root"]])))


@given(data=st.data())
def test_commands_and_network_checks_agree(peer, ports, data):
    checks = data.draw(st.lists(command_checks() | network_checks(*ports), min_size=1, max_size=2))
    gated = all(check["type"] != "http" for check in checks) and data.draw(st.integers(0, 3)) == 3
    with tempfile.TemporaryDirectory() as root:
        assert_agreement(peer, write_spec(Path(root), *checks), *([] if gated else GATES))


@settings(max_examples=3 * settings.default.max_examples)
@given(content=altered_documents())
def test_the_same_documents_are_valid(peer, content):

    with tempfile.TemporaryDirectory() as root:
        spec = write_document(Path(root), content)
        assert is_valid(spec) == (run("validate", spec, tool=peer).code == 0)
