"""File, JSON and metric checks, on the forms in which files really come."""

import os
from datetime import UTC, datetime

import pytest
import time_machine

from tests.postconditions.support import column, field, file, fresh_field, result_of, status_of

NEWEST = {
    "separator hint": ("sep=;\nt;v\n1;7\n", 7),
    "title padded to the table's width": ("Log;;\n;;\nt;v;w\n1;7,5;x\n;;\n", 7.5),
    "title that is the column's name": ("v\nt,v\n1,7\n", 7),
    "title as wide as the header": ("Rig 4, May\nt,v\n1,7\n", 7),
    "empty columns at the right": ("t,v,,\n1,7,,\n", 7),
    "padded quotes": ('t, "v"\n1, "7"\n', 7),
    "header written again": ("t,v\n1,7\nt,v\n", 7),
    "doubled CR": ("t,v\r\r\n1,7\r\r\n", 7),
    "line break in a cell": ('t,note,v\n1,"a\nb",7\n', 7),
    "thousands and a point": ('t,v\n1,"1,234.5"\n', 1234.5),
    "thousands and a comma": ("t;v\n1;1.234,5\n", 1234.5),
    "thousands by spaces": ("t;v\n1;1\u00a0234,5\n", 1234.5),
    "typographic minus": ("t,v\n1,\u22127\n", -7),
    "three decimals after a zero": ("t;v\n1;0,125\n", 0.125),
    "the column shows a decimal comma": ("t;v\n1;2,5\n2;1,234\n", 1.234),
    "the column shows a decimal point": ('t,v\n1,2.5\n2,"1,234"\n', 1234),
    "the column shows points for thousands": ("t;v\n1;2,5\n2;1.234\n", 1234),
    "out of order": ("t,v\n1,0\n3,7\n2,0\n", 7),
    "tie, oldest first": ("t,v\n1,0\n2,0\n2,7\n", 7),
    "tie, newest first": ("t,v\n2,7\n2,0\n1,0\n", 7),
    "different zones": ("t,v\n2024-05-01T10:00Z,7\n2024-05-01T11:00+02:00,0\n", 7),
    "no zones": ("t,v\n2024-05-02 10:00,7\n2024-05-01 10:00,0\n", 7),
    "row of units": ("t,v\ns,volt\n1,0\n2,7\n", 7),
    "row of units above one reading": ("t,v\ns,volt\n2,7\n", 7),
    "bad date in the past": ("t,v\n1970-1-1,0\n1,0\n2,7\n", 7),
    "padded title that is the column's name": ("v,\nu,v\n1,7\n", 7),
    "wide title and no timestamp column": ("Rig 4, May\nu,v\n1,7\n", 7),
    "one column and an empty row": ("v\n7\n;;\n", 7),
    "joined files": ("\ufeffu,v\n1,7\n\ufeffu,v\n", 7),
    "end-of-file mark": ("t,v\n1,7\n\x1a", 7),
    "three decimals and no decimal comma": ("u;v\n1.5;1.234\n", 1.234),
    "no such timestamp column": ("u,v\n2,0\n1,7\n", 7),
}


@pytest.mark.parametrize(("data", "value"), NEWEST.values(), ids=NEWEST)
def test_the_newest_reading_is_found(tmp_path, data, value):
    result = result_of(tmp_path, column("eq", value, timestamp_column="t"), data=data)
    assert (result["status"], result["observed"]) == ("PASS", value)


AMBIGUOUS = {
    't,v\n1,"1,234"\n': "may be 1.234 or 1234",
    "v\n1,5\n": "line 2 has 2 cells and the header has 1",
    't,v,w\n1,0,"open\n2,9,x\n': "never closed",
    "name,state\nv,1\nw,2\n": "may be data",
    "name,state\nv,on\nw,2\n": "line 2 holds",
    "t,v\n9,9,9\nt,v\n1,0\n": "line 2 has 3 cells",
    "t,w\n1,2\n": "no header row names",
    "u;v\n1,5;999\n2,5;1.234\n": "may be 1.234 or 1234",
    "t,v\n2024-05-02 9:00,9\n2024-05-01 23:00,0\n": "newest row is not known",
    "t,v, v\n1,0,0\n": "two columns the same name",
    "t,v\n02/05/2024,9\n01/05/2024,0\n": "newest row is not known",
    "t,v\n1,0\nsoon,9\n": "newest row is not known",
    "t,v\n2024-05-01T10:00Z,0\n2024-05-01T10:00,0\n": "no time zone",
    "T,v\n2,9\n1,0\n": "only in another case",
    "t,v\r1,0\r": "bare CR",
    "t,v\n1\n": "ends before the column",
    "t,v\n": "no rows",
    "": "empty",
    "t,v\n1," + "9" * 131073: "longer than 131072",
    "t,v\n1," + "9" * 1000: "cannot be recorded",
}


