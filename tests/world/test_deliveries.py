import pytest

import elsewhen as ew
from elsewhen import Event, FaultDraw
from tests.subjects import SECOND


def deliveries(*draws, ordered=False, after=0, busy=0):
    seen = []

    def subject(world):
        def handle(record):
            seen.append((record.payload["n"], world.time()))
            world.sleep(busy)

        for number in (1, 2, 3):
            world.store.append("s", Event("E", {"n": number}))
        world.spawn("reader", lambda: world.store.subscribe("s", handle, ordered=ordered, after=after))
        world.run()

    return seen, ew.replay(subject, draws)


def at(kind, version, nth=0, **params):
    return FaultDraw(kind, op="deliver", event=f"s:{version}", nth=nth, params=params)


@pytest.mark.parametrize(
    ("draws", "expected"),
    [
        ([], [(1, 0), (2, 0), (3, 0)]),
        ([at("delay", 1, by_ns=2 * SECOND)], [(2, 0), (3, 0), (1, 2)]),
        ([at("delay", 2), at("delay", 1)], [(3, 0), (1, 1), (2, 1)]),
        ([at("duplicate", 1)], [(1, 0), (1, 0), (2, 0), (3, 0)]),
        ([at("duplicate", 1, by_ns=SECOND)], [(1, 0), (2, 0), (3, 0), (1, 1)]),
        ([at("delay", 2), at("duplicate", 1, by_ns=SECOND)], [(1, 0), (3, 0), (1, 1), (2, 1)]),
        ([at("duplicate", 1), at("delay", 1)], [(2, 0), (3, 0), (1, 1), (1, 1)]),
        ([at("duplicate", 1), at("delay", 1, nth=1)], [(1, 0), (2, 0), (3, 0), (1, 1)]),
        ([at("drop", 2)], [(1, 0), (3, 0)]),
        ([at("revoke", 2)], [(1, 0)]),
        ([at("corrupt", 2, field="n", value=7)], [(1, 0), (7, 0), (3, 0)]),
        ([at("crash", 2)], [(1, 0), (1, 1), (2, 1), (3, 1)]),
        ([at("drop", 2), at("pause", 2)], [(1, 0), (3, 1)]),
    ],
)
def test_each_fault_at_a_delivery(draws, expected):
    seen, run = deliveries(*draws)
    assert (seen, run.unapplied) == (expected, ())
    assert [(record.payload["n"], record.time_ns / SECOND) for record in run.store.read("$view/reader")] == expected


def test_in_an_ordered_feed_a_delay_holds_back_later_records():
    assert deliveries(at("delay", 1), at("delay", 3), ordered=True)[0] == [(1, 1), (2, 1), (3, 2)]
    assert deliveries(at("duplicate", 1, by_ns=SECOND), ordered=True)[0] == [(1, 0), (1, 1), (2, 1), (3, 1)]


def test_deliveries_are_handled_one_at_a_time_from_the_checkpoint():
    assert deliveries(after=1, busy=5)[0] == [(2, 0), (3, 5)]


def test_the_view_marks_copies_and_corruption_and_truth_is_untouched():
    _, run = deliveries(at("duplicate", 1), at("corrupt", 2, field="payload.deep.er", value=0))
    view = run.store.read("$view/reader")
    assert [(record.id, "copy" in record.meta, "corrupted" in record.meta) for record in view] == [
        ("s:1", False, False),
        ("s:1", True, False),
        ("s:2", False, True),
        ("s:3", False, False),
    ]
    assert view[2].payload == {"n": 2, "deep": {"er": 0}}
    assert run.store.read("s")[1].payload == {"n": 2}


def test_a_cancelled_subscription_gets_nothing_more_and_its_process_exits():
    def subject(world):
        seen, exits = [], []

        def reader():
            world.on_exit(lambda: exits.append(1))
            feed = world.store.subscribe("s", lambda record: (seen.append(record.version), feed.cancel()))

        world.store.append("s", Event("E"), Event("E"))
        world.spawn("reader", reader)
        world.run()
        assert (seen, exits) == ([1], [1])

    assert ew.replay(subject, []).ok


def test_the_body_observes_at_once_and_is_never_faulted():
    def subject(world):
        seen = []
        world.store.append("s", Event("E"))
        world.store.subscribe("s", lambda record: seen.append(len(world.store.read("s"))))
        assert seen == [1]
        world.spawn("writer", lambda: world.store.append("s", Event("E")))
        world.run()
        assert seen == [1, 2]

    run = ew.replay(subject, [FaultDraw("drop"), FaultDraw("reject", op="read")])
    assert (run.error, run.draws) == (None, ())


@pytest.mark.parametrize("store", ["memory", "sqlite"])
def test_the_journal_never_shows_through(store):
    def subject(world):
        def writer():
            for stream in "aba":
                world.sleep(1)
                world.store.commit(ew.Write(stream, Event("E"), time_ns=99))

        world.spawn("writer", writer)
        world.run()
        everything = [(record.position, record.time_ns // SECOND) for record in world.store.read_all()]
        assert everything == [(1, 1), (2, 2), (3, 3)]
        assert [record.position for record in world.store.read("a")] == [1, 3]
        assert [record.position for record in world.store.read_all(after=1, limit=1)] == [2]
        assert world.store.read_all(after=3) == world.store.read_all(limit=0) == world.store.read("$world") == []

    run = ew.replay(subject, [], store=store)
    assert run.ok, run.verdicts


def test_a_late_commit_is_hidden_from_processes_for_a_while():
    seen = []

    def subject(world):
        def reader():
            for _ in range(2):
                seen.append([record.position for record in world.store.read_all()])
                world.sleep(2)

        world.spawn("writer", lambda: [world.store.append(stream, Event("E")) for stream in "ab"])
        world.spawn("reader", reader)
        world.run()

    ew.replay(subject, [FaultDraw("late_commit", target="a")])
    assert seen == [[2], [1, 2]]


def test_the_closing_record_counts_deliveries_that_still_wait():
    def subject(world):
        world.store.append("s", Event("E"), Event("E"), Event("E"))
        world.spawn("slow", lambda: world.store.subscribe("s", lambda record: world.sleep(10)))
        world.run(5)

    assert ew.replay(subject, []).store.read("$world")[-2].payload["pending"] == 2
