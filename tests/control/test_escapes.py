import _thread
import multiprocessing
import os
import queue
import socket
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import elsewhen as ew
from tests.aio.runs import passes
from tests.control.subjects import doing, offered, search

THREADS = ["thread", "bare thread", "pool"]
STARTED = ["subprocess", "shell", "socket", "datagram", "listener"]
OLDER = ["open socket", "descriptor", "queue", "simple queue", "pipe", "connection"]


def new_thread():
    started = threading.Thread(target=time.sleep, args=[0.001])
    started.start()
    started.join()


def draining(stack, inbox):
    def drain():
        while inbox.get() is not None:
            pass

    consumer = threading.Thread(target=drain, name="consumer")
    consumer.start()
    stack.callback(lambda: (inbox.put(None), consumer.join()))
    return lambda: inbox.put(1)


def prepare(kind, stack):
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1000))
    address = server.getsockname()
    peer = f"connection to 127.0.0.1:{address[1]}"
    match kind:
        case "thread":
            return "a real thread (sleep)", new_thread
        case "bare thread":
            return "a real thread (int)", lambda: _thread.start_new_thread(int, ())
        case "pool":
            pool = stack.enter_context(ThreadPoolExecutor(1))
            pool.submit(int).result()
            return "a real thread (ThreadPoolExecutor)", lambda: pool.submit(time.sleep, 0.001).result()
        case "subprocess":
            return "a subprocess (true)", lambda: subprocess.run(["true", "--password=x"])
        case "shell":
            return "a subprocess (os.system)", lambda: os.system("true")
        case "socket":
            return peer, lambda: socket.create_connection(address).close()
        case "datagram":
            sink = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            sink.bind(("127.0.0.1", 0))
            return "connection to 127.0.0.1", lambda: sink.sendto(b"x", sink.getsockname())
        case "listener":
            return "a listening socket", lambda: socket.create_server(("127.0.0.1", 0)).close()
        case "open socket":
            client = stack.enter_context(socket.create_connection(address))
            return peer, lambda: client.sendall(b"x")
        case "descriptor":
            client = stack.enter_context(socket.create_connection(address))
            return peer, lambda: os.write(client.fileno(), b"x")
        case "queue":
            return "a real thread (consumer)", draining(stack, queue.Queue())
        case "simple queue":
            return "a real thread (consumer)", draining(stack, queue.SimpleQueue())
        case "pipe":
            cat = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
            return "a subprocess (cat)", lambda: cat.stdin.write(b"x")
        case "connection":
            near, _ = map(stack.enter_context, multiprocessing.Pipe())
            return "a subprocess (multiprocessing)", lambda: near.send(1)


@pytest.fixture(params=STARTED + OLDER)
def escape(request):
    with ExitStack() as stack:
        yield prepare(request.param, stack)


def test_what_escapes_the_world_makes_it_unknown_by_name_and_line(escape):
    name, action = escape
    verdict = ew.replay(doing(action)).verdicts[0]
    assert verdict.outcome == "UNKNOWN"
    assert name in verdict.explanation
    assert "test_escapes.py" in verdict.explanation
    assert "password" not in verdict.explanation


def test_a_search_offers_words_that_accept_it(escape):
    name, action = escape
    report = search(doing(action))
    assert (report.outcome, report.exhausted) == ("UNKNOWN", None)
    assert name in report.summary
    accepted = search(doing(action, *offered(report.summary)))
    assert (accepted.outcome, accepted.notes) == ("PASS", ())


def test_a_failure_beside_an_escape_is_unknown_and_shows_both(escape):
    name, action = escape
    report = search(doing(lambda: (action(), 1 / 0)))
    assert (report.outcome, report.failures) == ("UNKNOWN", ())
    assert name in report.summary
    assert "ZeroDivisionError" in report.summary
    assert search(doing(lambda: (action(), 1 / 0), *offered(report.summary))).outcome == "FAIL"


def test_inside_an_effect_it_is_only_noted(escape):
    name, action = escape
    (note,) = passes(lambda world: (world.spawn("p", world.effect("seam", action)), world.run())).notes
    assert name in note


@pytest.mark.parametrize("kind", THREADS)
def test_a_thread_is_real_in_the_body_and_in_an_effect(kind):
    with ExitStack() as stack:
        name, action = prepare(kind, stack)
        assert name in ew.replay(lambda world: action() and None).verdicts[0].explanation
        (note,) = passes(lambda world: (world.spawn("p", world.effect("seam", action)), world.run())).notes
        assert name in note
        assert passes(doing(action)).notes == ()


