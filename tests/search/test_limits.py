"""A search that a clock ends says how far it got, and a count of worlds repeats it."""

import itertools

import pytest

import elsewhen as ew
from elsewhen.search import limits
from elsewhen.search.api import prepare
from elsewhen.search.search import Hooks
from tests.subjects import buggy, charging, fixed


@pytest.fixture
def a_second_a_world(monkeypatch):
    monkeypatch.setattr(limits, "_now", itertools.count().__next__)


def searched(subject, **options):
    lists = []
    return prepare(subject, **options).run(Hooks(watch=lambda run: lists.append(run.draws))), lists


@pytest.mark.parametrize("strategy", ["auto", "random", "exhaustive"])
@pytest.mark.parametrize("seconds", [1, 7, 45])
def test_the_count_in_the_report_repeats_the_same_worlds(a_second_a_world, strategy, seconds):
    timed, timed_lists = searched(fixed, strategy=strategy, time_limit=seconds)
    assert timed.worlds == timed.stopped_after == seconds
    assert f"stop_after={seconds})" in timed.summary
    assert searched(fixed, strategy=strategy, stop_after=seconds) == (timed, timed_lists)
    assert searched(fixed, strategy=strategy, stop_after=60)[1][:seconds] == timed_lists


def test_a_failure_in_hand_is_shrunk_however_late_it_is():
    report = ew.explore(charging(), time_limit=1e-9)
    assert (report.worlds, [len(failure.draws) for failure in report.failures]) == (1, [1])


def test_a_search_that_stops_early_rules_nothing_out():
    singles = ew.explore(fixed, strategy="exhaustive", max_faults=1)
    assert (singles.exhausted, singles.stopped_after) == (1, None)
    for worlds in range(singles.worlds - 4, singles.worlds):
        assert ew.explore(fixed, strategy="exhaustive", max_faults=1, stop_after=worlds).exhausted is None
    assert ew.explore(fixed, strategy="exhaustive", max_faults=1, stop_after=singles.worlds) == singles


def test_a_limit_that_is_not_reached_changes_nothing():
    assert ew.explore(buggy, budget=40, time_limit=3600, stop_after=40) == ew.explore(buggy, budget=40)


def test_workers_stop_after_the_same_world():
    assert ew.explore(fixed, stop_after=37, workers=2) == ew.explore(fixed, stop_after=37)


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "10", True])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(ew.InputError, match="time_limit must be a number of seconds, more than 0"):
        ew.explore(fixed, time_limit=limit)
    with pytest.raises(ew.InputError, match="stop_after must be an integer, 1 or more"):
        ew.explore(fixed, stop_after=limit)
