import pytest
from hypothesis import given
from hypothesis import strategies as st

import elsewhen as ew
from bench.corpus import CORPUS
from elsewhen import Event, FaultDraw
from elsewhen.search.shrinking.shrinker import delete_down
from tests.subjects import SECOND, charging


@given(st.integers(0, 20), st.lists(st.frozensets(st.integers(0, 19), max_size=4), min_size=1, max_size=3))
def test_deletion_ends_one_minimal(extra, causes):
    def fails(items):
        return items if any(cause <= set(items) for cause in causes) else None

    left = delete_down(tuple(sorted({*range(extra)}.union(*causes))), fails)
    assert fails(left) is not None
    assert all(fails(left[:at] + left[at + 1 :]) is None for at in range(len(left)))


def arriving(fails_if):
    def subject(world):
        times = []
        world.store.append("s", Event("E"))
        world.spawn("reader", lambda: world.store.subscribe("s", lambda record: times.append(world.time())))
        world.run()
        assert not fails_if(times[0])

    return subject


def test_a_delay_is_cut_to_its_exact_threshold():
    (failure,) = ew.explore(arriving(lambda time: time >= 12.345678901), faults=["delay"]).failures
    assert failure.draws[0].params == {"by_ns": 12_345_678_901}


def test_minimize_deletes_moves_earlier_and_simplifies():
    noise = [FaultDraw("delay", event="orders:9"), FaultDraw("pause", op="read"), FaultDraw("crash_after", op="append")]
    (failure,) = ew.minimize(charging(), [*noise, FaultDraw("crash", op="append", target="order-6")]).failures
    assert failure.draws == (FaultDraw("crash_after", process="worker", op="call", target="charge", event="0"),)


def test_minimize_does_not_pass_a_list_that_does_not_fail():
    report = ew.minimize(charging(), [FaultDraw("drop", event="nowhere")])
    assert report.outcome == "UNKNOWN"
    assert "nothing to shrink" in report.summary
    assert "stale" in report.summary


def test_shrinking_keeps_the_failure_that_it_started_with():
    def subject(world):
        times = []
        world.store.append("s", Event("E"))
        world.spawn("reader", lambda: world.store.subscribe("s", lambda record: times.append(world.time())))
        world.run()
        assert times[0] < 10, "very late"
        assert times[0] < 1, "late"

    (failure,) = ew.minimize(subject, [FaultDraw("delay", params={"by_ns": 99 * SECOND})]).failures
    assert ("very late" in failure.explanation, failure.draws[0].by_ns) == (True, 10 * SECOND)


def test_a_shorter_list_is_found_where_deleting_stops():
    crashes = [FaultDraw("crash", op="deliver", nth=nth) for nth in range(3)]
    subject = arriving(lambda time: time >= 3)
    (failure,) = ew.minimize(subject, [*crashes, FaultDraw("delay", nth=3, params={"by_ns": 1})]).failures
    assert [(draw.kind, draw.by_ns) for draw in failure.draws] == [("delay", 3 * SECOND)]


def test_deleting_a_crash_renumbers_the_draws_after_it():
    def subject(world):
        errors = []

        def worker():
            for stream in "aab":
                try:
                    world.store.read(stream)
                except ew.Unavailable:
                    errors.append(stream)

        world.spawn("worker", worker)
        world.run()
        assert errors != ["a", "a", "b"]

    crashes = [FaultDraw("crash", target="a", nth=nth) for nth in range(9)]
    rejects = [FaultDraw("reject", target="a", nth=9), FaultDraw("reject", target="a", nth=10)]
    (failure,) = ew.minimize(subject, [*crashes, *rejects, FaultDraw("reject", target="b")]).failures
    assert [(draw.target, draw.nth) for draw in failure.draws] == [("a", 0), ("a", 1), ("b", 0)]


def test_faults_that_only_add_up_to_a_delay_become_that_delay():
    pause = FaultDraw("pause", params={"by_ns": 3 * SECOND})
    delay = FaultDraw("delay", params={"by_ns": 4 * SECOND})
    (failure,) = ew.minimize(arriving(lambda time: 6 < time < 8), [pause, delay]).failures
    assert [draw.by_ns for draw in failure.draws] == [6 * SECOND + 1]


@pytest.mark.parametrize("bug", CORPUS, ids=lambda bug: bug.name)
def test_each_corpus_bug_is_found_with_the_fewest_draws(bug):
    (failure,) = ew.explore(bug.buggy, faults=bug.faults, seed=2, max_failures=1).failures
    draws = failure.draws
    assert len(draws) == bug.fewest
    assert ew.replay(bug.buggy, draws, seed=2).outcome == "FAIL"
    for gone in range(len(draws)):
        assert ew.replay(bug.buggy, draws[:gone] + draws[gone + 1 :], seed=2).outcome != "FAIL"


NAMES = ("alice", "bob", "carol", "dave", "erin", "frank")


@pytest.mark.parametrize("seed", range(4))
def test_one_bug_on_named_entities_is_reported_once_and_on_the_first(seed):
    def subject(world):
        got = []
        for name in NAMES:
            world.store.append(name, ew.Event("Paid"))
            world.spawn(name, world.store.subscribe, name, lambda record: got.append(record.stream))
        world.run()
        assert len(got) == len(NAMES)

    (failure,) = ew.explore(subject, ["duplicate"], seed=seed, budget=50).failures
    assert [(draw.kind, draw.process) for draw in failure.draws] == [("duplicate", "alice")]


def test_one_race_is_reported_once_wherever_its_pauses_fall():
    def subject(world):
        paid = []
        pay = world.effect("pay", paid.append, key=str)

        def worker():
            for name in NAMES[:3]:
                records = world.store.read(name)
                if not records or (records[-1].kind == "Leased" and records[-1].payload <= world.time()):
                    try:
                        world.store.append(name, ew.Event("Leased", world.time() + 0.25), expected_version=len(records))
                    except ew.Conflict:
                        continue
                    pay(name)
                    world.store.append(name, ew.Event("Done"))

        world.spawn("east", worker)
        world.spawn("west", worker)
        world.run()
        assert len(paid) == len(set(paid))

    (failure,) = ew.explore(subject, ["pause"]).failures
    assert [draw.kind for draw in failure.draws] == ["pause", "pause"]
