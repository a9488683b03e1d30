import contextlib
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen import Event, FaultDraw
from elsewhen.search.api import prepare
from elsewhen.search.search import Hooks
from elsewhen.world.run import trace_of
from tests.subjects import SECOND, charging

ACTIONS = ("append", "read", "call", "careful call", "recover")
UNSIZED = ("crash", "crash_after", "reject", "lost_ack", "drop", "revoke")


def generated(main, handler):
    def subject(world):
        call = world.effect("call", lambda: None)

        def perform(actions):
            for action in actions:
                if action == "append":
                    world.store.append("out", Event("E"))
                elif action == "read":
                    world.store.read("out")
                elif action == "call":
                    call()
                elif action == "careful call":
                    with contextlib.suppress(ew.Unavailable):
                        call()
                elif world.time():
                    world.store.append("recovery", Event("E"))

        world.spawn("main", perform, main)
        world.spawn("listener", lambda: world.store.subscribe("out", lambda record: perform(handler)))
        world.run()

    return subject


def naive(subject, kinds):
    """Every world of up to two draws, by trying all pairs of all the points that any world has shown."""

    def draws_in(run):
        return {point.draw(kind, {}) for point in trace_of(run).points for kind in kinds if kind in point.kinds}

    singles = draws_in(ew.replay(subject, []))
    alphabet = singles.union(*(draws_in(ew.replay(subject, [draw])) for draw in singles))
    lists = itertools.chain(([draw] for draw in alphabet), itertools.combinations(alphabet, 2))
    return {run.digest for draws in lists if (run := ew.replay(subject, draws)).draws}


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(ACTIONS), min_size=1, max_size=3),
    st.lists(st.sampled_from(ACTIONS[1:]), max_size=1),
    st.sets(st.sampled_from(UNSIZED), min_size=1, max_size=2),
    st.sampled_from(["exhaustive", "auto"]),
)
def test_a_claim_of_two_covers_every_world_that_naive_enumeration_reaches(main, handler, kinds, strategy):
    subject, digests = generated(main, handler), []
    search = prepare(subject, faults=kinds, strategy=strategy, max_faults=2, budget=10_000)
    report = search.run(Hooks(watch=lambda run: digests.append(run.digest)))
    assert sorted(digests) == sorted(naive(subject, kinds))
    assert report.exhausted == (2 if digests else None)


def test_faults_that_share_a_point_are_enumerated():
    tried = set()
    search = prepare(
        charging(keyed=True, orders=1), ["pause", "delay", "duplicate"], strategy="exhaustive", max_faults=2
    )
    search.run(Hooks(watch=lambda run: tried.add(tuple((draw.kind, draw.op, draw.nth) for draw in run.draws))))
    assert (("pause", "deliver", 0), ("delay", "deliver", 0)) in tried
    assert (("delay", "deliver", 0), ("duplicate", "deliver", 0)) in tried


def test_the_claim_is_never_more_than_was_run():
    """One order has four points, and each crash brings all four round again."""

    def claim(budget):
        return ew.explore(charging(keyed=True, orders=1), ["crash"], strategy="exhaustive", budget=budget).exhausted

    assert [claim(budget) for budget in (3, 4, 5, 19, 20)] == [None, 1, 1, 1, 2]
    assert ew.explore(charging(keyed=True, orders=1), ["crash"], strategy="random", budget=200).exhausted is None


def test_sizes_come_from_the_worlds_own_timers():
    def subject(world):
        log = []

        def timer():
            for _ in range(3):
                world.sleep(7)
                log.append("tick")

        world.store.append("s", Event("E"))
        world.spawn("reader", lambda: world.store.subscribe("s", lambda record: log.append("got")))
        world.spawn("timer", timer)
        world.run()
        assert log != ["tick", "got", "tick", "tick"]

    report = ew.explore(subject, ["delay"], strategy="exhaustive", max_faults=1)
    assert report.failures[0].draws[0].by_ns == 7 * SECOND + 1
    assert 7 * SECOND + 1 in report.bounds.sizes_ns


@pytest.mark.parametrize("kind", ["delay", "duplicate"])
def test_an_old_event_is_brought_inside_a_rules_window(kind):
    def subject(world):
        def judge():
            world.store.subscribe("s", lambda record: None)
            world.sleep(1000)
            world.decide("recent", lambda view: any(record.time_ns > 999 * SECOND for record in view))

        world.store.append("s", Event("E"))
        world.spawn("judge", judge)
        world.run()

    (failure,) = ew.explore(subject, [kind], strategy="exhaustive", max_faults=1).failures
    assert failure.draws[0].by_ns == 999 * SECOND + 1


def test_on_port_alert_one_fault_lists_every_mechanism_that_brute_force_does(shared):
    subject = ew.load_scenario(shared / "worldline/scenarios/port_alert.yaml")
    calm = ew.replay(subject, [])
    kind_of = {record.id: record.kind for record in calm.store.read("truth")}
    by_force = set()
    for role in ("harbour_ops", "coast_guard"):
        for record in calm.store.read(f"$view/{role}"):
            sized = [("delay", {"by_ns": seconds * SECOND}) for seconds in (1, 30, 100, 300, 600, 1000, 2000, 4000)]
            for kind, params in [("drop", {}), ("duplicate", {}), *sized]:
                run = ew.replay(subject, [FaultDraw(kind, process=role, event=record.id, params=params)])
                failed = [verdict.invariant for verdict in run.verdicts if verdict.outcome == "FAIL"]
                by_force |= {(invariant, kind, role, record.kind) for invariant in failed}
    report = ew.explore(subject, strategy="exhaustive", max_faults=1, max_failures=100)
    listed = [
        (each.invariant, draw.kind, draw.process, kind_of[draw.event])
        for each in report.failures
        for draw in each.draws
    ]
    assert report.exhausted == 1
    assert sorted(listed) == sorted(by_force)
