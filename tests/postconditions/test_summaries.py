"""A summary row is never the newest reading, and an ordinary row is."""

import random

import pytest

from elsewhen.postconditions.checks.tables.newest import newest_reading
from elsewhen.postconditions.findings import CannotTell
from tests.postconditions.support import column, result_of

# Rows are parted by "/". No list of words has "Qux".
SUMMARIES = [
    "d,v/Mon,90/Tue,40/Total,130",
    "d,v/Mon,10/Tue,20/Sum,30",
    "d,v/Mon,90/Tue,40/Qux,71",
    "d,v/Mon,90/Total,90",
    "d,v/Total,90",
    "d,v/north,90/south,40/Qux,130",
    "d,v/north,90/south,40/Qux,65",
    "d,v/north,9/south,4/east,4/Qux,5.67",
    "d,v/north,90/south,-40/Qux,50",
    "d,v/north,90/south,40/,77",
    "d,v/north,90/south,40/Max,90",
    "d,v/north,90/south,40/Итого:,500",
    "d,v/東,90/西,40/売上合計,500",
    "d,v/north,90/south,40/Qux,130/Quux,65",
    "d,v/north,90/south,40/Qux,130/Target,150/Gap,20",
    "d,v/Mon,90/Tue,40/,/Total,130/Average,65/Goal,150/Gap,20/Share,7",
    "d,v/a,9/b,4/Qux,13/c,7/d,8/Qux,15",
    "d,v/a,9/b,4/Qux,13/c,7/d,8/Qux,15/Quux,28",
    "d,v/a,9/b,4/,13/c,70/d,20/,45",
    "d,v/Qux,130/north,90/south,40/Quux,130",
    "d,v/2024-01,9/2024-02,4/2024,13",
    "d,v/2024-01,9/2024-02,4/Q1,13/2024-04,3/2024-05,8/Q2,11",
    "d,v/2024-01-01,9/2024-01-02,4/Qux,6",
    "d,v/1,9/2,4/Qux,6",
    "d,v/1,90/2,40/Qux,130/Target,150",
    "d,v/Jan 2024,9/Feb 2024,4/Total 2024,13",
    "n,d,v/0,a,90/1,b,40/2,Total,130",
    "n,d,v/0,a,90/1,b,40/2,,130",
    "v,d/90,a/40,b/130,Qux",
    ",d,v/,a,90/,b,40/,Qux,130",
    "v/90/40/130",
    "w,v/300,90/200,40/500,130",
    "w,v/200,90/300,40/500,130",
    "d,w,v/a,300,0.3/b,200,0.2/Qux,500,0.26",
    "d;v/a;1.200,5/b;800/Qux;2.000,5",
    "d,v/a,33.3/b,33.3/c,33.3/Qux,100.0",
    "t,v/1,90/2,40/Total,130",
    "t,v/1,90/2,40/,130",
    "t,v/1,90/2,40/2,130",
    "t,d,v/1,a,90/1,b,40/1,Total,130",
]
READINGS = [
    "d,v/Mon,90/Tue,40/Wed,130",
    "d,v/Mon,90/Tue,40/Wed,65",
    "d,v/a,10/b,20/c,30",
    "d,v/a,5/b,5/c,5",
    "d,v/a,0/b,5/c,5",
    "d,v/a,19/b,21/c,20",
    "d,v/a,2/b,3/a,5",
    "d,v/Ann,9/Bob,4/Max,5",
    "d,v/total,9/total,4/total,7",
    "d,v/errors,9/total_orders,4",
    "d,v/Total,130/Mon,90/Tue,40",
    "d,v/Total,130/Average,65/north,90/south,40",
    "d,v/Mon,90/Tue,40/Total,130/Wed,7",
    "d,v/1,90/2,40/3,130",
    "d,v/2024-01-01,90/2024-01-02,40/2024-01-03,130",
    "d,note,v/2024-01-01,,9/2024-01-02,,4/2024-01-03,total outage,0",
    "w,v/20,1/19,7/21,3/,2",
    "v,note/1,fine/7,fine/3,",
    "g,d,v/x,a,9/,b,4/y,c,3/,d,8",
    "v/1/2/3",
    "t,v/1,90/2,40/3,130",
    "t,v/Total,130/1,90/2,40",
]


def text(table):
    return table.replace("/", "\n") + "\n"


@pytest.mark.parametrize("table", SUMMARIES)
def test_a_summary_is_unknown_with_its_line(tmp_path, table):
    result = result_of(tmp_path, column("gte", 0, timestamp_column="t"), data=text(table))
    assert result["status"] == "UNKNOWN"
    assert f"line {table.count('/') + 1}" in result["error"]
    assert "summary" in result["error"]


def test_a_summary_at_the_top_of_a_newest_first_file():
    with pytest.raises(CannotTell, match="line 2 may be a total"):
        newest_reading(text("t,v/2,130/2,40/1,90"), "v", "t")


@pytest.mark.parametrize("table", READINGS)
def test_a_reading_is_read(table):
    rows = [row.split(",") for row in table.split("/")]
    assert newest_reading(text(table), "v", "t")["value"] == int(rows[-1][rows[0].index("v")])


@pytest.mark.parametrize("label", ["{}", "2024-05-{:02}", "10:{:02}", "run-{}"])
def test_rows_that_keep_the_pattern_are_readings_whatever_they_add_up_to(label):
    chance = random.Random(0)
    for _ in range(300):
        values = [chance.randrange(5) for _ in range(chance.randrange(1, 9))]
        table = "d,v\n" + "".join(f"{label.format(row)},{value}\n" for row, value in enumerate(values, 1))
        assert newest_reading(table, "v", None)["value"] == values[-1]
