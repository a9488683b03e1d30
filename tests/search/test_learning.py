import contextlib
import functools
import io
import pdb
import random
import sys
import sysconfig
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import elsewhen as ew
from bench.corpus.enumeration import is_one_minimal
from bench.deep import breaker_probe, raft, rare_currency
from elsewhen import Event, FaultDraw
from elsewhen.search.api import prepare
from elsewhen.search.learning.branches import Branches
from elsewhen.search.learning.polls import without_idle_polls
from elsewhen.search.learning.situations import Situations
from elsewhen.search.mechanisms import failures_of
from elsewhen.search.search import Hooks
from elsewhen.search.shrinking.alternatives import Trials
from elsewhen.search.shrinking.shrinker import Shrinker
from elsewhen.world.run import trace_of
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import set_up
from elsewhen_stores.faults.injector import Faults
from tests.search.test_workers import Shuffling

RAFT = {bug.name.removeprefix("raft_"): bug for bug in raft.BUGS}
LIBRARY = {}
LOCKING = "import threading\ndef locking():\n    with threading.Lock():\n        pass"
exec(compile(LOCKING, sysconfig.get_path("purelib") + "/locking.py", "exec"), LIBRARY)


def lists_run(subject, **options):
    lists = []
    report = prepare(subject, **options).run(Hooks(watch=lambda run: lists.append(run.draws)))
    return report, lists


def first_failing_list(subject, faults):
    failed = []

    def stop_before_shrinking(run):
        if run.outcome == "FAIL":
            failed.append(run.draws)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(subject, faults=faults).run(Hooks(watch=stop_before_shrinking))
    return failed[0]


def combination_lock(combination, on_progress):
    """Fails only if each step meets its own fault. Each fault in the wrong place ends the attempt."""

    def subject(world):
        done = set()
        steps = [world.effect(f"step {chr(97 + at)}", lambda at=at: done.add(at)) for at in range(len(combination))]

        def attempt():
            done.clear()
            outcomes = []
            for at, step in enumerate(steps):
                try:
                    step()
                    outcomes.append(None)
                except ew.Unavailable:
                    outcomes.append("lost_ack" if at in done else "reject")
                on_progress(world, outcomes, combination)
            assert outcomes != combination

        world.spawn("picker", attempt)
        world.run()

    return subject


COMBINATION = ["lost_ack", None, "reject", None, "reject", "lost_ack", None, "lost_ack"]


def by_branches(world, outcomes, combination):
    for outcome, wanted in zip(outcomes, combination, strict=False):
        if outcome != wanted:
            return


def by_labels(world, outcomes, combination):
    right = len(outcomes) * (outcomes == combination[: len(outcomes)])
    world.sometimes(f"{right} right", True)


@pytest.mark.parametrize("on_progress", [by_branches, by_labels])
def test_it_builds_on_a_world_that_got_further(on_progress):
    (failure,) = ew.explore(combination_lock(COMBINATION, on_progress), max_failures=1).failures
    assert [draw.kind for draw in failure.draws] == list(filter(None, COMBINATION))


@pytest.mark.parametrize("most", [2, 3])
def test_no_world_has_more_draws_than_allowed(most):
    _, lists = lists_run(combination_lock(COMBINATION * 3, by_branches), max_faults=most, budget=400)
    assert max(map(len, lists)) == most


def test_a_burst_outlasts_the_retries():
    (failure,) = ew.explore(breaker_probe.buggy, max_failures=1).failures
    assert breaker_probe.BUG.fewest <= len(failure.draws) <= breaker_probe.BUG.fewest + 1
    assert ew.replay(breaker_probe.fixed, failure.draws).ok


def test_one_order_among_hundreds_is_found():
    (failure,) = ew.explore(rare_currency.buggy, max_failures=1).failures
    assert [draw.event for draw in failure.draws] == [str(rare_currency.IN_YEN)]


