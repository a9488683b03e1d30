"""What a story says of the calm world."""

import random
import re
import threading
from collections import Counter
from contextlib import suppress

import pytest

import elsewhen as ew
from elsewhen.inner_seam import SERVER_CALL, seam_of
from elsewhen.report.page.alignment import aligned, moved
from elsewhen.report.page.cases import cases_of
from elsewhen.world.run import trace_of
from tests.page.subjects import counter, totals
from tests.story.telling import SECOND, lines_of, story_of

ROW = re.compile(
    r"(?P<claim>extra|changed|missing|put off)? *(?P<time>\d+)s (?P<who>\w+) "
    r"(?P<what>appends \w+\(n=\d+\) to \w+|calls send\(\d+\))(?P<remark>.*?)(, and \d+ more steps?)?"
)
TIMES = {"once": 1, "twice": 2}
ACTIONS = ("add", "add", "put", "send", "send", "sleep")


def program(rng):
    """Return a subject that fails, and a way to learn what one of its worlds did without asking the report."""
    plans = {name: [(rng.choice(ACTIONS), rng.randrange(2)) for _ in range(rng.randint(1, 4))] for name in "abc"}
    forgiving, calls = rng.random() < 0.5, []

    def subject(world):
        calls.clear()
        send = world.effect("send", lambda who, n: calls.append((world.time(), who, n)), key=lambda who, n: str(n))

        def act(who, action, n):
            if action == "add":
                n = len(world.store.read("count")) + 1
            if action in ("add", "put"):
                stream = "count" if action == "add" else "jobs"
                world.store.append(stream, ew.Event("Set", {"n": n}, meta={"by": who}))
            elif action == "send":
                send(who, n)
            else:
                world.sleep(n + 1)

        def follow(who):
            for each in plans[who]:
                with suppress(*[ew.Unavailable] * forgiving):
                    act(who, *each)

        for who in plans:
            world.spawn(who, follow, who)
        world.spawn("d", world.store.subscribe, "jobs", lambda record: act("d", "add", 0))
        world.run()
        raise AssertionError

    def run(draws):
        world = ew.replay(subject, draws)
        written = [each for stream in ("count", "jobs") for each in world.store.read(stream)]
        steps = [(r.time_ns // SECOND, r.meta["by"], f"appends Set(n={r.payload['n']}) to {r.stream}") for r in written]
        return world, steps + [(int(time), who, f"calls send({n})") for time, who, n in calls]

    return run


def some_draws(rng, calm):
    points = trace_of(calm).points
    for point in rng.sample(points, min(len(points), rng.randint(1, 3))):
        kind = rng.choice(sorted(point.operation.kinds - {"terminate", "partition", "corrupt", "late_commit"}))
        params = {"by_ns": rng.randint(1, 3) * SECOND} if kind in ("pause", "delay") else {}
        names = {name: getattr(point, name) for name in ("process", "op", "target", "event", "nth")}
        yield ew.FaultDraw(kind, params=params, **names)


def check(row, ours, theirs):
    """Assert one line of a story, and return which claim it made."""
    time, who, what, remark = int(row["time"]), row["who"], row["what"], row["remark"]
    here, there = (sum(step[1:] == (who, what) for step in steps) for steps in (ours, theirs))
    assert (time, who, what) in (theirs if row["claim"] in ("missing", "put off") else ours)
    if tally := re.fullmatch(r" \((\w+)(?: times)?, but (\w+)(?: times)? with no fault\)", remark):
        assert [TIMES.get(count) or int(count) for count in tally.groups()] == [here, there]
    if row["claim"] == "missing":
        assert here < there
        assert tally or not here
        return "missing"
    if row["claim"] == "put off":
        until = int(re.fullmatch(r" \(until (\d+)s\)", remark)[1])
        assert until > time
        assert (until, who, what) in ours
        return "put off"
    if remark == " again":
        assert sum(step[2] == what and step[0] <= time for step in ours) > 1
        assert sum(step[2] == what for step in ours) > sum(step[2] == what for step in theirs)
        return "again"
    if not remark and not row["claim"]:
        return "nothing"
    assert here > there
    if changed := re.fullmatch(r" \(with no fault, (?:n|key)=\"?(\d+)\"?\)", remark):
        other = who, re.sub(r"\d+", changed[1], what)
        assert sum(step[1:] == other for step in theirs) > sum(step[1:] == other for step in ours)
        return "changed"
    if handed := re.fullmatch(r" \(with no fault, (\w) does this\)", remark):
        other = handed[1], what
        assert sum(step[1:] == other for step in theirs) > sum(step[1:] == other for step in ours)
        return "handed on"
    assert remark == " (extra)" or row["claim"] == "extra"
    return "extra"


def test_every_claim_is_true_of_the_two_worlds():
    made = Counter()
    for seed in range(250):
        rng = random.Random(seed)
        run = program(rng)
        calm, theirs = run([])
        failing, ours = run(list(some_draws(rng, calm)))
        lines = lines_of(failing, calm)
        rows = [row for line in lines if (row := ROW.fullmatch(line))]
        assert len(rows) == sum(bool(re.search(r"^[\w ]*\ds \w (appends|calls) ", line)) for line in lines)
        claims = {check(row, ours, theirs) for row in rows}
        made.update(claims)
        # Nor is a difference left out.
        here, there = (Counter(step[2] for step in steps) for steps in (ours, theirs))
        assert not here - there or claims & {"again", "extra", "changed"}, seed
        assert not there - here or claims & {"missing", "changed"}, seed
        assert not any("same steps happen" in line for line in lines) or sorted(ours) == sorted(theirs)
        check_the_page(*cases_of(failing, calm))
    assert all(made[name] >= 3 for name in ("missing", "put off", "again", "changed", "handed on", "extra")), made


def check_the_page(case):
    """A `+` or a `−` is for a step that one world takes more often, and there are as many as it has more."""
    if case.calm is not None:
        worlds = case.calm.woven, case.world.woven
        rows = list(aligned(*worlds, case.changes))
        twins = list(moved(*worlds, rows))
        for side, world in enumerate(worlds):
            signed = {row[side] for row in rows if not row.alike} - {None, *(pair[side] for pair in twins)}
            surplus = Counter(each.step for each in world) - Counter(each.step for each in worlds[1 - side])
            assert Counter(world[at].step for at in signed) == surplus


def test_a_lost_update_is_put_down_to_the_process_whose_write_changed():
    lines = story_of(counter, ew.FaultDraw("pause", process="a", op="append", params={"by_ns": 2 * SECOND}))
    assert lines[lines.index("What happens:") + 1 :][:6] == [
        "0s a reads counter: nothing",
        "! 0s a stands still for 2s before appending Set to counter",
        "1s b reads counter: nothing",
        "1s b appends Set(n=1) to counter (with no fault, n=2)",
        "2s a appends Set(n=1) to counter",
        "",
    ]
    assert "Compared with no fault:" not in lines


def test_between_threads_it_is_put_down_to_the_thread():
    def threaded(world):
        def add():
            world.store.append("counter", ew.Event("Set", {"n": len(world.store.read("counter")) + 1}))

        world.spawn("web", lambda: (threading.Timer(1, add).start(), add()))
        world.run()
        raise AssertionError

    lines = story_of(threaded, ew.FaultDraw("pause", op="append", params={"by_ns": 2 * SECOND}))
    assert "1s web/add#0 appends Set(n=1) to counter (with no fault, n=2)" in lines
    assert "2s web appends Set(n=1) to counter" in lines


def test_new_work_that_is_no_exact_repeat_is_extra():
    lines = story_of(counter, ew.FaultDraw("crash_after", process="a"))
    assert "1s a appends Set(n=3) to counter (extra)" in lines


def test_a_writer_that_is_paused_and_then_never_told_is_still_the_writer():
    pause = ew.FaultDraw("pause", process="a", op="append", params={"by_ns": 2 * SECOND})

    def always(world):
        counter(world)
        raise AssertionError

    lines = story_of(always, pause, ew.FaultDraw("crash_after", process="a", op="append"))
    assert lines[lines.index("! 2s a crashes") - 1].startswith("2s a appends Set(n=1) to counter")


def test_lines_that_would_read_alike_show_the_field_that_differs():
    sums = [line.partition(" to sums")[2] for line in story_of(totals, ew.FaultDraw("crash_after")) if "Sum(" in line]
    assert sums[-3:] == [" [total=10]", " [total=20] (extra)", " (total=31; with no fault, total=21)"]


@pytest.mark.parametrize(
    ("payload", "remark"),
    [
        (lambda n: {"a": "x" * 80, "b": [{"n": n}]}, "(b[0].n=1.0; with no fault, b[0].n=0.0)"),
        (lambda n: {"a": f"{'x' * 80}{n}"}, '(a=...xxxxxxxx1.0"; with no fault, a=...xxxxxxxx0.0")'),
        (lambda n: {"late": True} if n else {}, "(with no fault, late=(absent))"),
    ],
)
def test_a_field_may_be_deep_long_or_absent(payload, remark):
    def stamping(world):
        world.spawn("w", lambda: world.store.append("s", ew.Event("Stamped", payload(world.time()))))
        world.run()
        raise AssertionError

    assert any(line.endswith(f"to s {remark}") for line in story_of(stamping, ew.FaultDraw("crash")))


def test_events_with_one_payload_are_told_apart_by_their_ids():
    def paying(world):
        def pay():
            for name in ("first", "second"):
                with suppress(ew.Unavailable):
                    world.store.append("s", ew.Event("Paid", {"cents": 5}, id=name))

        world.spawn("w", pay)
        world.run()
        raise AssertionError

    lines = story_of(paying, ew.FaultDraw("reject"))
    assert "missing 0s w appends Paid first to s" in lines
    assert "w gets an error instead of appending Paid to s" in lines
    assert not any("nothing happens" in line for line in lines)


def test_a_statement_of_one_word_reads_as_any_other():
    def beginning(world):
        def begin():
            with seam_of(world).operation(SERVER_CALL, "db", "BEGIN"):
                seam_of(world).tell("db", "BEGIN")

        world.spawn("w", begin)
        world.run()
        raise AssertionError

    lines = story_of(beginning, ew.FaultDraw("crash"))
    assert {"w crashes just before calling db: BEGIN", "1s w calls db: BEGIN"} <= set(lines)
