import json

import pytest

import elsewhen as ew
from elsewhen.cli.main import main


@pytest.fixture
def log(tmp_path, capsys):
    with ew.SqliteStore(tmp_path / "x.db") as store:
        store.commit(
            ew.Write("order-1", ew.Event("Placed", {"total": 2**70}), ew.Event("Paid"), time_ns=1_500_000_000),
            ew.Write("order-[2]", ew.Event("Placed", id="first", meta={"by": "注文"}), time_ns=-1),
            ew.Write("$view/w", ew.Event("Placed", id="first"), time_ns=0),
            ew.Write("\x1b[2J\n", ew.Event("\x07", "\x9b\u202e"), time_ns=0),
        )

    def log(*options, code=0):
        assert main(["log", str(tmp_path / "x.db"), *options]) == code
        return capsys.readouterr()

    return log


def test_each_record_is_one_line_of_harmless_text(log):
    assert [line.split() for line in log().out.splitlines()] == [
        ["1", "1.500s", "order-1:1", "Placed", '{"total":1180591620717411303424}'],
        ["2", "1.500s", "order-1:2", "Paid", "{}"],
        ["3", "-0.000000001s", "order-[2]:1", "Placed", "{}", "id=first", 'meta={"by":"注文"}'],
        ["4", "0.000s", "$view/w:1", "Placed", "{}", "id=first"],
        ["5", "0.000s", r"\x1b[2J\n:1", r"\x07", r'"\x9b\u202e"'],
    ]


def test_json_lines_hold_every_field(log):
    assert json.loads(log("--json", "--limit", "1").out) == {
        "stream": "order-1",
        "version": 1,
        "position": 1,
        "time_ns": 1_500_000_000,
        "id": "order-1:1",
        "kind": "Placed",
        "payload": {"total": 2**70},
        "meta": {},
    }


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        ("--stream order-1", [1, 2]),
        ("--stream order-*", [1, 2, 3]),
        ("--stream order-[2] --stream $*", [3, 4]),
        ("--stream order-?", []),
        ("--kind Placed --truth", [1, 3]),
        ("--id first", [3, 4]),
        ("--kind Placed --after 1 --limit 1", [3]),
    ],
)
def test_filters(log, options, positions):
    output = log("--json", *options.split())
    assert [json.loads(line)["position"] for line in output.out.splitlines()] == positions
    assert ("no record matches" in output.err) == (not positions)


@pytest.mark.parametrize("option", ["--limit", "--after"])
def test_a_negative_number_is_refused(log, option):
    assert f"{option} must be" in log(option, "-1", code=2).err
