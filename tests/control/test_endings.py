import contextlib
import gc
import logging
import os
import signal
import traceback

import pytest

import elsewhen as ew
from tests.control.subjects import doing, search


def charging(world):
    charges = []
    charge = world.effect("charge", charges.append, key=str)
    world.store.append("orders", ew.Event("Placed"))
    world.spawn("p", world.store.subscribe, "orders", lambda record: (charge(1), world.store.read("s")))
    world.run()
    assert charges == [1]


@pytest.fixture
def ctrl_c():
    """A shell starts a background job with SIGINT ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("where", ["process", "body", "effect", "invariant"])
def test_a_bare_except_does_not_eat_ctrl_c(where, ctrl_c):
    worlds = []

    def interrupt():
        if len(worlds) == 5:
            try:
                os.kill(os.getpid(), signal.SIGINT)
                for _ in range(1000):
                    pass
            except BaseException:
                pass

    def subject(world):
        worlds.append(1)
        actions = {"process": interrupt, "effect": world.effect("e", interrupt)}
        doing(actions.get(where, int))(world)
        if where == "body":
            interrupt()

    handler = signal.getsignal(signal.SIGINT)
    invariants = [lambda store: interrupt() or ew.Verdict("quiet", ew.Outcome.PASS)] * (where == "invariant")
    with pytest.raises(KeyboardInterrupt):
        search(subject, budget=50, invariants=invariants, faults=["pause"])
    assert len(worlds) == 5
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.fixture
def counted():
    class Counted(ew.MemoryStore):
        opened = closed = 0

        def __init__(self):
            super().__init__()
            Counted.opened += 1

        def close(self):
            Counted.closed += 1
            super().close()

    return Counted


@pytest.mark.parametrize("subject", [charging, doing(int), doing(lambda: 1 / 0)], ids=["fails", "passes", "calm"])
def test_a_search_closes_every_store_and_its_runs_can_still_be_read(subject, counted):
    report = search(subject, budget=30, store=counted)
    assert counted.opened == counted.closed > 0
    assert all(run.store.read_all() for run in [report.calm, *(failure.run for failure in report.failures)])


def test_genomes_close_their_stores(counted):
    genome = ew.extract(charging, search(charging, budget=30).failures[0], store=counted)
    ew.challenge(genome, charging, store=counted), ew.scan(charging, store=counted)
    assert counted.opened == counted.closed > 0


def test_a_replays_store_is_open_until_nobody_holds_it(counted):
    store = ew.replay(charging, store=counted).store
    gc.collect()
    assert counted.closed == 0
    del store
    gc.collect()
    assert counted.closed == 1


@pytest.mark.parametrize("method", ["__init__", "insert", "select", "close"])
@pytest.mark.parametrize("error", [ew.Unavailable("gone"), OSError("gone")], ids=repr)
def test_a_backends_outage_is_unknown_with_the_results_so_far(method, error, counted):
    def failing(self, *args):
        if counted.opened > 8:
            raise error
        return getattr(counted, method)(self, *args)

    def subject(world):
        def work():
            with contextlib.suppress(Exception):
                world.store.append("s", ew.Event("Done")), world.store.read("s")

        world.spawn("p", work)
        world.run()

    report = search(subject, budget=50, store=type("Flaky", (counted,), {method: failing}))
    assert (report.outcome, report.failures) == ("UNKNOWN", ())
    assert report.worlds > 0
    assert "the store backend" in report.summary
    assert "gone" in report.summary


@pytest.mark.parametrize("report", [traceback.print_exc, lambda: logging.getLogger("server").exception("failed")])
def test_a_server_that_reports_every_error_says_nothing_of_the_worlds_end(report, capsys, caplog):
    def subject(world):
        def serve():
            for handle in (lambda: 1 / 0, lambda: world.sleep(60)):
                try:
                    handle()
                except BaseException:
                    report()

        world.spawn("server", serve)
        world.run(1)

    assert ew.replay(subject).ok
    said = capsys.readouterr().err + caplog.text
    assert "ZeroDivisionError" in said
    assert "has ended" not in said
