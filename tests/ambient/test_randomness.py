import os
import random
import secrets
import uuid
from random import getrandbits, randint
from random import random as uniform
from uuid import uuid4

import elsewhen as ew
from elsewhen.world.run import trace_of
from tests.aio.runs import passes


def sample():
    return uniform(), randint(0, 10**9), getrandbits(40), random.gauss(), random.Random().random(), uuid4()


def drawn(seed, *draws, rival=False):
    seen = []

    def subject(world):
        if rival:
            world.spawn("rival", sample)
        world.spawn("p", lambda: (seen.append(sample()), world.store.read("s")))
        world.run()

    passes(subject, *draws, seed=seed)
    return seen


def all_differ(one, other):
    return all(a != b for a, b in zip(one, other, strict=True))


def test_one_seed_gives_one_sequence_whatever_other_processes_draw():
    assert drawn(1) == drawn(1) == drawn(1, rival=True)
    assert all_differ(drawn(1)[0], drawn(2)[0])


def test_a_restarted_process_draws_afresh():
    first, second = drawn(1, ew.FaultDraw("crash"))
    assert all_differ(first, second)
    assert second[-1].version == 4


def test_seeding_works_inside_and_leaves_the_real_generator_alone():
    def subject(world):
        random.seed(7)
        state = random.getstate()
        assert uniform() == random.Random(7).random()
        random.setstate(state)
        assert randint(0, 99) == random.Random(7).randint(0, 99)

    before = random.getstate()
    passes(subject)
    assert random.getstate() == before
    assert type(random.seed.__self__) is random.Random
    assert uuid.uuid4() != uuid.uuid4()


def test_real_entropy_stays_real_and_is_noted_with_its_line():
    seen = []
    runs = [passes(lambda world: seen.extend([secrets.token_hex(), os.urandom(16)])) for _ in range(2)]
    assert len(set(seen)) == 4
    assert "secrets.token_hex()" in trace_of(runs[0]).entropy["os.urandom"].source()
    assert not trace_of(passes(lambda world: sample())).entropy
