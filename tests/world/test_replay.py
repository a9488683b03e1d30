import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from elsewhen import FaultDraw
from elsewhen.world.rng import Rng
from elsewhen.world.runner import run_world, session
from elsewhen.world.setup import set_up
from elsewhen_stores.faults.kinds import KINDS
from tests.conftest import ROOT
from tests.subjects import charging

DRAWS = [
    FaultDraw("delay", event="orders:2", params={"by_ns": 5}),
    FaultDraw("duplicate", event="orders:4"),
    FaultDraw("crash_after", op="call", event="6"),
]
# Saved failures replay for good, so this may never change within journal format 1.
DIGEST = "fe3c7d8a37b1c38e466059e5b059982c4e13ebf10e1e114ce070def740eeca20"


def test_the_digest_is_the_same_on_memory_and_sqlite():
    assert {ew.replay(charging(), DRAWS, store=store).digest for store in ("memory", "sqlite")} == {DIGEST}


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_the_digest_is_the_same_in_another_process(hash_seed):
    code = "from tests.world.test_replay import *; print(ew.replay(charging(), DRAWS).digest)"
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    printed = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert printed.stdout.strip() == DIGEST, printed.stderr


def test_the_digest_tells_seeds_and_draws_apart():
    runs = [ew.replay(charging(), DRAWS, seed=1), ew.replay(charging(), DRAWS[1:])]
    assert len({DIGEST, *(run.digest for run in runs)}) == 3


def busy(world):
    send = world.effect("send", lambda record: None, key=lambda record: record.id)

    def relay(record):
        send(record)
        world.store.append("out", ew.Event("Relayed", {"at": world.time(), "roll": world.rng.random()}))

    def judge():
        world.store.subscribe("out", lambda record: None, ordered=True)
        for _ in range(3):
            world.sleep(2)
            world.store.append("tally", ew.Event("Seen", len(world.store.read_all())))
        world.decide("enough", lambda view: len(view) >= 3)

    world.spawn("relay", lambda: world.store.subscribe("in", relay))
    world.spawn("judge", judge)
    for number in range(3):
        world.store.append("in", ew.Event("Sent", {"n": number}))
        world.run(1)
    world.settle(20)


@settings(max_examples=60)
@given(
    st.integers(0, 2**32),
    st.dictionaries(st.sampled_from(list(KINDS)), st.floats(0.02, 0.2), min_size=1),
    st.booleans(),
)
def test_any_explored_world_replays_exactly_from_its_draws(seed, rates, on_sqlite):
    with session():
        explored = run_world(set_up(busy, seed=seed, kinds=rates), ew.Faults.explore(seed, rates))
    saved = [draw.to_json() for draw in explored.draws]
    replayed = ew.replay(busy, saved, seed=seed, store="sqlite" if on_sqlite else "memory")
    assert (replayed.digest, replayed.verdicts, replayed.unapplied) == (explored.digest, explored.verdicts, ())


def test_a_pin_survives_unrelated_reads_effects_and_processes():
    draws = ew.explore(charging(), max_failures=1).failures[0].draws
    run = ew.replay(charging(extras=True), draws)
    assert (run.outcome, run.draws) == ("FAIL", draws)


def test_a_draw_that_never_fires_is_unknown():
    draw = FaultDraw("crash", target="refund")
    run = ew.replay(charging(), [draw])
    assert (run.outcome, run.unapplied, bool(run)) == ("UNKNOWN", (draw,), False)
    assert "stale" in run.verdicts[0].explanation


def test_a_store_that_is_not_empty_is_refused():
    used = ew.MemoryStore()
    used.append("s", ew.Event("E"))
    with pytest.raises(ew.InputError, match="empty store"):
        ew.replay(charging(), [], store=lambda: used)


def test_the_subject_really_runs_on_the_chosen_store():
    class Forgetful(ew.MemoryStore):
        def read(self, stream, **options):
            return []

    assert not ew.replay(charging(), [], store=Forgetful).ok


def test_an_error_while_closing_the_world_is_a_failure():
    assert isinstance(ew.replay(lambda world: world.on_exit(lambda: 1 / 0), []).error, ZeroDivisionError)


def test_the_generator_is_splitmix64():
    rng = Rng(0)
    assert [rng.getrandbits(64) for _ in range(3)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_a_fork_depends_on_seed_and_label_alone():
    used = Rng(5)
    used.random()
    used.fork("other").random()
    assert used.fork("a").random() == Rng(5).fork("a").random()
    assert len({Rng(5).fork("a").random(), Rng(5).fork("b").random(), Rng(6).fork("a").random()}) == 3
