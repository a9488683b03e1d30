import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import elsewhen as ew
from elsewhen.world.runs import trace_of
from tests.aio.runs import passes


@pytest.fixture(params=["thread", "pool", "subprocess", "socket"])
def escape(request):
    def thread():
        started = threading.Thread(target=time.sleep, args=[0.01])
        started.start()
        started.join()

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        address = server.getsockname()
        yield {
            "thread": ("a real thread (sleep)", thread),
            "pool": ("a real thread (ThreadPoolExecutor)", lambda: pool.submit(time.sleep, 0.01).result()),
            "subprocess": ("a subprocess (python", lambda: subprocess.run([sys.executable, "-S", "-c", ""])),
            "socket": (f"connection to 127.0.0.1:{address[1]}", lambda: socket.create_connection(address).close()),
        }[request.param]


def test_what_escapes_the_world_makes_it_unknown_by_name_and_line(escape):
    name, action = escape
    run = ew.replay(lambda world: (world.spawn("p", action), world.run()))
    (verdict,) = run.verdicts
    assert verdict.outcome == "UNKNOWN"
    assert name in verdict.explanation
    assert "test_boundary.py" in verdict.explanation


def test_inside_an_effect_it_is_only_noted(escape):
    name, action = escape
    (note,) = trace_of(passes(lambda world: (world.spawn("p", world.effect("seam", action)), world.run()))).notes
    assert name in note


def test_a_store_backend_is_only_noted_and_keeps_the_real_clock(escape):
    name, action = escape
    started = time.time()

    class Remote(ew.MemoryStore):
        def select(self, *args):
            assert time.time() >= started
            action()
            return super().select(*args)

    (note,) = trace_of(passes(lambda world: world.store.read("s"), store=Remote)).notes
    assert name in note
