import contextlib
import os

import pytest

import elsewhen as ew
from elsewhen import Event, FaultDraw
from elsewhen.search.api import prepare
from elsewhen.search.planning.guidance import race_hints
from elsewhen.search.results.reports import Interrupted
from elsewhen.search.search import Hooks
from elsewhen.world.run import trace_of
from tests.subjects import SECOND, charging


@pytest.mark.parametrize("seed", range(4))
def test_the_double_charge_is_one_draw_at_the_first_order(seed):
    failures = ew.explore(charging(), seed=seed).failures
    assert failures[0].draws == (FaultDraw("crash_after", process="worker", op="call", target="charge", event="0"),)
    assert [[draw.kind for draw in failure.draws] for failure in failures] == [
        ["crash_after"],
        ["reject"],
        ["lost_ack"],
    ]
    assert (failures[0].seed, failures[0].invariant) == (seed, "assertion")


def test_with_an_idempotency_key_it_passes_and_says_what_was_ruled_out():
    report = ew.explore(charging(keyed=True), budget=400)
    assert (report.ok, report.worlds, report.exhausted) == (True, 400, 1)
    assert "every single fault" in report.summary
    assert all(row.faulted == row.points and not row.missed for row in report.coverage)


@pytest.mark.parametrize("strategy", ["auto", "random", "exhaustive"])
def test_an_ignored_rejection_is_shrunk_to_that_rejection(strategy):
    def subject(world):
        def writer():
            for number in range(len(world.store.read("log")), 8):
                with contextlib.suppress(ew.Unavailable):
                    world.store.append("log", Event("Line", {"n": number}))

        world.spawn("writer", writer)
        world.run()
        numbers = [record.payload["n"] for record in world.store.read("log")]
        assert numbers == list(range(len(numbers)))

    failure = ew.explore(subject, strategy=strategy, max_failures=1).failures[0]
    assert failure.draws == (FaultDraw("reject", process="writer", op="append", target="log", event="Line"),)


def test_a_claim_released_only_in_finally_is_found_stranded():
    def subject(world):
        claims, done = set(), set()
        work = world.effect("work", done.add)

        def worker():
            if "job" not in claims:
                claims.add("job")
                try:
                    work("job")
                finally:
                    claims.discard("job")

        world.spawn("worker", worker)
        world.run()
        assert done

    (failure,) = ew.explore(subject).failures
    assert [draw.kind for draw in failure.draws] == ["crash"]


def test_a_correct_polling_worker_with_a_lease_passes():
    def subject(world):
        def worker():
            while True:
                for job in range(2):
                    history = world.store.read(f"job-{job}")
                    if history and (history[-1].kind == "Done" or history[-1].payload["until"] > world.time()):
                        continue
                    with contextlib.suppress(ew.Conflict):
                        lease = Event("Leased", {"until": world.time() + 5})
                        held = world.store.append(f"job-{job}", lease, expected_version=len(history))
                        world.sleep(1)
                        world.store.append(f"job-{job}", Event("Done"), expected_version=held)
                world.sleep(4)

        for name in ("a", "b"):
            world.spawn(name, worker)
        world.run(15)
        world.settle(15)
        for job in range(2):
            assert [record.kind for record in world.store.read(f"job-{job}")].count("Done") == 1

    assert ew.explore(subject, budget=500).ok


def test_mechanisms_behind_one_assertion_are_apart_and_entities_are_not():
    def subject(world):
        totals = dict.fromkeys(("alice", "bob", "carol"), 0)

        def credit(record):
            totals[record.stream] += 1

        for name in totals:
            world.store.append(name, Event("Paid"))
        world.spawn("bank", lambda: [world.store.subscribe(name, credit) for name in totals])
        world.run()
        assert set(totals.values()) == {1}

    failures = ew.explore(subject, faults=["crash", "duplicate"]).failures
    assert [[draw.kind for draw in failure.draws] for failure in failures] == [["crash"], ["duplicate"]]


def test_a_failure_of_the_calm_world_has_no_draws_and_the_search_goes_on():
    def never(store):
        return ew.Verdict("never", "FAIL")

    failures = ew.explore(charging(), faults=["crash_after"], invariants=[never], budget=20).failures
    assert [(each.invariant, len(each.draws)) for each in failures] == [("never", 0), ("assertion", 1)]
    assert failures[0].found_at == 0


def test_an_expiry_that_sets_no_timer_is_still_crossed():
    def subject(world):
        seen, handled = {}, []

        def handle(record):
            if world.time() - seen.get(record.id, -1e9) > 3600:
                handled.append(record.id)
            seen[record.id] = world.time()

        world.store.append("s", Event("E"))
        world.spawn("reader", lambda: world.store.subscribe("s", handle))
        world.run()
        assert len(handled) == 1

    failure = ew.explore(subject, faults=["duplicate"]).failures[0]
    assert [draw.params for draw in failure.draws] == [{"by_ns": 3600 * SECOND + 1}]


def test_auto_never_runs_a_list_twice():
    for orders in (1, 3):
        tried = []
        prepare(charging(keyed=True, orders=orders), faults=["crash", "reject"], budget=600).run(
            Hooks(watch=lambda run, tried=tried: tried.append(run.draws))
        )
        assert len(set(tried)) == len(tried) == 600
        assert () not in tried


