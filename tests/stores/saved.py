"""A small world, and the file that it is saved as."""

import elsewhen as ew
from elsewhen_stores.sqlite import save_copy

DOUBLE_CHARGE = ew.FaultDraw("crash_after", op="call", event="1")
LATE_ORDER = ew.FaultDraw("delay", event="orders:2", params={"by_ns": 3 * 10**9})


def shop(world):
    charges = []
    charge = world.effect("charge", charges.append, key=str)

    def handle(record):
        order = record.payload["order"]
        if not world.store.read(f"order-{order}"):
            charge(order)
            world.store.append(f"order-{order}", ew.Event("Charged", {"order": order}))

    for order in range(3):
        world.store.append("orders", ew.Event("Placed", {"order": order}))
    world.spawn("worker", lambda: world.store.subscribe("orders", handle))
    world.run()
    assert sorted(charges) == [0, 1, 2], "each order is charged once"


def auditor(world):
    def count():
        world.store.subscribe("orders", lambda record: None)
        world.store.subscribe("clock", lambda record: world.decide("enough", lambda view: len(view) >= 3))

    world.store.append("orders", ew.Event("Placed"), ew.Event("Placed"))
    world.spawn("auditor", count)
    world.run(1)
    world.store.append("clock", ew.Event("Ticked"))
    world.run()


def save(path, subject=shop, *draws, **options):
    run = ew.replay(subject, draws, **options)
    save_copy(run.store, path)
    return run
