import email.utils
import gc
import inspect
import os
import subprocess
import sys
import threading
import time
import uuid
import weakref
from unittest import mock

import pytest

import elsewhen as ew
from elsewhen.world import kernel_of
from elsewhen.world.run import trace_of
from tests.aio.runs import passes

MAKERS = [getattr(uuid, f"uuid{number}") for number in (1, 4, 6, 7, 8) if hasattr(uuid, f"uuid{number}")]
TIMED = [make for make in MAKERS if make.__name__ in ("uuid1", "uuid6", "uuid7")]


def seconds(made):
    return made.time / 1000 if made.version == 7 else (made.time - 0x01B21DD213814000) / 10**7


def made_by(make, *draws, **options):
    made = []

    def subject(world):
        def work():
            time.sleep(5)
            made.extend(make() for _ in range(300))

        world.spawn("a", work)
        world.spawn("b", work)
        world.run()

    trace = trace_of(passes(subject, *draws, **options))
    assert not (trace.sightings or trace.entropy)
    return made


@pytest.mark.parametrize("make", MAKERS)
def test_ids_follow_the_seed_and_are_distinct_whatever_real_code_made_before(make):
    first = made_by(make)
    assert make() not in first
    assert made_by(make) == first
    assert len({*first, *made_by(make, seed=1)}) > 1190
    assert len(set(first)) == 600
    assert {each.version for each in first} == {make().version}


@pytest.mark.parametrize("make", TIMED)
def test_a_fast_clock_shows_in_one_processs_ids_alone(make):
    made = made_by(make, ew.FaultDraw("skew", process="a"))
    assert [round(seconds(each)) for each in made] == [6] * 300 + [5] * 300


@pytest.mark.parametrize("make", TIMED)
def test_a_world_in_the_future_and_a_real_thread_do_not_see_each_other(make):
    asked, real = threading.Semaphore(0), []
    thread = threading.Thread(target=lambda: (asked.acquire(), real.append(make())))
    thread.start()

    def subject(world):
        time.sleep(4 * 10**9)
        assert round(seconds(make())) == 4 * 10**9
        asked.release()
        thread.join()

    passes(subject)
    assert all(seconds(each) < 3.9 * 10**9 for each in (*real, make()))
    assert real


def test_processes_that_give_one_node_do_not_collide():
    assert len(set(made_by(lambda: uuid.uuid1(7, 7)))) == 600


def test_the_node_is_the_processs_own_and_can_be_mocked():
    nodes = made_by(lambda: (uuid.getnode(), uuid.uuid1().node))
    assert len(set(nodes)) == 2
    assert all(asked == used != uuid.getnode() for asked, used in nodes)
    with mock.patch("uuid.getnode", return_value=7):
        assert {each.node for each in made_by(uuid.uuid1)} == {7}


@pytest.mark.parametrize("make", TIMED)
def test_an_id_that_an_import_makes_shifts_no_other(make):
    made = []
    passes(lambda world: (exec("make()", {"make": make}), made.append(make())))
    passes(lambda world: made.append(make()))
    assert made[0] == made[1]


@pytest.mark.parametrize("machine", ["", "sys.modules['_uuid'] = None", "import uuid; uuid._node = 5"])
def test_a_new_interpreter_gives_the_same_id_and_looks_nothing_up(machine):
    program = f"""import sys
{machine}
from uuid import uuid1
import elsewhen as ew
print(ew.replay(lambda world: print(uuid1())).outcome.name)
"""
    made = []
    passes(lambda world: made.append(str(uuid.uuid1())))
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [*made, "PASS"]


def test_the_functions_keep_their_looks_and_are_put_back():
    code, signature, seen = uuid.uuid1.__code__, inspect.signature(uuid.uuid1), []
    passes(lambda world: seen.append(inspect.signature(uuid.uuid1)))
    assert seen == [signature]
    assert uuid.uuid1.__code__ is code
    assert not vars(uuid.uuid1)


def test_ids_do_not_keep_their_world_alive():
    kernels = []
    passes(lambda world: (kernels.append(weakref.ref(kernel_of(world))), world.spawn("p", uuid.uuid1), world.run()))
    gc.collect()
    assert kernels[0]() is None


def test_a_message_id_holds_no_real_process_id_but_getpid_does():
    seen = []
    passes(lambda world: seen.extend([email.utils.make_msgid(domain="example.org"), os.getpid()]))
    assert seen[0].startswith("<0.1.")
    assert seen[1] == os.getpid()
    assert f".{os.getpid()}." in email.utils.make_msgid(domain="example.org")


def released(world):
    def work():
        for _ in range(2):
            made = [str(uuid.uuid1(7)), str(uuid.uuid4()), time.clock_gettime(time.CLOCK_REALTIME)]
            world.store.append("s", ew.Event("Made", {"made": made}))

    world.spawn("a", work)
    world.spawn("b", work)
    world.run()


def test_what_the_first_release_controlled_has_the_same_digest():
    run = passes(released, ew.FaultDraw("skew", process="a", nth=1))
    assert run.digest == "784e10e2fd3b70aedad2a4869b96cb498247d23601612f257068aa4898b6b57e"