def test_a_small_space_is_finished_early():
    def subject(world):
        world.spawn("writer", lambda: world.store.append("s", Event("E")), restart=False)
        world.run()

    report = ew.explore(subject, faults=["crash", "reject"])
    assert (report.ok, report.worlds, report.exhausted) == (True, 2, 40)


def test_max_faults_and_the_kinds_bound_every_world():
    tried = []
    prepare(charging(keyed=True), faults={"pause": 0.5, "reject": 0.5, "crash": 0}, max_faults=3, budget=200).run(
        Hooks(watch=lambda run: tried.append(run.draws))
    )
    assert max(map(len, tried)) == 3
    assert {draw.kind for draws in tried for draw in draws} == {"pause", "reject"}


def test_random_strikes_two_points_in_a_hundred():
    draws = []
    prepare(charging(keyed=True), faults=["pause"], strategy="random", budget=500).run(
        Hooks(watch=lambda run: draws.extend(run.draws))
    )
    assert 0.016 < len(draws) / (500 * 40) < 0.024


def test_a_list_to_try_first_must_fit_the_kinds():
    hooks = Hooks(first=[(FaultDraw("crash_after", op="call"),)])
    assert prepare(charging(), faults=["crash_after"], budget=1).run(hooks).failures[0].found_at == 1
    assert prepare(charging(), faults=["delay"], budget=5).run(hooks).ok


def test_progress_goes_on_while_a_failure_is_shrunk():
    counts = []
    report = prepare(charging(), max_failures=1).run(Hooks(progress=lambda *each: counts.append(each)))
    assert counts.count((report.worlds, 1)) > 2
    assert max(counts) == (report.worlds, 1)


def test_real_randomness_is_not_the_only_suspect_when_runs_differ():
    runs = []

    def subject(world):
        runs.append(os.urandom(1))
        world.store.append("runs", Event("Ran", {"so_far": len(runs)}))

    (cause,) = ew.explore(subject).causes
    assert "It reads os.urandom" in cause
    assert "State may survive" in cause


def test_ctrl_c_carries_what_was_found():
    def interrupt(worlds, failures):
        if failures:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        prepare(charging()).run(Hooks(progress=interrupt))
    assert len(caught.value.report.failures) == 1
    assert "@ew.pin(" in str(caught.value)


@pytest.mark.parametrize(
    "arguments",
    [
        {"budget": 0},
        {"strategy": "best"},
        {"faults": ["crahs"]},
        {"seed": "1"},
        {"workers": 0},
        {"store": "paper"},
        {"invariants": ["name"]},
        {"executor": 2},
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ew.InputError):
        ew.explore(charging(), **arguments)


@pytest.mark.parametrize("seed", range(4))
def test_a_small_subject_spends_its_budget_on_further_durations(seed):
    def subject(world):
        arrivals = []
        world.store.append("s", ew.Event("E"))
        world.spawn("reader", world.store.subscribe, "s", lambda record: arrivals.append(world.time()))
        world.run()
        assert arrivals[0] <= 3600

    (failure,) = ew.explore(subject, ["delay", "crash"], max_faults=1, seed=seed).failures
    assert failure.draws[0].by_ns == 3600 * 10**9 + 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("jobs", [4, 60])
def test_a_short_sleep_does_not_hide_a_long_lease(jobs, seed):
    def subject(world):
        def use(until):
            assert world.time() <= until

        def worker():
            for _ in range(jobs):
                world.sleep(0.002)
                world.effect("use", use)(world.time() + 30)

        world.spawn("worker", worker)
        world.run()

    (failure,) = ew.explore(subject, ["pause", "reject"], budget=40, seed=seed, max_failures=1).failures
    assert [draw.kind for draw in failure.draws] == ["pause"]


def impatient_buyers(world, *, buyers=2):
    """Each sale reads the stock and writes it back, amid other work, and is given up if it takes any time."""
    stock, sold = [1], []
    read, write = world.effect("read", lambda: stock[-1]), world.effect("write", stock.append)
    logs = [world.effect(f"log_{letter}", str, key=str) for letter in "abcdefgh"]

    def buy(name):
        for log in logs:
            log(name)
        if left := read():
            write(left - 1)
            if world.time() < 1e-6:
                sold.append(name)

    for name in ("ann", "bob")[:buyers]:
        world.spawn(name, buy, name, restart=False)
    world.run(10)
    assert len(sold) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_a_race_that_any_longer_pause_would_hide_is_found_on_a_small_budget(seed):
    (failure,) = ew.explore(impatient_buyers, budget=100, seed=seed, max_failures=1).failures
    assert failure.draws == (FaultDraw("pause", process="ann", op="call", target="write", params={"by_ns": 1}),)


def test_no_world_is_spent_on_a_race_with_nobody():
    alone = trace_of(ew.replay(lambda world: impatient_buyers(world, buyers=1)))
    assert race_hints(alone, ["pause"]) == []
    assert race_hints(trace_of(ew.replay(impatient_buyers)), ["crash"]) == []