def test_faults_are_spread_evenly_over_a_long_world():
    def subject(world):
        touch = world.effect("touch", lambda order: None, key=str, idempotent=True)

        def worker():
            for order in range(600):
                with contextlib.suppress(ew.Unavailable):
                    touch(order)

        world.spawn("worker", worker)
        world.run()

    _, lists = lists_run(subject, faults=["reject", "lost_ack"], budget=100)
    hundreds = Counter(order // 100 for order in {int(draw.event) for draws in lists for draw in draws})
    assert min(hundreds[each] for each in range(6)) >= 90


def test_late_crashes_do_not_run_a_long_world_out_of_steps():
    def subject(world):
        def worker():
            for order in range(600):
                world.store.read(f"order-{order}")
                world.sleep(1)

        world.spawn("worker", worker)
        world.run()

    assert ew.explore(subject, faults=["crash"], budget=60, max_steps=24000).ok


def test_a_loop_over_pages_is_no_idle_poll():
    def subject(world):
        world.spawn("export", lambda: [world.store.read("log", after=page) for page in range(10)])
        world.run()

    paging, polling = (trace_of(ew.replay(each)).points for each in (subject, idle_poller))
    assert without_idle_polls(paging) == paging
    assert without_idle_polls(polling) == polling[:3]


def idle_poller(world):
    def worker():
        world.store.append("log", Event("Started"))
        while True:
            world.store.read("jobs")
            world.sleep(1)

    world.spawn("worker", worker)
    world.run(110)


def test_idle_polls_get_little_of_the_budget():
    report, lists = lists_run(idle_poller, faults=["reject", "crash"], budget=200)
    at_idle_polls = [draws for draws in lists if len(draws) == 1 and draws[0].op == "read" and draws[0].nth > 1]
    assert len(at_idle_polls) < 30
    assert report.exhausted is None
    for kind in ("reject", "crash"):
        assert (FaultDraw(kind, process="worker", op="append", target="log", event="Started"),) in lists
        assert (FaultDraw(kind, process="worker", op="read", target="jobs"),) in lists


def test_idle_polls_are_enumerated_when_the_budget_can_afford_it():
    assert ew.explore(idle_poller, faults=["reject"], budget=150).exhausted == 1


def test_each_new_leader_is_struck_in_turn():
    bug = RAFT["commits_earlier_term"]
    assert ew.replay(bug.fixed, first_failing_list(bug.buggy, bug.faults)).ok


def test_without_partitions_a_burst_isolates_a_leader():
    assert len(first_failing_list(RAFT["deposed_leader_reads"].buggy, ["reject"])) > 5


def test_a_clusters_failure_shrinks_though_each_deletion_moves_its_elections():
    bug = RAFT["term_not_persisted"]
    draws = [
        FaultDraw("pause", process="c", target="save", params={"by_ns": 2634263365}),
        FaultDraw("pause", process="a", event="inbox-a:1", params={"by_ns": 500000000}),
        FaultDraw("crash_after", process="b", target="inbox-c", event="RequestVote", nth=1),
        FaultDraw("crash_after", process="a", target="inbox-b", event="Vote", nth=1),
        FaultDraw("pause", process="c", event="inbox-c:3", params={"by_ns": 715976848}),
        FaultDraw("pause", process="c", event="inbox-c:4", params={"by_ns": 1649759787}),
        FaultDraw("crash_after", process="b", target="inbox-c", event="RequestVote", nth=2),
        FaultDraw("lost_ack", process="a", target="save", nth=6),
        FaultDraw("lost_ack", process="c", target="save", nth=2),
    ]
    assert is_one_minimal(bug.buggy, draws)
    with session():
        trials = Trials(set_up(bug.buggy), ["crash", "crash_after", "pause", "reject"], trace_of(ew.replay(bug.buggy)))
        failing = trials.run(draws)
        (identity,) = failures_of(failing)
        assert len(Shrinker(trials, identity, failing, effort=300).shrink().draws) <= 3


@functools.cache
def cached(outcomes, combination):
    by_branches(None, outcomes, combination)


def cached_lock():
    cached.cache_clear()

    def on_progress(world, outcomes, combination):
        cached(tuple(outcomes), tuple(combination))
        by_branches(world, outcomes, combination)

    return combination_lock(COMBINATION[:7], on_progress)


def test_the_cache_of_a_partial_is_no_obstacle():
    rounded = functools.cache(functools.partial(round, ndigits=1))

    def subject(world):
        save = world.effect("save", lambda price: None)
        world.spawn("pricer", lambda: save(rounded(1.25)))
        world.run()

    assert ew.explore(subject, budget=2).ok


def asserting(world, outcomes, combination):
    for outcome, wanted in zip(outcomes, combination, strict=False):
        assert outcome is None or outcome in ("reject", "lost_ack")
        if outcome != wanted:
            return


def asserting_lock(world):
    """A worker imports this, without pytest's rewriting."""
    combination_lock(COMBINATION, asserting)(world)


def test_what_is_learnt_is_the_same_on_any_workers_and_with_any_cache():
    warm = cached_lock()
    report = ew.explore(warm, max_failures=1)
    assert report.failures[0].found_at > 60
    assert ew.explore(warm, max_failures=1) == report
    (here,), (there,) = (ew.explore(asserting_lock, max_failures=1, workers=count).failures for count in (1, 2))
    assert (here.found_at, here.draws) == (there.found_at, there.draws)
    assert ew.explore(cached_lock(), max_failures=1, executor=Shuffling(random.Random(0))) == report


def test_watching_a_world_changes_nothing_in_it():
    bug = RAFT["commits_earlier_term"]
    situations, faults, outer = Situations(), Faults(bug.draws), sys.gettrace()
    situations.watch(faults)
    with session(), Branches(faults.trail.visits) as branches:
        run = run_world(set_up(bug.buggy), faults)
    assert run.digest == ew.replay(bug.buggy, bug.draws).digest
    assert len(situations) == len(trace_of(run).points)
    assert branches.taken
    assert sys.gettrace() is outer


def test_branches_within_one_line_are_told_apart():
    def taken(first, second):
        def both():
            return 1 if first and second else 0

        with Branches([]) as branches:
            both()
        return frozenset(branches.taken)

    assert len({taken(False, False), taken(True, False), taken(True, True)}) == 3


@pytest.mark.parametrize("preempts", [False, True])
def test_tracing_leaves_sets_in_their_order(preempts):
    def subject(world):
        if preempts:
            world.preempt("json")
        mail = world.effect("mail", lambda name: None, key=str)

        def mailer():
            names = {"ann", "bob", "cy", "di", "ed", "flo"}
            for name in [*names]:
                with contextlib.suppress(ew.Unavailable):
                    mail(name)

        world.spawn("mailer", mailer)
        world.run()

    assert ew.explore(subject, budget=60).ok


def test_pdb_steps_by_lines_in_traced_code():
    def stops():
        if output is not None:  # code with no branch is not traced
            pdb.Pdb(stdin=io.StringIO("next\nnext\ncontinue\n"), stdout=output, nosigint=True, readrc=False).set_trace()
        first = 1
        second = first + 1
        return first, second

    output = io.StringIO()
    with Branches([]):
        stops()
    assert "-> second = first + 1" in output.getvalue()


def test_a_pause_inside_a_library_stays_brief():
    def subject(world):
        def node(leads):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(int).result()
            world.sleep(1)
            if leads:
                LIBRARY["locking"]()

        world.spawn("a", node, True)
        world.spawn("b", node, False)
        world.run()

    brief = []

    def note(run):
        brief.extend(firing.draw.by_ns for firing in trace_of(run).firings if firing.point.operation.is_brief)

    prepare(subject, faults=["pause"], budget=120).run(Hooks(watch=note))
    assert set(brief) == {1}


def test_a_retake_moves_no_fault_to_a_point_that_cannot_take_it():
    def subject(world):
        def app(environ, start_response):
            start_response("200 OK", [])
            return [b"ok"]

        def client():
            for _ in range(2):
                began = world.time()
                urllib.request.urlopen("http://api.example").close()
                slow.extend([1] * (world.time() - began > 0.5))

        slow = []
        ew.network(world).serve("http://api.example", app)
        world.spawn("a", client)
        world.spawn("b", client)
        world.run()
        assert len(slow) < 3

    late = [FaultDraw("pause", process=name, op="connect", nth=nth) for name, nth in (("a", 0), ("b", 0), ("a", 1))]
    with session():
        trials = Trials(set_up(subject), ["pause"], trace_of(ew.replay(subject)))
        failing = trials.run(late)
        (identity,) = failures_of(failing)
        assert len(Shrinker(trials, identity, failing, effort=200).shrink().draws) <= 3
