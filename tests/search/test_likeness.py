"""What a new interpreter would not get must never turn a failure into a pass."""

import importlib
import multiprocessing
import os
import socket
import sys
import warnings
from collections import defaultdict, deque
from concurrent.futures import Executor, ProcessPoolExecutor
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import attrs
import pytest

import elsewhen as ew
from elsewhen.search import forking
from elsewhen.search.likeness import Likeness, Teller
from elsewhen.search.module_states import _state
from elsewhen.search.results.determinism import WorkerDiffers
from tests.subjects import charge_orders

SINGLES = {"faults": ["crash_after"], "strategy": "exhaustive", "max_faults": 1, "max_failures": 1}
LIBRARY = """
retries = 3
key: str | None = None
marker = id(object)
_calls = 0

def pause(): pass

class Client:
    def _send(self): pass

    @classmethod
    def make(cls): pass
"""


def strict_if(is_strict):
    """Only one world asks, and no audit picks it."""

    def subject(world):
        if charge_orders(world, orders=8).count(5) > 1:
            assert not is_strict()

    return subject


@pytest.fixture
def settings(tmp_path, monkeypatch):
    (tmp_path / "shop_settings.py").write_text("STRICT = False\nlast = None\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("shop_settings")
    del sys.modules["shop_settings"]


@pytest.fixture(autouse=True)
def _no_copies(monkeypatch):
    monkeypatch.setattr(forking, "AVAILABLE", False)


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(int).result()
        yield pool


def test_a_setting_that_is_first_imported_after_a_fault_keeps_the_search_here(settings):
    subject = strict_if(lambda: importlib.import_module("shop_settings").STRICT)
    settings.STRICT = True
    report = ew.explore(subject, workers=2, **SINGLES)
    assert report.failures
    assert report.notes == ("searched in one process, since shop_settings.STRICT has another value in a worker",)
    assert attrs.evolve(report, notes=()) == ew.explore(subject, **SINGLES)


def test_a_warning_that_is_an_error_here_is_one_in_a_worker():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "twice")
        report = ew.explore(strict_if(lambda: warnings.warn("twice", stacklevel=1)), workers=2, **SINGLES)
    assert (report.outcome, report.notes) == (ew.Outcome.FAIL, ())


def test_a_variable_that_was_set_after_a_pool_began_keeps_the_search_here(pool, monkeypatch):
    monkeypatch.setenv("SHOP_STRICT", "a secret")
    report = ew.explore(strict_if(lambda: os.environ.get("SHOP_STRICT")), executor=pool, **SINGLES)
    assert report.failures
    assert "the environment variable SHOP_STRICT has" in report.notes[0]
    assert "a secret" not in report.summary


def test_a_worker_keeps_nothing_of_a_subject_for_the_next_search(pool, tmp_path):
    (file := tmp_path / "strict").write_text("")
    path, read = str(file), {}

    def is_strict():
        return read.setdefault(path, os.path.getsize(path))

    assert ew.explore(strict_if(is_strict), executor=pool, **SINGLES).summary.startswith("PASS")
    file.write_text("yes")
    report = ew.explore(strict_if(is_strict), executor=pool, **SINGLES)
    assert (report.outcome, report.notes) == (ew.Outcome.FAIL, ())


def difference(worker, executor=None):
    try:
        Likeness(executor).check(worker)
    except WorkerDiffers as differs:
        return str(differs).removesuffix(" has another value in a worker")
    return None


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("vendor.retries", 0),
        ("vendor.key", "test"),
        ("vendor.pause", lambda: None),
        ("vendor.pause", mock.Mock()),
        ("vendor.pause", mock.create_autospec(lambda: None)),
        ("vendor.Client", type("Fake", (), {"__module__": __name__})),
        ("vendor.Client._send", lambda self: None),
        ("vendor.Client.make", classmethod(lambda cls: None)),
        ("textwrap.dedent", lambda text: text),
    ],
)
def test_a_change_to_a_library_is_seen(install, target, value):
    vendor = install("vendor", {"__init__": LIBRARY})
    worker = [Teller().new_states()]
    vendor._calls += 1
    vendor.marker += 1
    assert difference(worker) is None
    with mock.patch(target, value):
        found = difference(worker)
    assert found == target


def test_what_every_world_sets_need_agree_only_once_one_has_run(settings):
    fresh = Teller().new_states()
    settings.last = "left by an earlier search"
    likeness = Likeness(None)
    settings.last = "set by the calm world"
    likeness.check([fresh, Teller().new_states()])
    with pytest.raises(WorkerDiffers, match=r"shop_settings\.last"):
        likeness.check([fresh])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a process's first environment")
def test_on_a_cluster_only_what_was_set_here_counts(monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        elsewhere.setenv("SHOP_MACHINE", "another")
        worker = [Teller().new_states()]
    assert difference(worker, Executor()) is None
    monkeypatch.setenv("SHOP_STRICT", "1")
    assert difference(worker, Executor()) == "the environment variable SHOP_STRICT"


def test_the_default_timeout_of_sockets_counts():
    worker = [Teller().new_states()]
    socket.setdefaulttimeout(5)
    try:
        assert difference(worker) == "socket.getdefaulttimeout()"
    finally:
        socket.setdefaulttimeout(None)


class Slotted:
    __slots__ = ("keyed", "unset")

    def __init__(self, keyed):
        self.keyed = keyed


@pytest.mark.parametrize(
    "make",
    [
        Slotted,
        lambda n: SimpleNamespace(keyed=n),
        lambda n: defaultdict(int, keyed=n),
        lambda n: deque([n]),
        lambda n: timedelta(n),
        lambda n: Path(str(n)),
        lambda n: list(HTTPStatus)[n],
        lambda n: {"a": {"b": {n}}},
    ],
)
def test_settings_of_many_shapes_are_compared(make):
    def state(n):
        return _state(SimpleNamespace(settings=make(n)))

    assert state(0) == state(0) != state(1)
