import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen import Crashed, Event, FaultDraw, Faults, FaultyStore, MemoryStore, Unavailable
from elsewhen_stores.faults.kinds import KINDS


def wrapped(*draws):
    return FaultyStore(MemoryStore(), Faults.replay(draws))


def fill(store, count, stream="s"):
    for number in range(1, count + 1):
        store.append(stream, Event("E", {"n": number}))


def received(*draws, count=3, ordered=False):
    store, seen = wrapped(*draws), []
    store.subscribe("s", lambda record: seen.append(record.payload["n"]), ordered=ordered)
    fill(store, count)
    store.settle()
    return seen


@pytest.mark.parametrize(
    ("kind", "error", "written"),
    [("reject", Unavailable, 0), ("lost_ack", Unavailable, 1), ("crash", Crashed, 0), ("crash_after", Crashed, 1)],
)
def test_a_fault_at_an_append(kind, error, written):
    store = wrapped(FaultDraw(kind, op="append"))
    with pytest.raises(error):
        store.append("s", Event("E"))
    assert len(store.inner.read("s")) == written
    assert store.faults.draws == [FaultDraw(kind, op="append", target="s", event="E")]


def test_a_crashed_store_refuses_everything_until_restored():
    store, seen = wrapped(FaultDraw("crash", op="read")), []
    store.subscribe("s", seen.append)
    for operation in (
        lambda: store.read("s"),
        store.read_all,
        lambda: store.append("s", Event("E")),
        store.commit,
        lambda: store.subscribe("s", print),
    ):
        with pytest.raises(Crashed):
            operation()
    store.restore()
    assert store.append("s", Event("E")) == 1
    assert seen == []
    assert not issubclass(Crashed, Exception)


def test_a_conflict_can_be_lost_like_any_answer():
    store = wrapped(FaultDraw("lost_ack"))
    with pytest.raises(Unavailable):
        store.append("s", Event("E"), expected_version=5)


def test_nth_counts_only_the_points_where_the_kind_applies():
    store = wrapped(FaultDraw("lost_ack", target="s", nth=1))
    store.read("s")
    store.append("s", Event("E"))
    store.append("other", Event("E"))
    with pytest.raises(Unavailable):
        store.append("s", Event("E"))
    assert store.append("s", Event("E")) == 3


def test_the_first_listed_draw_wins_a_point_and_the_loser_is_unapplied():
    store = wrapped(FaultDraw("lost_ack"), FaultDraw("reject", op="append"), FaultDraw("pause"))
    with pytest.raises(Unavailable):
        store.append("s", Event("E"))
    assert [draw.kind for draw in store.faults.draws] == ["pause", "lost_ack"]
    assert store.faults.unapplied == [FaultDraw("reject", op="append")]


@pytest.mark.parametrize(
    ("draws", "seen"),
    [
        ([], [1, 2, 3]),
        ([FaultDraw("drop", event="s:2")], [1, 3]),
        ([FaultDraw("duplicate", event="s:2")], [1, 2, 2, 3]),
        ([FaultDraw("duplicate", event="s:2"), FaultDraw("drop", event="s:2", nth=1)], [1, 2, 3]),
        ([FaultDraw("delay", event="s:1")], [2, 1, 3]),
        ([FaultDraw("delay", event="s:3")], [1, 2, 3]),
        ([FaultDraw("duplicate", event="s:1"), FaultDraw("delay", event="s:1")], [2, 1, 1, 3]),
        ([FaultDraw("revoke", event="s:2")], [1]),
        ([FaultDraw("corrupt", event="s:2", params={"field": "payload.n", "value": 9})], [1, 9, 3]),
    ],
)
def test_faults_at_deliveries(draws, seen):
    assert received(*draws) == seen


def test_a_delay_never_reorders_an_ordered_subscription():
    assert received(FaultDraw("delay", event="s:1"), ordered=True) == [1, 2, 3]


def test_a_crash_at_a_delivery_reaches_the_caller_after_the_write():
    store = wrapped(FaultDraw("crash", op="deliver"))
    store.subscribe("s", lambda record: pytest.fail("delivered"))
    with pytest.raises(Crashed):
        store.append("s", Event("E"))
    assert len(store.inner.read("s")) == 1


