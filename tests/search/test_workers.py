import math
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen.search.parallel import Workers
from elsewhen.search.results import determinism
from elsewhen.search.runner import PlanRunner
from tests.subjects import charging


@pytest.mark.parametrize("keyed", [False, True])
def test_the_report_is_the_same_on_two_workers(keyed):
    subject = charging(keyed=keyed)
    assert ew.explore(subject, budget=350, workers=2) == ew.explore(subject, budget=350)


def test_any_executor_will_do():
    with ThreadPoolExecutor(2) as executor:
        assert ew.explore(charging(), budget=100, executor=executor) == ew.explore(charging(), budget=100)


class Shuffling(Executor):
    """Runs what it has been given in a random order, once somebody waits for any of it."""

    def __init__(self, order):
        self.order, self.waiting = order, []

    def submit(self, function, *args):
        future = Future()
        self.waiting.append((future, function, args))
        future.result = lambda: self.run_all() or Future.result(future)
        return future

    def run_all(self):
        waiting, self.waiting = self.waiting, []
        for future, function, args in self.order.sample(waiting, len(waiting)):
            future.set_result(function(*args))


@settings(max_examples=6)
@given(st.integers(0, 99), st.booleans())
def test_what_a_worker_remembers_never_changes_the_report(seed, keyed):
    options = {"subject": charging(keyed=keyed, orders=3), "budget": 80, "seed": seed}
    assert ew.explore(**options, executor=Shuffling(random.Random(seed))) == ew.explore(**options)


class Crew(Executor):
    """Gives each chunk to any of three workers, which share no memory."""

    def __init__(self, chance):
        self.chance = chance

    def submit(self, function, setup, state, *args):
        if state is not None:  # a worker's state is cached by its parcel
            state = state._replace(path=state.path * self.chance.randint(1, 3))
        future = Future()
        future.set_result(function(setup, state, *args))
        return future


@pytest.mark.parametrize("seed", range(3))
def test_workers_that_hear_what_is_common_run_fewer_worlds_for_the_same_report(seed, monkeypatch):
    def search(executor):
        runs.clear()
        return ew.explore(subject, budget=120, seed=seed, executor=executor), len(runs)

    subject, runs, run_world = charging(keyed=True, orders=3), [], determinism.run_world
    monkeypatch.setattr(determinism, "run_world", lambda *args: runs.append(None) or run_world(*args))
    (alone, _), (hearing, fewer) = search(None), search(Crew(random.Random(seed)))
    monkeypatch.setattr(PlanRunner, "take_over", lambda runner, tally: None)
    deaf, more = search(Crew(random.Random(seed)))
    assert alone == hearing == deaf
    assert fewer < more


@settings(max_examples=30)
@given(st.integers(1, 600), st.integers(1, 16), st.floats(0, 100), st.booleans())
def test_chunks_cover_a_batch_and_leave_work_for_each_worker(plans, count, seconds, is_given):
    workers = Workers(None, count, Executor() if is_given else None)
    workers._world_seconds = seconds
    cuts = list(workers._cuts(plans))
    assert (cuts[0], cuts[-1]) == (0, plans)
    assert all(end - start > 0 for start, end in pairwise(cuts))
    assert is_given or max(end - start for start, end in pairwise(cuts)) <= math.ceil(plans / count)


def test_the_report_is_the_same_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        report = ew.explore(charging(), budget=120, executor=client.get_executor(pure=False))
    assert report == ew.explore(charging(), budget=120)


def test_the_report_is_the_same_after_a_worker_is_killed(tmp_path):
    parent, marker = os.getpid(), tmp_path / "killed"

    def subject(world):
        charging(keyed=True)(world)
        if world.time() > 5 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    assert ew.explore(subject, budget=150, workers=2) == ew.explore(subject, budget=150)
    assert marker.exists()


def test_a_world_that_always_kills_its_worker_is_reported_with_its_draws():
    def subject(world):
        def worker():
            for number in range(3):
                try:
                    world.store.read(f"s-{number}")
                except ew.Unavailable:
                    if number == 2:
                        os._exit(1)

        world.spawn("worker", worker)
        world.run()

    (failure,) = ew.explore(subject, faults={"reject": 0.9}, strategy="random", workers=2).failures
    assert (failure.invariant, [draw.target for draw in failure.draws]) == ("worker_killed", ["s-2"])


def test_a_calm_world_that_kills_does_not_kill_the_caller():
    (failure,) = ew.explore(lambda world: os._exit(1), workers=2).failures
    assert (failure.invariant, failure.draws) == ("worker_killed", ())


def test_beside_another_thread_workers_start_afresh_and_give_the_same_report():
    lock, subject = threading.Lock(), charging()
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(ew.explore, subject, budget=40, workers=2).result() == ew.explore(subject, budget=40)
        with pytest.raises(ew.InputError, match="cannot be sent to a worker"):
            ew.explore(lambda world: lock, workers=2)


