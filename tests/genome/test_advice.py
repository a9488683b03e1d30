"""Names and advice that depend on what else the process does: its other steps, its death, or its error path."""

import os
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from functools import partial

import pytest

import elsewhen as ew
from bench.diagnoses import held_out, twins
from bench.speed.echo import echoing
from elsewhen.genome.diagnosis.api import diagnose
from tests.genome.systems import needs_servers
from tests.genome.test_diagnosis import draw, failure_of, lasting, name_of


def fix_of(subject, *draws):
    diagnosis = diagnose(failure_of(subject, *draws))
    return diagnosis.name, diagnosis.fix


def two_steps(world, second):
    """A row is committed, and its restart skips the second step, which is in `second`."""
    paths = {name: ew.fresh_database(world, "CREATE TABLE a (n); CREATE TABLE b (n)", name=name) for name in "xy"}
    done = []
    call = world.effect("call", done.append, key=str)

    def work():
        db = sqlite3.connect(paths["x"], isolation_level=None)
        if db.execute("SELECT 1 FROM a").fetchone():
            return
        db.execute("INSERT INTO a VALUES (1)")
        if second in paths:
            sqlite3.connect(paths[second], isolation_level=None).execute("INSERT INTO b VALUES (1)")
        else:
            (call if second == "an effect" else done.append)(1)

    world.spawn("worker", work)
    world.run()
    assert done or any(sqlite3.connect(path).execute("SELECT 1 FROM b").fetchone() for path in paths.values())


@pytest.mark.parametrize("kind", ["crash_after", "lost_ack"])
@pytest.mark.parametrize("second", ["x", "y", "an effect", "unseen code"])
def test_one_transaction_is_advised_only_for_steps_in_one_database(second, kind):
    name, fix = fix_of(partial(two_steps, second=second), draw(kind, event="INSERT a (autocommit)"))
    assert name == {"crash_after": "forgotten_follow_up", "lost_ack": "landed_after_all"}[kind]
    assert ("one transaction" in fix, "outbox" in fix) == (second == "x", second != "x")


def test_an_effect_is_not_to_be_committed_with_an_append():
    assert fix_of(twins.signup_welcome, draw("crash_after", op="append"))[1].startswith("Drive the second step")


@needs_servers
def test_two_redis_commands_are_to_be_made_one():
    fault = draw("crash_after", event="INCRBY attempts:ann")
    assert fix_of(twins.rate_limit_without_expiry, fault)[1].startswith("Do both steps in one MULTI")


def announced_before_its_commit(world):
    path, notices, seen = ew.fresh_database(world, "CREATE TABLE orders (n)"), [], []
    announce = world.effect("announce", notices.append, key=str)

    def write():
        announce(1)
        sqlite3.connect(path, isolation_level=None).execute("INSERT INTO orders VALUES (1)")

    def read():
        while not notices:
            world.sleep(1)
        seen.extend(sqlite3.connect(path).execute("SELECT n FROM orders"))

    world.spawn("reader", read)
    world.spawn("writer", write)
    world.run()
    assert seen


def test_a_notice_is_not_to_be_put_in_a_transaction():
    late = draw("pause", event="INSERT orders (autocommit)", params=lasting(2))
    name, fix = fix_of(announced_before_its_commit, late)
    assert (name, fix) == ("seen_half_done", "Announce a change only after it has committed, as from an outbox.")


def mails_unless_it_is_recorded(world):
    path, sent = ew.fresh_database(world, "CREATE TABLE sent (n)"), []
    mail = world.effect("mail", sent.append, key=str)

    def work():
        db = sqlite3.connect(path, isolation_level=None)
        if not db.execute("SELECT 1 FROM sent").fetchone():
            mail(1)
            db.execute("INSERT INTO sent VALUES (1)")

    for name in "ab":
        world.spawn(name, work)
    world.run()
    assert sent == [1]


@pytest.mark.parametrize(
    ("subject", "fault", "advice"),
    [
        (mails_unless_it_is_recorded, draw("pause", process="a", target="mail"), "claim the work first"),
        (
            twins.coupon_used_twice,
            draw("pause", process="ann", event="INSERT redemptions (autocommit)"),
            "in one statement",
        ),
    ],
)
def test_one_statement_is_advised_only_if_the_act_is_in_that_database(subject, fault, advice):
    name, fix = fix_of(subject, fault)
    assert (name, advice in fix) == ("check_then_act", True)


