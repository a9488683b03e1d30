"""A projection's cursor passes a position whose transaction commits later, and never goes back for it."""

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Bug

ORDERS = range(8)


def shop(world: ew.World, *, hold_at_gaps: bool) -> None:
    projected: list[int] = []

    def till(orders: range) -> None:
        for order in orders:
            world.store.append(f"order-{order}", ew.Event("Placed", {"order": order}))
            world.sleep(2)

    def projector() -> None:
        cursor = 0
        while True:
            for record in world.store.read_all(after=cursor):
                if hold_at_gaps and record.position != cursor + 1:
                    break
                projected.append(record.payload["order"])
                cursor = record.position
            world.sleep(1)

    world.spawn("till-a", till, ORDERS[0::2])
    world.spawn("till-b", till, ORDERS[1::2])
    world.spawn("projector", projector)
    world.run(30)
    world.settle(30)
    assert sorted(projected) == list(ORDERS), "each order is projected once"


def buggy(world: ew.World) -> None:
    shop(world, hold_at_gaps=False)


def fixed(world: ew.World) -> None:
    shop(world, hold_at_gaps=True)


BUG = Bug(
    name="skipped_commit",
    buggy=buggy,
    fixed=fixed,
    faults=("late_commit",),
    draws=(ew.FaultDraw("late_commit", process="till-a", op="append", target="order-0", params={"by_ns": SECOND_NS}),),
    fix="Hold the cursor at a gap in the positions until the gap is filled.",
    report="JasperFx/marten#1629",
)
