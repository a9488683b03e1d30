from hypothesis import given
from hypothesis import strategies as st

from elsewhen.report.page.alignment import aligned, moved
from elsewhen.report.timeline import Moment
from elsewhen.world.core.details import Answer, Cell
from elsewhen_spi.values import as_record


def world(deeds, times=None):
    records = (as_record(("s", 1, 1, int(time), "id", "k", "{}", "{}")) for time in times or "0" * len(deeds))
    return [Moment("call", "p", deed, deed, record) for deed, record in zip(deeds, records, strict=True)]


worlds = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 2))).map(
    lambda pairs: world([deed for deed, _ in pairs], sorted(time for _, time in pairs))
)


@given(worlds, worlds)
def test_each_moment_appears_once_in_order_and_only_equals_are_alike(left, right):
    rows = list(aligned(left, right))
    assert [row.left for row in rows if row.left is not None] == list(range(len(left)))
    assert [row.right for row in rows if row.right is not None] == list(range(len(right)))
    assert all(left[row.left].deed == right[row.right].deed for row in rows if row.alike)


@given(worlds)
def test_a_world_is_like_itself(moments):
    assert all(row.alike for row in aligned(moments, moments))


def test_a_repeat_is_the_later_of_the_two():
    rows = aligned(world("abc"), world("ababc", "00111"))
    assert [row.right for row in rows if not row.alike] == [2, 3]


def test_a_missed_round_of_a_loop_is_shown_where_it_was_missed():
    rows = aligned(world("ababab", "001122"), world("babab", "01122"))
    assert [row for row in rows if not row.alike] == [(0, None, False)]


def test_statements_with_other_answers_share_a_row_and_are_neither_alike_nor_moved():
    left, right = world("ab"), world("ab")
    for moment, seats in zip([*left, *right], [10, 9, 10, 10], strict=True):
        moment.answer = Answer("SELECT", 1, [[Cell("seats", seats)]])
    rows = list(aligned(left, right))
    assert (rows, list(moved(left, right, rows))) == ([(0, 0, True), (1, 1, False)], [])
