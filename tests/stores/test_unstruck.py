"""A FaultyStore injects each fault, or says that it does not."""

import gc
import warnings

import pytest

import elsewhen as ew
from elsewhen import Event, FaultDraw, Faults, FaultyStore, MemoryStore, Unavailable


@pytest.fixture(autouse=True)
def no_other_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gc.collect()
        warnings.simplefilter("error")
        yield


def wrap(*draws):
    return FaultyStore(MemoryStore(), Faults.replay(draws))


def test_the_draws_of_a_world_strike_the_same_points():
    def work(store, log):
        store.subscribe("s", lambda record: log.append(record.version))
        for _ in range(3):
            try:
                store.append("s", Event("E"))
            except Unavailable:
                log.append(0)

    def subject(world):
        world.spawn("worker", work, world.store, there)
        world.run()

    there, here = [], []
    run = ew.replay(subject, [FaultDraw("lost_ack", nth=1), FaultDraw("drop", event="s:3")])
    assert [draw.process for draw in run.draws] == ["worker", "worker"]
    with wrap(*run.draws) as store:
        work(store, here)
    assert sorted(here) == sorted(there) == [0, 1, 2]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (Faults.replay([FaultDraw("reject", op="call")]), "has no call"),
        (Faults.replay([FaultDraw("skew")]), "needs a clock"),
        (Faults.replay([FaultDraw("pause")]), "needs a clock"),
        (Faults.replay([FaultDraw("reject", process="a"), FaultDraw("crash", process="b")]), "processes a, b"),
        (Faults.explore(1, ["skew"]), "needs a clock"),
    ],
)
def test_what_needs_a_world_is_named_once_at_the_callers_line(faults, cause):
    with pytest.warns(RuntimeWarning, match=cause) as caught:
        FaultyStore(MemoryStore(), faults).close()
    assert [warning.filename for warning in caught] == [__file__]


def test_faults_that_are_spent_are_named():
    with wrap(FaultDraw("reject")) as first, pytest.raises(Unavailable):
        first.read("s")
    with pytest.warns(RuntimeWarning, match="already fired"):
        FaultyStore(MemoryStore(), first.faults).close()


def test_two_stores_may_share_one_run():
    first = wrap(FaultDraw("reject", target="b"))
    with FaultyStore(MemoryStore(), first.faults) as second:
        first.close()
        with pytest.raises(Unavailable):
            second.read("b")


@pytest.mark.parametrize("end", ["close", "settle", "drop"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: Faults.replay([FaultDraw("reject", target="typo")]),
        lambda: Faults.replay([FaultDraw("reject", nth=1)]),
        lambda: Faults.explore(1, {"drop": 1}),
    ],
)
def test_what_never_struck_is_named_at_the_end(make, end):
    stores = [FaultyStore(MemoryStore(), make())]
    stores[0].append("s", Event("E"))
    with pytest.warns(RuntimeWarning, match="never injected"):
        stores.clear() if end == "drop" else getattr(stores[0], end)()


def test_whoever_reads_unapplied_is_not_told_again():
    with wrap(FaultDraw("drop")) as store:
        assert store.faults.unapplied == [FaultDraw("drop")]


def test_faults_given_later_are_injected():
    store = wrap()
    store.faults = Faults.replay([FaultDraw("reject")])
    with pytest.raises(Unavailable):
        store.append("s", Event("E"))
