import asyncio
import re
import socket
import threading
from importlib import import_module

import pytest

import elsewhen as ew
from bench.corpus import CORPUS
from elsewhen.inner_seam import SERVER_CALL, seam_of
from elsewhen.report.sentences import duration_words, fault_phrase, fault_sentence, time_words
from elsewhen.report.story import tell
from elsewhen.scenario.samples import sample_path
from elsewhen.world.run import trace_of
from elsewhen_stores.faults.kinds import KINDS_AT
from tests.conftest import ROOT
from tests.subjects import CRASH, buggy, charge_orders, fixed


def story_of(subject, *draws):
    return tell(ew.replay(subject, draws), calm=ew.replay(subject))


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    return import_module


def test_the_double_charge_in_full():
    story = re.sub(r"\S*subjects\.py:\d+", "subjects.py", ew.explain(ew.minimize(buggy, [CRASH])))
    story = re.sub(r"Usual fix: .*", "Usual fix: ...", story)
    assert story.splitlines() == [
        "FAIL: AssertionError: each order is charged once",
        '      subjects.py  assert charge_orders(world) == [0, 1, 2], "each order is charged once"',
        "",
        "The fault:",
        "  worker crashes just after calling charge(0)",
        "    subjects.py  charge(order)",
        "",
        "What happens:",
        "    0s  worker  receives Placed(order=0)",
        "    0s  worker  reads order-0: nothing",
        "    0s  worker  calls charge(0)",
        "  ! 0s  worker  crashes",
        "    1s  worker  restarts",
        "    1s  worker  receives Placed(order=0) again",
        "    1s  worker  reads order-0: nothing",
        "    1s  worker  calls charge(0) again",
        "",
        "Compared with no fault:",
        "    put off  0s  worker  appends Charged to order-0 (until 1s)",
        "",
        "It looks like the known failure double_charge: A process dies after doing something and before recording it,"
        " so recovery does it again.",
        "  Tested: Recovery repeats calling charge(0). That repeat alone breaks the same check. The same fault does no"
        " harm before calling charge(0).",
        "  Usual fix: ...",
        "",
        "Pin it above the test:",
        '  @ew.pin(ew.FaultDraw("crash_after", process="worker", op="call", target="charge", event="0"))',
        "",
        "FAIL: 1 world; 1 failure",
    ]


def test_a_report_a_failure_and_a_run_can_be_explained_and_nothing_else():
    report = ew.explore(buggy, budget=100)
    assert ew.explain(report).count("@ew.pin") == len(report.failures) > 1
    for found in (report.failures[0], report.failures[0].run):
        assert "calls charge(0) again" in ew.explain(found)
    passed = ew.explore(fixed, budget=5)
    assert ew.explain(passed) == passed.summary
    with pytest.raises(ew.InputError):
        ew.explain(report.failures)


def test_another_failure_says_what_broke_only_if_that_differs():
    def two_checks(world):
        assert charge_orders(world) == [0, 1, 2], "charged once"
        assert world.time() < 1, "in good time"

    same, differing = (
        ew.explain(ew.explore(each, budget=60)).partition("also fails")[2] for each in (buggy, two_checks)
    )
    assert "AssertionError" not in same
    assert "AssertionError" in differing


def test_a_wrong_decision_is_shown_between_the_delay_and_the_arrival():
    story = ew.explain(ew.explore(ew.load_scenario(sample_path("cold_chain")), ["delay"], max_failures=1))
    assert re.search(
        r"appends correction probe-b-withdrawn.*\n.*held up\n.*decides batch_fate: \"destroy_batch\".*\n.*receives",
        story,
    )
    assert '(with no fault, option="release_batch")' in story
    assert "settle" not in story


@pytest.mark.parametrize("bug", CORPUS, ids=lambda bug: bug.name)
def test_each_bug_of_the_corpus_fits_a_screen_and_shows_each_fault(bug):
    lines = story_of(bug.buggy, *bug.draws).splitlines()
    assert len(lines) <= 36
    assert sum(line.startswith("  ! ") for line in lines) == len(bug.draws)


def test_a_big_world_with_many_faults_still_fits():
    def big(world):
        assert charge_orders(world, orders=60) == list(range(60))

    story = story_of(big, *(ew.FaultDraw("crash_after", target="charge", event=str(order)) for order in range(30)))
    assert "and 24 more" in story
    assert len(story.splitlines()) <= 42


def test_a_write_whose_acknowledgement_was_lost_is_still_its_writers():
    def deposit(world):
        world.spawn("client", lambda: world.store.append("account", ew.Event("Paid")))
        world.run()
        assert len(world.store.read("account")) == 1

    story = story_of(deposit, ew.FaultDraw("lost_ack"))
    assert "client  appends Paid to account\n  ! 0s  client  gets an error, though that worked" in story
    assert "With no fault" not in story


def test_a_fault_that_leaves_no_other_mark_points_at_reads_and_memory():
    def reader(world):
        seen = []
        world.spawn("reader", lambda: seen.append(world.time()))
        world.run()
        assert seen == [0]

    assert "what was read or kept in memory" in story_of(reader, ew.FaultDraw("skew"))