def registers_and_mails(world):
    path = ew.fresh_database(world, "CREATE TABLE users (name PRIMARY KEY)")
    mail = world.effect("mail", lambda: None)

    def work():
        sqlite3.connect(path, isolation_level=None).execute("INSERT INTO users VALUES ('ann')")
        mail()

    world.spawn("worker", work)
    world.run()


def test_a_failed_restart_is_not_mended_by_a_transaction_around_an_effect():
    name, fix = fix_of(registers_and_mails, draw("crash", target="mail"))
    assert (name, "transaction" in fix) == ("restart_fails", False)


def gives_up_on_an_error(world):
    paid, shipped = [], []
    pay, ship = world.effect("pay", paid.append, key=str), world.effect("ship", shipped.append, key=str)

    def work():
        try:
            pay(1)
        except ew.Unavailable:
            return
        ship(1)

    world.spawn("worker", work)
    world.run()
    assert paid == shipped


def test_an_error_that_is_caught_and_misread_keeps_its_own_advice():
    name, fix = fix_of(gives_up_on_an_error, draw("lost_ack", target="pay"))
    assert (name, "unknown outcome" in fix) == ("landed_after_all", True)


def logs_the_error(world):
    sent = []
    send, log = world.effect("send", sent.append, key=str), world.effect("log", lambda: None)

    def work():
        for name in "ab":
            try:
                send(name)
            except ew.Unavailable:
                log()

    world.spawn("worker", work)
    world.run()
    assert sent == ["a", "b"]


def test_a_step_that_is_never_undone_is_no_lost_work():
    assert name_of(twins.trip_without_undo, draw("reject", target="book_hotel")) is None
    assert name_of(logs_the_error, draw("reject", event="b")) == "dropped_on_error"


def test_a_process_that_dies_of_a_second_error_has_not_carried_on():
    faults = draw("reject", target="publish"), draw("reject", op="file", event="unlink")
    assert name_of(twins.marker_file_lock, *faults) is None


def test_a_lock_whose_release_is_refused_is_stuck():
    def twice(world):
        marker, done = ew.disk(world) / "busy", set()
        work = world.effect("work", done.add, key=str, idempotent=True)

        def run():
            for day in ("monday", "tuesday"):
                if not marker.exists():
                    marker.touch()
                    work(day)
                    with suppress(OSError):
                        marker.unlink()

        world.spawn("nightly", run)
        world.run()
        assert len(done) == 2

    assert name_of(twice, draw("reject", op="file", event="unlink")) == "stuck_lock"


def leaves_a_scratch_file(world):
    folder, sent = ew.disk(world), set()
    upload = world.effect("upload", sent.add, key=str, idempotent=True)

    def work():
        descriptor, path = tempfile.mkstemp(dir=folder)
        os.close(descriptor)
        upload("report")
        os.unlink(path)

    world.spawn("worker", work)
    world.run()
    assert not list(folder.iterdir())


def test_a_file_that_keeps_nobody_out_is_no_stuck_lock():
    assert name_of(leaves_a_scratch_file, draw("crash", target="upload")) is None


def test_a_pass_says_that_a_library_met_no_long_pause_and_a_scan_tries_one():
    subject, singles = twins.cache_filled_after_invalidation, {"strategy": "exhaustive", "max_faults": 1}
    assert "but 1 ns at the locks of libraries" in ew.explore(subject, **singles).summary
    assert [entry.name for entry in ew.scan(subject, faults=["pause"]).found] == ["race_condition"]
    assert "1 ns" not in ew.explore(partial(twins.locks_in_two_orders, fixed=True), **singles).summary


def test_a_power_loss_that_loses_nothing_is_diagnosed_as_a_crash():
    nothing = {"lost": []}
    assert name_of(twins.marker_file_lock, draw("power_loss", target="publish", params=nothing)) == "stuck_lock"
    at_the_write = draw("power_loss", op="file", event="write", params=nothing)
    assert name_of(twins.settings_rewritten_in_place, at_the_write) == "torn_write"