@pytest.mark.parametrize("kind", THREADS + STARTED)
def test_a_store_backend_is_only_noted_and_keeps_the_real_clock(kind):
    started = time.time()

    class Remote(ew.MemoryStore):
        def select(self, *args):
            assert time.time() >= started
            action()
            return super().select(*args)

    with ExitStack() as stack:
        name, action = prepare(kind, stack)
        (note,) = passes(lambda world: world.store.read("s"), store=Remote).notes
    assert name in note


def test_an_escape_on_a_recovery_path_alone_is_found():
    def subject(world):
        def work():
            try:
                world.store.read("s")
            except ew.Unavailable:
                subprocess.run(["true"])

        world.spawn("p", work)
        world.run()

    assert ew.replay(subject).ok
    assert "a subprocess (true)" in search(subject, budget=30).summary


def test_allowing_one_thing_accepts_no_other():
    report = search(doing(lambda: (subprocess.run(["true"]), subprocess.run(["false"])), "subprocess true", "thread"))
    assert offered(report.summary) == ["subprocess false"]


@pytest.mark.parametrize(("words", "cause"), [((), "needs the words"), (("sockets",), "socket"), ((5,), "not 5")])
def test_words_that_no_message_offers_are_refused(words, cause):
    error = ew.replay(lambda world: world.allow(*words)).error
    assert isinstance(error, ew.InputError)
    assert cause in str(error)


def test_a_thread_that_calls_into_the_world_is_named_and_no_greenlet_error_is():
    def subject(world):
        other = threading.Thread(target=lambda: (world.store.read("s"), world.sleep(1)))
        other.start()
        other.join()
        doing(int)(world)

    report = search(subject)
    assert report.outcome == "UNKNOWN"
    assert "a real thread" in report.summary
    assert "greenlet" not in report.summary


def test_a_once_only_lookup_is_no_escape():
    code = """if True:
        import ctypes.util, platform, uuid, elsewhen as ew
        def work(world):
            world.store.read("s"), uuid.uuid1(), uuid.getnode(), platform.processor(), ctypes.util.find_library("c")
        report = ew.explore(lambda world: (world.spawn("p", work, world), world.run()), budget=5)
        print(report.outcome, report.notes)
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "PASS ()\n"


def test_a_subject_that_touches_nothing_else_gets_no_note(caplog):
    import decimal
    import json
    import logging

    def work():
        logging.getLogger("app").warning("at %s", uuid.uuid4())
        json.dumps({"price": str(decimal.Decimal(1) / 3)}), time.monotonic(), time.sleep(1), print("done")
        inbox = queue.SimpleQueue()
        inbox.put(1), inbox.get()

    report = search(doing(work), budget=30)
    assert (report.outcome, report.notes) == ("PASS", ())


def test_an_error_in_the_engine_is_not_the_users_bug(monkeypatch):
    from elsewhen.world.core.supervisor import Supervisor

    monkeypatch.delattr(Supervisor, "_new_life")
    report = search(doing(int))
    assert (report.outcome, report.failures) == ("UNKNOWN", ())
    assert "an error inside elsewhen" in report.summary


def test_a_queue_escapes_even_while_its_consumer_is_busy():
    inbox, finish = queue.Queue(), threading.Event()
    consumer = threading.Thread(target=lambda: (finish.wait(), inbox.get()), name="busy")
    consumer.start()
    try:
        assert "a real thread (busy)" in ew.replay(doing(lambda: inbox.put(1))).verdicts[0].explanation
    finally:
        finish.set()
        consumer.join()


class Slotted:
    __slots__ = ("inner",)

    def __init__(self, inner):
        self.inner = inner


@pytest.mark.parametrize("wrap", [Slotted, lambda inner: SimpleNamespace(inner=inner), lambda inner: [inner]])
def test_a_queue_escapes_from_deep_inside_its_consumer_and_beside_an_allowed_thread(wrap):
    def subject(world):
        world.allow("thread metrics")
        doing(lambda: (metrics.put(1), inbox.put(1)))(world)

    metrics, inbox, finish = queue.SimpleQueue(), queue.SimpleQueue(), threading.Event()
    held = {"metrics": metrics, "bystander": None, "busy": wrap(wrap(wrap(inbox)))}
    threads = [threading.Thread(target=lambda held: finish.wait(), args=[held[name]], name=name) for name in held]
    for thread in threads:
        thread.start()
    try:
        assert "a real thread (busy)" in ew.replay(subject).verdicts[0].explanation
    finally:
        finish.set()
        for thread in threads:
            thread.join()
