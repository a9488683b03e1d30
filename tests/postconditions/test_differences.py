"""Each documented difference from worldstate-check 0.1.2: what it says, and what elsewhen says."""

import json
import time

import pytest

from tests.postconditions.support import column, field, file, fresh_field, python, result_of, run, status_of, write_spec

TABLE = "t,v,unit\n1,2.5,°C\n2,1.5,°C\n"
AS_SAVED = {
    "semicolons": TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "padded header": TABLE.replace("t,v,unit", "t , v , unit"),
    "title row": f"Bench log, rig 4\n{TABLE}",
    "blank first row": f"\n{TABLE}",
    "blank last row": f"{TABLE}  \n",
    "comma-only rows": f",,\n{TABLE},,\n",
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": TABLE.replace("1.5", '"1,5"'),
    "Windows-1252": TABLE.encode("cp1252"),
    "UTF-16": TABLE.encode("utf-16"),
}
DIFFERENCES = {
    **{name: (column("lt", 2), data, "UNKNOWN", "PASS") for name, data in AS_SAVED.items()},
    "ne, decimal comma": (column("ne", 1.5), 't,v\n1,"1,5"\n', "PASS", "FAIL"),
    "ne, empty cell": (column("ne", 0), "t,v\n1,\n", "PASS", "UNKNOWN"),
    "ne, empty cell against text": (column("ne", "FAULT"), "t,v\n1,\n", "PASS", "UNKNOWN"),
    "ne, unquoted off": (field("ne", False), '{"v": "off"}', "PASS", "UNKNOWN"),
    "ne, number as text": (field("ne", 1), '{"v": "1"}', "PASS", "UNKNOWN"),
    "ne, null observed": (field("ne", "error"), '{"v": null}', "PASS", "UNKNOWN"),
    "ne, nested": (field("ne", {"a": [1]}), '{"v": {"a": ["1"]}}', "PASS", "UNKNOWN"),
    "UTF-16 text": (file(not_contains="ERROR"), "an ERROR".encode("utf-16-le"), "PASS", "FAIL"),
    "UTF-16 line in a UTF-8 log": (
        file(not_contains="ERROR"),
        b"all is well\n" * 9 + "ERROR".encode("utf-16-le"),
        "PASS",
        "UNKNOWN",
    ),
    "CRLF in a phrase": (file(not_contains="bad\r\n"), "bad\r\n", "PASS", "FAIL"),
    "ne, accent in two characters": (field("ne", "é"), '{"v": "e\\u0301"}', "PASS", "UNKNOWN"),
    "phrase, accent in two characters": (file(not_contains="échec"), "e\u0301chec", "PASS", "UNKNOWN"),
    "newest first": (column("eq", 1, timestamp_column="t"), "t,v\n9,2\n8,1\n", "PASS", "FAIL"),
    "large integers": (field("eq", 2**53), json.dumps({"v": 2**53 + 1}), "PASS", "FAIL"),
    "large integers, ordered": (field("gt", 2**53), json.dumps({"v": 2**53 + 1}), "FAIL", "PASS"),
    "tolerance": (field("eq", 1.0, tolerance=0.1), '{"v": 1.1}', "FAIL", "PASS"),
}


@pytest.mark.parametrize(("check", "data", "theirs", "ours"), DIFFERENCES.values(), ids=DIFFERENCES)
def test_a_file_is_read_as_meant(tmp_path, peer, check, data, theirs, ours):
    assert status_of(tmp_path, check, data=data) == ours
    assert status_of(tmp_path, check, tool=peer) == theirs


@pytest.mark.parametrize(("age", "status"), [(5, "PASS"), (7200, "FAIL"), (-7200, "UNKNOWN")])
def test_millisecond_timestamps_are_read(tmp_path, peer, age, status):
    data = json.dumps({"v": 1, "t": int((time.time() - age) * 1000)})
    assert status_of(tmp_path, fresh_field(3600), data=data) == status
    assert status_of(tmp_path, fresh_field(3600), tool=peer) == "UNKNOWN"


def test_a_timestamp_with_no_zone_says_so(tmp_path):
    result = result_of(tmp_path, fresh_field(3600), data='{"v": 1, "t": "2024-05-01 10:00:00"}')
    assert result["status"] == "UNKNOWN"
    assert "no time zone" in result["error"]


def test_http_is_gated(tmp_path, peer, server):
    check = {"type": "http", "url": server.url, "status": 200}
    assert (status_of(tmp_path, check), server.requests) == ("UNKNOWN", [])
    assert status_of(tmp_path, check, tool=peer) == "PASS"


def test_reports_hold_no_query_arguments_or_output(tmp_path, peer, server):
    http = {"type": "http", "url": f"{server.url}?token=hunter2", "status": 200}
    for check in (http, python("print('hunter' + '2')", exit_code=0), python("'hunter2'", exit_code=0)):
        words = "verify", write_spec(tmp_path, check), "--json", "--allow-command", "--allow-network"
        assert "hunter2" not in run(*words).out
        assert "hunter2" in run(*words, tool=peer).out


@pytest.mark.parametrize("surplus", [{"min": 5}, {"values": [2]}])
def test_surplus_operands_are_errors(tmp_path, peer, surplus):
    (tmp_path / "data").write_text('{"v": 1}')
    spec = write_spec(tmp_path, field("eq", 1, **surplus))
    assert (run("verify", spec).code, run("verify", spec, tool=peer).code) == (2, 0)
    assert "means nothing to the operator 'eq'" in run("verify", spec).err


def test_a_list_for_an_operator_is_an_error(tmp_path, peer):
    spec = write_spec(tmp_path, field(["eq"], 1))
    ran = run("verify", spec)
    assert ran.code == 2
    assert "'operator' must be text, not a list" in ran.err
    with pytest.raises(TypeError):
        peer(["verify", str(spec)])


def test_a_missing_root_is_an_error(tmp_path, peer):
    words = "verify", write_spec(tmp_path, file(exists=False)), "--root", tmp_path / "typo"
    assert (run(*words).code, run(*words, tool=peer).code) == (2, 0)
    assert "the root is not a folder" in run(*words).err
