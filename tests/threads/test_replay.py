import gc
import json
import os
import subprocess
import sys
import threading

import greenlet
from hypothesis import given, settings
from hypothesis import strategies as st

import elsewhen as ew
from tests.threads.programs import STEPS, explored, subject_of

PROGRAMS = st.lists(st.lists(st.sampled_from(STEPS), max_size=6), min_size=1, max_size=3)
REPLAY = """
import json, sys, elsewhen as ew
from tests.threads.programs import subject_of
print(json.dumps([ew.replay(subject_of(program), draws).digest for program, draws, _ in json.load(sys.stdin)]))
"""


def test_any_explored_world_replays_to_its_digest_here_and_in_another_interpreter():
    worlds = []

    @settings(max_examples=40)
    @given(PROGRAMS, st.integers(0, 10**6))
    def replays(program, seed):
        for draws, digest in explored(program, seed, 3):
            assert ew.replay(subject_of(program), draws).digest == digest
            worlds.append((program, draws, digest))

    replays()
    assert {draw["op"] for _, draws, _ in worlds for draw in draws} >= {"sync", "line", "append"}
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    other = subprocess.check_output(
        [sys.executable, "-c", REPLAY], input=json.dumps(worlds), text=True, env=environment
    )
    assert json.loads(other) == [digest for *_, digest in worlds]


def test_worlds_leave_no_thread_greenlet_descriptor_or_memory():
    def left():
        for _ in range(4):
            gc.collect()
        objects = gc.get_objects()
        greenlets = sum(issubclass(type(each), greenlet.greenlet) and bool(each) for each in objects)
        return threading.active_count(), len(os.listdir("/dev/fd")), greenlets, len(objects)

    program = [list(STEPS), list(reversed(STEPS))]
    explored(program, 0, 100)
    *before, objects = left()
    explored(program, 0, 100)
    *after, objects_after = left()
    assert after == before
    assert objects_after - objects < 100
