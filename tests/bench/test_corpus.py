import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from bench.corpus import CORPUS, double_charge, recovery_gives_up
from bench.corpus.enumeration import failing_lists, is_one_minimal, processes, sizes

each_bug = pytest.mark.parametrize("bug", CORPUS, ids=lambda bug: bug.name)


def test_the_corpus_has_twelve_reported_bugs_and_three_that_need_three_faults():
    assert len({bug.name for bug in CORPUS}) == 15
    assert [bug.fewest for bug in CORPUS if bug.report] == [1] * 10 + [2] * 2
    assert [bug.fewest for bug in CORPUS if not bug.report] == [3] * 3


@each_bug
def test_calm_worlds_pass(bug):
    assert ew.replay(bug.buggy, []).ok
    assert ew.replay(bug.fixed, []).ok


@each_bug
def test_the_known_list_fails_the_bug_and_not_its_twin(bug):
    assert {draw.kind for draw in bug.draws} <= set(bug.faults)
    assert is_one_minimal(bug.buggy, bug.draws)
    twin = ew.replay(bug.fixed, bug.draws)
    assert twin.ok
    assert not twin.unapplied


@pytest.mark.parametrize("bug", [bug for bug in CORPUS if bug.fewest > 1], ids=lambda bug: bug.name)
def test_no_single_fault_shows_a_deeper_bug(bug):
    assert not any(failing_lists(bug.buggy, bug.faults, 1))


def draw_lists(bug):
    def draws_of(kind):
        return st.builds(
            ew.FaultDraw,
            st.just(kind),
            process=st.sampled_from(processes(bug.fixed)),
            nth=st.integers(0, 8) | st.integers(0, 60),
            params=st.sampled_from(sizes(kind)),
        )

    return st.lists(st.one_of([draws_of(kind) for kind in bug.faults]), min_size=5, max_size=40)


@each_bug
def test_a_twin_holds_under_many_faults(bug):
    @settings(max_examples=20)
    @given(draw_lists(bug))
    def holds(draws):
        assert ew.replay(bug.fixed, draws).outcome is not ew.Outcome.FAIL

    holds()


def test_enumeration_finds_each_failing_point():
    # A crash after any of the eight charges repeats it; one after any of the eight appends does no harm.
    assert len(list(failing_lists(double_charge.buggy, ["crash_after"], 1))) == 8


def test_enumeration_reaches_points_that_only_a_fault_opens():
    draws, _ = next(failing_lists(recovery_gives_up.buggy, ["crash", "reject"], 2))
    assert [draw.kind for draw in draws] == ["crash", "reject"]


def test_a_padded_or_passing_list_is_not_one_minimal():
    bug = double_charge.BUG
    assert not is_one_minimal(bug.buggy, [*bug.draws, ew.FaultDraw("reject", op="read", target="balance-5")])
    assert not is_one_minimal(bug.fixed, bug.draws)
