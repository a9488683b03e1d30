import json
import subprocess
import sys

import elsewhen as ew
from tests.aio import subjects
from tests.aio.runs import passes


def digest_in_a_new_process(subject, draws=()):
    command = [sys.executable, subjects.__file__, subject.__name__, json.dumps([draw.to_json() for draw in draws])]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.strip()


def test_a_lost_update_is_shrunk_to_one_pause_and_replays_in_a_new_process():
    passes(subjects.lost_update)
    (draw,) = ew.explore(subjects.lost_update, budget=300).failures[0].draws
    assert (draw.kind, draw.op) == ("pause", "resume")
    assert draw.target.startswith("deposit#")
    run = ew.replay(subjects.lost_update, [draw])
    assert run.outcome == "FAIL"
    assert digest_in_a_new_process(subjects.lost_update, [draw]) == run.digest


def test_a_retry_library_waits_two_virtual_hours_and_replays_in_a_new_process():
    assert digest_in_a_new_process(subjects.patient_retry) == passes(subjects.patient_retry).digest


def test_the_order_of_sets_of_tasks_is_the_same_in_every_world_and_process():
    digests = {passes(subjects.sets_of_tasks).digest for _ in range(5)}
    assert digests == {digest_in_a_new_process(subjects.sets_of_tasks)}


def test_a_world_without_async_code_does_not_import_asyncio_and_one_with_it_may_import_it_late():
    program = """
import sys, elsewhen as ew
assert ew.replay(lambda world: (world.spawn("p", world.sleep, 1), world.run()))
assert "asyncio" not in sys.modules
def subject(world):
    import asyncio
    asyncio.run(asyncio.sleep(3600))
    assert world.time() == 3600
assert ew.replay(subject)
import asyncio
assert "set" not in vars(asyncio.tasks)
assert asyncio.run(asyncio.sleep(0, "real")) == "real"
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True, timeout=120)