def test_a_stale_read_misses_the_newest_records():
    store = wrapped(FaultDraw("stale", target="s"), FaultDraw("stale", target="$all", params={"count": 2}))
    fill(store, 3)
    assert [record.version for record in store.read("s")] == [1, 2]
    assert [record.version for record in store.read_all()] == [1]
    assert len(store.read("s")) == 3


def test_a_late_position_shows_after_a_later_one():
    store = wrapped(FaultDraw("late_commit", target="a"))
    fill(store, 1, "a")
    assert store.read_all() == []
    fill(store, 1, "b")
    assert [record.position for record in store.read_all(limit=1)] == [2]
    assert [record.position for record in store.read_all()] == [1, 2]


def test_the_wrapper_has_exactly_the_inner_capabilities():
    class Plain(MemoryStore):
        capabilities = frozenset()

    assert wrapped().capabilities == MemoryStore.capabilities
    for faults in (Faults.replay([]), Faults.replay([FaultDraw("drop")])):
        with pytest.raises(Exception, match="fencing"):
            FaultyStore(Plain(), faults).append("s", Event("E"), token=1)


def workload(faults):
    store, log = FaultyStore(MemoryStore(), faults), []
    subscribed = False
    for number in range(12):
        try:
            if not subscribed:
                store.subscribe("s0", lambda record: log.append((record.id, record.kind, record.payload)))
                subscribed = True
            log.append(store.append(f"s{number % 2}", Event("E", {"n": number})))
            log.append([record.id for record in store.read("s0") + store.read_all()])
        except Unavailable:
            log.append("unavailable")
        except Crashed:
            store.restore()
            subscribed = False
    return log


@given(st.integers(), st.dictionaries(st.sampled_from(list(KINDS)), st.floats(0, 0.3)))
def test_whatever_is_explored_replays_exactly(seed, rates):
    explored = Faults.explore(seed, rates)
    log = workload(explored)
    replayed = Faults.replay(FaultDraw.from_json(draw.to_json()) for draw in explored.draws)
    assert workload(replayed) == log
    assert (replayed.draws, replayed.unapplied) == (explored.draws, [])


def test_rates_are_kept():
    store, rejected = FaultyStore(MemoryStore(), Faults.explore(1, {"reject": 0.25, "crash": 0})), 0
    for _ in range(2000):
        try:
            store.read("s")
        except Unavailable:
            rejected += 1
    assert 420 < rejected < 580


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "crahs"}, "did you mean 'crash'"),
        ({"kind": "drop", "op": "append"}, "only at deliver"),
        ({"kind": "drop", "op": "write"}, "unknown op"),
        ({"kind": "drop", "nth": -1}, "nth"),
        ({"kind": "drop", "nth": True}, "nth"),
        ({"kind": "drop", "event": 3}, "must be a string"),
        ({"kind": "drop", "proces": "p"}, "did you mean 'process'"),
        ({"kind": "delay", "params": {"by": 1}}, "by_ns"),
        ({"kind": "delay", "params": {"by_ns": -1}}, "by_ns"),
        ({"kind": "delay", "params": {"by_ns": 1.5}}, "by_ns"),
        ({"kind": "corrupt", "params": {"value": 1}}, "needs a field"),
        ({"op": "read"}, "needs a kind"),
    ],
)
def test_a_bad_draw_is_refused(fields, cause):
    with pytest.raises(ew.InputError, match=cause):
        FaultDraw.from_json(fields)


@pytest.mark.parametrize("rates", [{"reject": 1.5}, {"reject": "0.1"}, {"rejekt": 0.1}, 3])
def test_bad_rates_are_refused(rates):
    with pytest.raises(ew.InputError):
        Faults.explore(0, rates)


@given(st.text(), st.integers(0, 9))
def test_a_draw_prints_as_the_code_that_builds_it(name, nth):
    draw = FaultDraw("delay", process=name, nth=nth, params={"by_ns": 7})
    assert eval(repr(draw)) == draw == pickle.loads(pickle.dumps(draw))
    assert len({draw, eval(repr(draw))}) == 1


def test_a_handlers_error_is_kept_on_its_subscription():
    store = wrapped()
    subscription = store.subscribe("s", lambda record: 1 / 0)
    fill(store, 1)
    assert isinstance(subscription.error, ZeroDivisionError)


def test_only_a_store_can_be_wrapped():
    with pytest.raises(ew.InputError, match="wraps a store"):
        FaultyStore(MemoryStore, Faults.replay([]))
