"""Draws as a user writes them, and what is said of one that never fires."""

import pytest

import elsewhen as ew
from elsewhen import FaultDraw
from elsewhen.world.draw_files import read_written
from tests.subjects import CRASH, buggy, charge_orders


def why(*draws, subject=buggy):
    return next(each.explanation for each in ew.replay(subject, draws).verdicts if each.invariant == "draws")


@pytest.mark.parametrize(
    ("draw", "cause", "point"),
    [
        (FaultDraw("crash", process="wroker", target="charge"), "never reached", ("call", "charge", "0")),
        (FaultDraw("reject", target="chrage", event="2"), "never reached", ("call", "charge", "2")),
        (FaultDraw("crash", op="deliver", event="Placed"), "never reached", ("deliver", "orders", "orders:1")),
        (FaultDraw("crash", op="call", target="order-1", event="Charged"), "never", ("append", "order-1", "Charged")),
        (FaultDraw("crash", target="charge", nth=7), "it came there 3 times", ("call", "charge", "2")),
        (FaultDraw("lost_ack", target="orders"), "only crash, pause, delay", ("append", "order-0", "Charged")),
    ],
)
def test_the_nearest_draw_is_named_and_fires(draw, cause, point):
    told, _, nearest = why(draw).partition("the nearest is ")
    assert cause in told
    (fired,) = ew.replay(buggy, read_written(nearest)).draws
    assert (fired.kind, fired.op, fired.target, fired.event) == (draw.kind, *point)


def test_other_causes_are_told_apart():
    def settled(world):
        world.settle(0)
        charge_orders(world)

    assert "after world.settle()" in why(CRASH, subject=settled)
    assert "no point in it is open to split" in why(FaultDraw("split"))
    assert f"{CRASH!r} struck its point" in why(CRASH, FaultDraw("reject", target="charge"))


def test_what_load_draws_returns_is_taken_with_its_seed(tmp_path):
    ew.save_draws(tmp_path / "f.json", [CRASH], seed=5)
    saved = ew.load_draws(tmp_path / "f.json")
    run = ew.replay(buggy, saved)
    assert (run.draws, run.seed, ew.replay(buggy, saved, 0).seed) == ((CRASH,), 5, 0)
    assert ew.minimize(buggy, saved).failures[0].seed == 5


@pytest.mark.parametrize("form", ["ew.{0},  # why\new.{0},\n", "[{0}, {0}]", "@ew.pin(ew.{0}, ew.{0}, seed=0)"])
def test_draws_written_in_python_are_read(form):
    draw = FaultDraw("corrupt", process="a'\"\n", nth=2, params={"field": "payload.x", "value": [None, -1.5]})
    assert read_written(form.format(repr(draw))).draws == (draw, draw)


@pytest.mark.parametrize("text", ["FaultDraw(print(1))", "FaultDraw('crash', 'x')", "FaultDraw('crash'", "1] + [2"])
def test_nothing_else_is(text):
    with pytest.raises(ew.InputError, match="expected draws such as"):
        read_written(text)
