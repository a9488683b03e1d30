"""The search's shortcuts, each against the plain way of getting the same thing."""

import contextlib
import gc
import itertools
import sys
import threading
import traceback
import weakref
import zlib

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from bench.corpus import CORPUS
from elsewhen.scenario.samples import sample_path
from elsewhen.search import runner as plan_runner
from elsewhen.search.learning import branches
from elsewhen.search.learning.branches import Branches
from elsewhen.search.learning.situations import Situations
from elsewhen.search.mechanisms import shape_of
from elsewhen.search.plans import Result
from elsewhen.world import garbage, runner
from elsewhen.world.core import scheduler
from elsewhen.world.core.sites import is_ours, is_stdlib
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import set_up
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.kinds import DEFAULT_KINDS
from tests.subjects import fixed

bugs = st.sampled_from(CORPUS)
seeds = st.integers(0, 2**32)
few = settings(max_examples=25)


def faults_of(bug, seed):
    return Faults.explore(seed, dict.fromkeys(bug.faults, 0.05))


def world_of(bug, faults):
    with session():
        return run_world(set_up(bug.buggy, kinds=bug.faults), faults)


def branches_of(bug, seed, *, may_monitor):
    faults = faults_of(bug, seed)
    with session(), Branches(faults.trail.visits, may_monitor=may_monitor) as traced:
        run_world(set_up(bug.buggy, kinds=bug.faults), faults)
    return traced


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it has no sys.monitoring")
@few
@given(bugs, seeds, st.sampled_from([200, 300_000]))
def test_monitoring_finds_the_branches_that_a_trace_function_does(bug, seed, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(branches, "_MOST_INSTRUCTIONS", most)
        monitored, traced = (branches_of(bug, seed, may_monitor=each) for each in (True, False))
    assert list(monitored.taken.items()) == list(traced.taken.items())
    assert monitored.taken or most == 200
    assert traced.instructions
    assert sys.gettrace() is not None or not monitored.instructions


def test_another_threads_branches_are_not_this_worlds():
    def choose(flag):
        return 1 if flag else 0

    other = threading.Thread(target=choose, args=[False])
    with Branches([], may_monitor=True) as alone:
        choose(True)
    with Branches([], may_monitor=True) as beside:
        choose(True)
        other.start()
        other.join()
    assert beside.taken == alone.taken != {}


@pytest.mark.parametrize("may_monitor", [False, True])
def test_what_the_collector_runs_is_no_branch_of_the_world(may_monitor):
    def closing():
        try:
            yield
        finally:
            ended.append(1 if ended else 0)

    class Finalised(Ring):
        def __del__(self):
            ended.append(1 if ended else 0)

    ended = []
    with session(), threshold(0):
        ring = Finalised()
        ring.generator = closing()
        next(ring.generator)
        del ring
        with Branches([], may_monitor=may_monitor) as traced:
            gc.collect(0)
    assert (ended, traced.taken, traced.instructions) == ([0, 1], {}, 0)


class WholeStacks:
    """Works out each point's situation from its whole stack, and now and then crashes there."""

    def __init__(self, seed):
        self.seen, self._processes, self._seed = [], set(), seed

    def gap(self):
        return 0

    def choose(self, point):
        self._processes.add(point.process)
        shape = shape_of(point._replace(target=None) if point.target in self._processes else point)
        calls = [zlib.crc32(ascii(shape[1:]).encode())]
        for frame, line in traceback.walk_stack(sys._getframe(1)):
            if not is_ours(file := frame.f_code.co_filename) and not is_stdlib(file):
                calls.append(zlib.crc32(ascii(file).encode()) + 1 << 20 | line)
        self.seen.append(tuple(calls).__hash__())
        strikes = "crash" in point.kinds and (self._seed + len(self.seen)) % 7 == 0 and len(self.seen) < 30
        return [point.draw("crash", {})] if strikes else []


@few
@given(bugs, seeds)
def test_a_situation_is_that_of_the_whole_stack(bug, seed):
    situations, faults = Situations(), Faults((), plain := WholeStacks(seed))
    situations.watch(faults)
    world_of(bug, faults)
    assert situations == plain.seen != []


@few
@given(bugs, seeds)
def test_a_world_is_the_same_with_no_idle_worker_and_no_collection(bug, seed):
    quick = world_of(bug, faults_of(bug, seed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduler, "_MOST_IDLE_WORKERS", 0)
        patch.setattr(scheduler, "_workers", scheduler._Workers())
        patch.setattr(runner, "collect_garbage", lambda: None)
        patch.setattr(garbage, "_OBJECTS", gc.get_threshold()[0])
        plain = world_of(bug, faults_of(bug, seed))
    assert (quick.digest, quick.verdicts) == (plain.digest, plain.verdicts)


@few
@given(st.sampled_from(["cold_chain", "card_fraud", "starter"]), seeds)
def test_a_scenario_replays_as_it_would_with_every_patch(name, seed):
    scenario = ew.load_scenario(sample_path(name))
    with session():
        draws = run_world(set_up(scenario), Faults.explore(seed, dict.fromkeys(DEFAULT_KINDS, 0.05))).draws
    quick = ew.replay(scenario, draws)
    plain = ew.replay(lambda world: scenario(world), draws, invariants=scenario.default_invariants)
    assert (quick.digest, quick.verdicts, quick.notes) == (plain.digest, plain.verdicts, plain.notes)


def test_a_scenarios_subclass_is_watched_like_any_code():
    scenario = ew.load_scenario(sample_path("starter"))

    class Sleeping(type(scenario)):
        def __call__(self, world):
            world.spawn("idler", lambda: threading.Event().wait(3600))
            super().__call__(world)

    assert set_up(scenario).is_all_ours
    assert not set_up(scenario, store="sqlite").is_all_ours
    assert ew.replay(Sleeping(scenario.spec, ()), []).ok


@few
@given(bugs, seeds, st.sets(st.sampled_from(["target", "event"])))
def test_draws_that_are_looked_up_by_name_fire_as_if_each_were_tried_at_every_point(bug, seed, unnamed):
    draws = [attrs.evolve(draw, **dict.fromkeys(unnamed)) for draw in world_of(bug, faults_of(bug, seed)).draws]
    everywhere = Faults(draws)
    everywhere.watched, everywhere._anywhere = {}, everywhere._armed
    everywhere._look_ahead()
    quick, plain = world_of(bug, Faults(draws)), world_of(bug, everywhere)
    assert (quick.digest, quick.draws, quick.unapplied) == (plain.digest, plain.draws, plain.unapplied)


class Ring:
    def __init__(self):
        self.itself = self


@contextlib.contextmanager
def threshold(objects):
    usual = gc.get_threshold()
    gc.set_threshold(objects)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@pytest.mark.parametrize(("objects", "is_collected"), [(700, True), (50_000, True), (0, False)])
def test_garbage_goes_between_worlds_unless_the_user_has_stopped_the_collector(objects, is_collected):
    rings = []

    def subject(world):
        rings.append(weakref.ref(Ring()))
        fixed(world)

    with threshold(objects):
        assert ew.explore(subject, budget=20).ok
        assert [ring() is None for ring in rings[:-1]] == [is_collected] * (len(rings) - 1)
        assert gc.get_threshold()[0] == objects


@settings(max_examples=6)
@given(seeds, st.booleans())
def test_an_audit_that_knows_the_first_digest_runs_fewer_worlds_to_the_same_report(seed, leaks):
    def search():
        runs, restarts = [], itertools.count()

        def subject(world):
            runs.append(None)
            lives = itertools.count()
            mail = world.effect("mail", str)

            def worker():
                world.store.read("orders")
                if next(lives) > 3 and leaks:
                    world.sleep(next(restarts))
                mail("hello")
                world.store.append("orders", ew.Event("Mailed"))

            world.spawn("worker", worker)
            world.run()

        report = ew.explore(subject, seed=seed, budget=25)
        return report.outcome, report.coverage if report.ok else None, len(runs)

    *quick, runs = search()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan_runner, "Result", lambda **fields: Result(**fields | {"digest": None}))
        *plain, plain_runs = search()
    assert quick == plain
    assert leaks or runs < plain_runs


def test_an_audited_world_that_was_otherwise_only_the_first_time_is_no_pass():
    warm = []

    def subject(world):
        steps = [world.effect(name, int) for name in "abcdefgh"]
        late = []

        def worker():
            for step in steps:
                try:
                    step()
                except ew.Unavailable:
                    if step is steps[4]:
                        late.extend(warm)
                        warm[:] = [1]

        world.spawn("worker", worker)
        world.run()
        world.store.append("cache", ew.Event("Read", {"hits": len(late)}))

    report = ew.explore(subject, faults=["reject"], strategy="exhaustive", max_faults=1)
    assert report.outcome is ew.Outcome.UNKNOWN
    assert "two runs of" in report.causes[0]