@pytest.mark.parametrize(
    "fault",
    [
        draw("delay", process="ann", op="reply", event="GET /tags", params=lasting(1)),
        draw("partition", process="ann", op="send", event="PUT /tags", params=lasting(1)),
    ],
)
def test_late_bytes_that_only_hold_a_process_up_are_a_race(fault):
    assert name_of(twins.tags_without_etag, fault) == "check_then_act"


@needs_servers
def test_late_bytes_that_end_in_a_timeout_are_no_race():
    late = draw("delay", op="reply", params=lasting(30))
    assert name_of(held_out.a_slow_booking_is_made_again, late) == "blind_retry"


def removes_a_file_before_its_commit(world):
    folder = ew.disk(world)
    (folder / "a").write_text("the item")
    with closing(sqlite3.connect(folder / "index", isolation_level=None)) as db:
        db.executescript("CREATE TABLE items (name); INSERT INTO items VALUES ('a')")

    def move():
        db = sqlite3.connect(folder / "index", isolation_level=None)
        db.execute("BEGIN IMMEDIATE")
        text = (folder / "a").read_text() if (folder / "a").exists() else ""
        (folder / "a").unlink(missing_ok=True)
        (folder / "b").write_text(text)
        db.execute("UPDATE items SET name = 'b'")
        db.execute("COMMIT")

    world.spawn("mover", move)
    world.run()
    assert (folder / "b").read_text() == "the item"


def test_a_removal_that_is_repeated_is_no_work_done_twice():
    subject = removes_a_file_before_its_commit
    failure = failure_of(subject, draw("crash_after", op="file", event="unlink"))
    assert diagnose(failure) is None
    assert ew.extract(subject, failure).violates == "wrong_outcome"


def waits_for_a_marker_to_be_filled(world):
    marker, done = ew.disk(world) / "marker", []

    def work():
        for _ in range(3):
            with suppress(FileExistsError), open(marker, "x") as file:
                file.write("mine")
            done.append(marker.read_text())

    world.spawn("worker", work)
    world.run()
    assert all(done)


def test_a_torn_file_has_no_genome_of_work_done_twice():
    subject = waits_for_a_marker_to_be_filled
    failure = failure_of(subject, draw("crash_after", op="file", event="open"))
    assert (diagnose(failure).name, ew.extract(subject, failure).violates) == ("torn_write", "wrong_outcome")


def runs_a_job_at_a_set_time(world):
    queued, runs = set(), []
    enqueue, run = world.effect("enqueue", queued.add, key=str), world.effect("run", runs.append, key=str)

    def work():
        enqueue("tick")
        while time.time() < 5 and world.time() < 9:
            world.sleep(1)
        if queued and time.time() >= 5:
            run(queued.pop())

    for name in "ab":
        world.spawn(name, work)
    world.run()
    assert len(runs) <= 1


def test_work_that_comes_due_during_a_pause_is_no_lease_that_ran_out():
    assert name_of(runs_a_job_at_a_set_time, draw("pause", process="a", target="enqueue", params=lasting(6))) is None


def whoever_is_first_renews(world):
    renewals, holder = [], []
    renew = world.effect("renew", lambda: renewals.append(1))

    def work(name, after):
        world.sleep(after)
        if not holder:
            holder.append(name)
            world.on_exit(lambda: renewals or holder.clear())
            world.store.read("settings")
            with suppress(ew.Unavailable):
                renew()
            world.sleep(9)

    world.spawn("a", work, "a", 1)
    world.spawn("b", work, "b", 1.5)
    world.run(5)
    assert renewals


def test_an_error_that_needs_no_crash_is_not_put_down_to_recovery():
    faults = draw("crash", process="a", op="read"), draw("reject", process="b", target="renew")
    assert name_of(whoever_is_first_renews, *faults) == "dropped_on_error"


def test_unseen_work_that_is_done_twice_is_not_called_lost():
    """The client times out and starts again. Its first line is harmless to send twice, but it notes the echo twice."""
    assert name_of(echoing, draw("delay", process="client", op="send", nth=1, params=lasting(924))) == "blind_retry"