@pytest.mark.parametrize(("data", "cause"), AMBIGUOUS.items(), ids=AMBIGUOUS.values())
def test_an_ambiguous_table_names_the_cause(tmp_path, data, cause):
    result = result_of(tmp_path, column("lt", 5, timestamp_column="t"), data=data)
    assert result["status"] == "UNKNOWN"
    assert cause in result["error"]


def test_a_cell_compared_with_text_stays_text(tmp_path):
    assert status_of(tmp_path, column("eq", "1,5"), data='t,v\n1,"1,5"\n') == "PASS"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_and_json_are_decoded_first(tmp_path, encoding):
    data = '{"v": "café"}\r\n'.encode(encoding)
    assert status_of(tmp_path, file(contains='café"}\n', not_contains="tea"), data=data) == "PASS"
    assert status_of(tmp_path, file(not_contains="café")) == "FAIL"
    assert status_of(tmp_path, field("eq", "café")) == "PASS"


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"\x81\x8d\xff", "ERROR"),
        ("сбой".encode("cp1251"), "сбой"),
        ("fine\n".encode("utf-16") + b"ERROR\n", "ERROR"),
        (b"ERROR\n" + "fine\n".encode("utf-16-le") * 9, "ERROR"),
    ],
)
def test_a_phrase_that_an_encoding_may_hide_is_never_absent(tmp_path, data, phrase):
    assert status_of(tmp_path, file(not_contains=phrase), data=data) != "PASS"


@pytest.mark.parametrize(
    ("value", "data", "status"),
    [
        (None, '{"v": 0}', "PASS"),
        (None, '{"v": null}', "FAIL"),
        (None, '{"v": "null"}', "UNKNOWN"),
        ([1, 2], '{"v": ["1", 3]}', "PASS"),
    ],
)
def test_ne_passes_on_a_real_difference(tmp_path, value, data, status):
    assert status_of(tmp_path, field("ne", value), data=data) == status


@pytest.mark.parametrize(("check", "text"), [(column, "t;v\n1;{}\n"), (field, '{{"v": "{}"}}')], ids=["metric", "json"])
def test_ne_does_not_pass_on_a_wrongly_guessed_code_page(tmp_path, check, text):
    assert status_of(tmp_path, check("ne", "сбой"), data=text.format("сбой").encode("cp1251")) == "UNKNOWN"
    assert status_of(tmp_path, check("ne", "сбой"), data=text.format("café").encode()) == "PASS"
    assert status_of(tmp_path, check("ne", "thé"), data=text.format("café").encode("cp1252")) == "PASS"


def test_an_unquoted_off_is_explained(tmp_path):
    assert "quote it" in result_of(tmp_path, field("eq", False), data='{"v": "off"}')["summary"]


@pytest.mark.parametrize(
    "data", ["[" * 100_000, '{"v": ' + "9" * 5000 + "}", '{"v": "\\ud800"}', '{"\\ud800": 1, "\\ud800": 1}'], ids=len
)
def test_json_past_the_limits_is_unknown(tmp_path, data):
    assert status_of(tmp_path, field("ne", "x"), data=data) == "UNKNOWN"


@pytest.mark.parametrize(("stamp", "status"), [(999.7, "PASS"), (999.699, "FAIL"), (1001, "PASS"), (1001.1, "UNKNOWN")])
def test_freshness_has_exact_edges(tmp_path, stamp, status):
    with time_machine.travel(datetime.fromtimestamp(1000, UTC), tick=False):
        assert status_of(tmp_path, fresh_field(0.3), data=f'{{"v": 1, "t": {stamp}}}') == status


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(os.devnull, path)])
def test_only_regular_files_are_read(tmp_path, make):
    make(tmp_path / "data")
    events = {"type": "events", "path": "data", "operator": "eq", "value": 0}
    checks = [file(exists=True), file(not_contains="x"), file(sha256="a" * 64), field("eq", 1), column("eq", 1), events]
    statuses = [status_of(tmp_path, check, "--allow-outside-root") for check in checks]
    assert statuses == ["PASS", "FAIL", "FAIL", "UNKNOWN", "UNKNOWN", "UNKNOWN"]


def test_the_read_limit_is_exact_and_may_be_huge(tmp_path):
    statuses = [status_of(tmp_path, file(contains="a", max_read_bytes=limit), data="abc") for limit in (2, 3, 10**30)]
    assert statuses == ["UNKNOWN", "PASS", "PASS"]
