"""Tombstones expire by age. If a replica misses a delete, its hint and the one repair in time, the row comes back."""

from contextlib import suppress

import elsewhen as ew
from bench.corpus.bug import Bug

ROWS = range(8)
HINT_SECONDS = 2
REPAIR_SECONDS = 10
GRACE_SECONDS = 15


def cluster(world: ew.World, *, keeps_unrepaired: bool) -> None:
    on_primary: set[int] = set()
    on_replica = set(ROWS)
    tombstones = set(ROWS)

    def reconcile(row: int) -> None:
        if row in tombstones:
            on_replica.discard(row)
        elif row in on_replica:
            on_primary.add(row)

    repair = world.effect("repair", reconcile, key=str, idempotent=True)

    def delete(message: ew.Record) -> None:
        on_replica.discard(message.payload["row"])
        world.store.append("acks", ew.Event("Applied", message.payload))

    def replica() -> None:
        world.store.subscribe("deletes", delete)
        world.store.subscribe("hints", delete)

    def hinter() -> None:
        world.sleep(HINT_SECONDS)
        applied = {ack.payload["row"] for ack in world.store.read("acks")}
        for row in ROWS:
            if row not in applied:
                world.store.append("hints", ew.Event("Deleted", {"row": row}))

    def maintenance() -> None:
        repaired: set[int] = set()
        while True:
            world.sleep(REPAIR_SECONDS)
            if world.time() > GRACE_SECONDS:
                tombstones.difference_update(repaired if keeps_unrepaired else ROWS)
            for row in ROWS:
                with suppress(ew.Unavailable):
                    repair(row)
                    repaired.add(row)

    for row in ROWS:
        world.store.append("deletes", ew.Event("Deleted", {"row": row}))
    world.spawn("replica", replica)
    world.spawn("hinter", hinter)
    world.spawn("maintenance", maintenance)
    world.run(30)
    world.settle(30)
    assert not on_primary | on_replica, "a deleted row stays deleted"


def buggy(world: ew.World) -> None:
    cluster(world, keeps_unrepaired=False)


def fixed(world: ew.World) -> None:
    cluster(world, keeps_unrepaired=True)


BUG = Bug(
    name="zombie_row",
    buggy=buggy,
    fixed=fixed,
    faults=("drop", "reject"),
    draws=(
        ew.FaultDraw("drop", process="replica", op="deliver", target="deletes", event="deletes:1"),
        ew.FaultDraw("drop", process="replica", op="deliver", target="hints", event="hints:1"),
        ew.FaultDraw("reject", process="maintenance", op="call", target="repair", event="0"),
    ),
    fix="Purge a tombstone only after a repair has carried it to every replica.",
)
