"""What a user's `mypy --strict` must see in an installed elsewhen."""

from typing import assert_type

import elsewhen as ew


@ew.pin(ew.FaultDraw("crash", op="call"))
@ew.test(budget=10)
def test_types(world: ew.World) -> None:
    measure = world.effect("measure", len)
    assert_type(measure("text"), int)
    assert_type(world.store.read("stream"), list[ew.Record])


report = ew.explore(test_types, invariants=[ew.invariants.effects_at_most_once()])
assert_type(report.failures[0].draws, tuple[ew.FaultDraw, ...])
assert_type(ew.replay(test_types, []).outcome, ew.Outcome)
assert_type(ew.SqliteStore("log.db").append("stream", ew.Event("Kind")), int)