def test_a_lost_update_shows_the_statements_in_between():
    def counter(world):
        path = ew.fresh_database(world, "CREATE TABLE tally(n); INSERT INTO tally VALUES (0)")

        def add(after):
            world.sleep(after)
            db = ew.sql(world, path)
            (count,) = db.execute("SELECT n FROM tally").fetchone()
            db.execute("UPDATE tally SET n = ?", (count + 1,))
            db.commit()

        world.spawn("a", add, 0)
        world.spawn("b", add, 1)
        world.run()
        assert ew.sql(world, path).execute("SELECT n FROM tally").fetchone() == (2,)

    story = story_of(counter, ew.FaultDraw("pause", process="a", event="UPDATE tally", params={"by_ns": 2 * 10**9}))
    shown = re.findall(r"(\w)  calls db: (\w+)", story.partition("With no fault")[0])
    assert list(map(" ".join, shown)) == ["a SELECT", "b SELECT", "b UPDATE", "b COMMIT", "a UPDATE", "a COMMIT"]


def test_a_commit_comes_before_the_crash_that_follows_it(example):
    outbox = example("outbox")
    story = story_of(outbox.with_finally, ew.FaultDraw("crash_after", process="worker-1", event="COMMIT outbox"))
    assert re.search(r"db: UPDATE outbox -> .*\n.*db: COMMIT outbox\n  ! .* crashes\n", story)


def test_a_service_receives_then_works_then_answers(example):
    webhooks = example("webhooks")
    story = story_of(webhooks.last_to_arrive_wins, ew.FaultDraw("delay", event="created", params={"by_ns": 2 * 10**9}))
    assert re.search(r"receives \S+ created\n.*INSERT.*\n.*COMMIT.*\n.*answers POST /webhooks with 204\n", story)


def test_a_race_between_tasks_shows_both_orders():
    def race(world):
        done = []

        async def first():
            done.append(1)

        async def second():
            done.append(2)

        async def main():
            await asyncio.gather(first(), second())

        world.spawn("app", main)
        world.run()
        assert done == [1, 2]

    story = story_of(race, ew.FaultDraw("pause", op="resume", target="first#0"))
    assert "here:          second#0 at 0s, first#0 at 1s" in story
    assert "with no fault: first#0 at 0s, second#0 at 0s" in story


@pytest.mark.parametrize("is_chained", [False, True])
def test_retries_that_run_out_come_with_advice_that_works(is_chained):
    def retrying(world):
        def send():
            for _ in range(2):
                try:
                    return world.effect("send", str)()
                except ew.Unavailable as error:
                    last = error
            raise RuntimeError("gave up") from last if is_chained else None

        world.spawn("sender", send)
        world.run()

    story = story_of(retrying, ew.FaultDraw("reject"), ew.FaultDraw("reject", nth=1))
    assert story.startswith("PASS") if is_chained else "raise this one from the last of them" in story
    assert story.count('world.effect("send", str)()') == (not is_chained)


def test_settle_is_suggested_only_if_the_world_ended_during_a_fault():
    def hasty(world):
        world.spawn("writer", lambda: world.store.append("jobs", ew.Event("Done")))
        world.run(0.5)
        assert world.store.read("jobs")

    assert "world.settle" in story_of(hasty, ew.FaultDraw("crash"))
    assert "world.settle" not in story_of(buggy, CRASH)


def test_a_calm_failure_needs_no_pin():
    story = ew.explain(ew.explore(lambda world: charge_orders(world)[5]))
    assert "IndexError" in story
    assert "It fails with no fault at all" in story
    assert "@ew.pin" not in story


def test_escapes_and_markup_stay_text():
    odd = "[bold]{x}\x1b[2J\r\n\u202e"

    def subject(world):
        world.spawn(odd, lambda: world.store.append(odd, ew.Event(odd, {odd: odd}, id=odd)))
        world.run()
        assert len(world.store.read(odd)) == 1, odd

    lines = story_of(subject, ew.FaultDraw("crash_after")).split("\n")
    assert all(line.isprintable() for line in lines)
    assert sum("[bold]{x}\\x1b[2J\\r\\n\\u202e" in line for line in lines) >= 4


def everything(world):
    async def idle():
        await asyncio.sleep(1)

    def worker():
        world.time()
        threading.Event().set()
        world.store.read("jobs")
        world.effect("send", str)()
        world.store.append("jobs", ew.Event("Job", {"size": 1}))
        world.store.subscribe("jobs", lambda record: None)
        with socket.create_connection(("api", 80)) as connection, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            connection.sendall(b"GET / HTTP/1.1\r\n")
            datagrams.sendto(b"", ("listener", 53))
        (folder / "file").write_text("text")
        seam_of(world).operation(SERVER_CALL, "server", "PING").begin().end()

    def listener():
        with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.bind(("", 53))
            datagrams.recv(1)

    folder = ew.disk(world)
    ew.network(world).serve("http://api", lambda environ, start: [])
    world.preempt(__name__)
    world.spawn("worker", worker)
    world.spawn("idler", idle)
    world.spawn("listener", listener)
    world.run()


@pytest.mark.parametrize(("op", "kind"), [(op, kind) for op, kinds in KINDS_AT.items() for kind in sorted(kinds)])
def test_every_kind_of_fault_has_words_at_every_operation(op, kind):
    firing = trace_of(ew.replay(everything, [ew.FaultDraw(kind, op=op)])).firings[0]
    second = firing._replace(point=firing.point._replace(nth=1))
    assert firing.point.process in fault_sentence(firing)
    assert "2nd" in fault_sentence(second)
    assert not re.search("None|[{}]", fault_sentence(firing) + fault_phrase(firing))


def test_times():
    assert list(map(duration_words, (0, 10**10, 10**9 + 1))) == ["0s", "10s", "1.000000001s"]
    assert list(map(time_words, (0, 60 * 10**9, 3723_500_000_999))) == ["0s", "1m", "1h 2m 3.5s"]