def test_a_world_that_passes_at_first_and_fails_its_audit_is_no_pass():
    seen = set()

    def subject(world):
        def worker():
            world.store.read("orders")
            with suppress(ew.Unavailable):
                world.store.append("orders", ew.Event("Placed"))
                return
            is_again = "rejected" in seen
            seen.add("rejected")
            assert not is_again

        world.spawn("worker", worker)
        world.run()

    report = ew.explore(subject, faults=["crash", "pause", "reject"], strategy="exhaustive", max_faults=1)
    assert "differ in that only one fails" in report.causes[0]


COPIES = """
import gc, os, signal
import elsewhen as ew

class Folder:
    def __init__(self):
        self.ring, self.owner = self, os.getpid()

    def __del__(self):
        assert self.owner == os.getpid() or os.write(1, b"finalised in a worker")

def subject(world):
    gc.collect() if os.getpid() != parent else None
    world.spawn("reader", world.store.read, "orders")
    world.run()

def stuck(world):
    subject(world)
    while os.getpid() != parent:
        pass

parent = os.getpid()
gc.disable()
Folder()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(ew.explore(subject, budget=4, workers=2).outcome, ew.explore(stuck, budget=1, workers=2).outcome)
"""


def test_a_copy_leaves_its_parents_garbage_and_handlers_alone_and_has_a_watchdog():
    command, environment = [sys.executable, "-Werror", "-c", COPIES], os.environ | {"ELSEWHEN_WATCHDOG": "0.5"}
    assert subprocess.run(command, env=environment, capture_output=True, timeout=120).stdout == b"PASS UNKNOWN\n"


READERS = """
import os, tempfile
import elsewhen as ew

def subject(world):
    world.spawn("reader", world.store.read, "orders")
    world.run()
    place = file.tell()
    assert file.read(1) == b"b"
    file.seek(place if os.getpid() == parent else place + 1)

parent, file = os.getpid(), tempfile.TemporaryFile(buffering=0)
file.write(b"a" + b"b" * 100)
file.seek(1)
print(ew.explore(subject, budget=4, workers=2).outcome, file.tell())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has copies")
def test_a_copy_has_its_own_place_in_an_open_file():
    assert subprocess.run([sys.executable, "-c", READERS], capture_output=True, timeout=120).stdout == b"PASS 1\n"


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import elsewhen as ew\n"
        "subject = lambda world: (world.spawn('p', world.store.read, 's'), world.run())\n"
        "print(ew.explore(subject, budget=20, workers=2).outcome)\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120).stdout == "PASS\n"


def test_workers_outlive_the_thread_that_started_them():
    workers = Workers(None, 1, None)
    try:
        with ThreadPoolExecutor(1) as thread:
            worker = thread.submit(lambda: workers._submit_to_own(os.getpid).result()).result()
        assert workers._submit_to_own(os.getpid).result() == worker
    finally:
        workers.close()


ORPHANS = """
import ctypes, os, signal, sys
import elsewhen as ew
from elsewhen.search import parallel

def subject(world):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.write(1, b"%d\\n" % os.getpid())
    {stuck}

{before}
ew.explore(subject, workers=2)
"""
AS_ON_ANOTHER_SYSTEM = """
sys.modules["elsewhen.search.forking"].AVAILABLE = False
parallel._start_worker = __import__("functools").partial(exec, '''
import sys
from elsewhen.search.parallel import _start_worker
real, sys.platform = sys.platform, "other"
_start_worker()
sys.platform = real
''', {})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can end a worker that holds the GIL")
@pytest.mark.parametrize(
    ("ending", "stuck", "before"),
    [
        ("SIGTERM", "while True: pass", ""),
        ("SIGKILL", "os.read(os.pipe()[0], 1)", ""),
        ("SIGKILL", "while True: ctypes.PyDLL(None).pause()", ""),
        ("SIGKILL", "while True: pass", AS_ON_ANOTHER_SYSTEM),
    ],
    ids=["busy", "blocked", "holding the GIL", "by a thread"],
)
def test_no_child_outlives_the_search(ending, stuck, before):
    command = [sys.executable, "-c", ORPHANS.format(stuck=stuck, before=before)]
    environment = os.environ | {"ELSEWHEN_WATCHDOG": "0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, start_new_session=True) as search:
        try:
            assert len({int(search.stdout.readline()) for _ in range(2)}) == 2
            search.send_signal(signal.Signals[ending])
            # The workers and the resource tracker share this pipe, so it ends when the last of them does.
            search.communicate(timeout=120)
        except BaseException:
            os.killpg(search.pid, signal.SIGKILL)
            raise
    assert search.returncode == -signal.Signals[ending]
