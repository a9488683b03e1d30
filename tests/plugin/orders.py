"""The front-door example, for tests of the plugin, the commands and the story."""

import elsewhen as ew

CRASH = ew.FaultDraw("crash_after", process="worker", op="call", target="charge", event="0")


def charge_orders(world, *, idempotent=False, orders=3, effect="charge", busy=False):
    charges = []

    def provider(order):
        if not (idempotent and order in charges):
            charges.append(order)

    charge = world.effect(effect, provider, key=str)
    audit = world.effect("audit", str, key=str)

    def handle(record):
        order = record.payload["order"]
        if busy:
            world.store.read("prices")
            audit(order)
        if not world.store.read(f"order-{order}"):
            charge(order)
            world.store.append(f"order-{order}", ew.Event("Charged"))

    for order in range(orders):
        world.store.append("orders", ew.Event("Placed", {"order": order}))
    if busy:
        world.spawn("auditor", lambda: world.store.subscribe("orders", lambda record: audit(record.id)))
    world.spawn("worker", lambda: world.store.subscribe("orders", handle))
    world.run()
    return sorted(charges)


def buggy(world):
    assert charge_orders(world) == [0, 1, 2], "each order is charged once"


def fixed(world):
    assert charge_orders(world, idempotent=True) == [0, 1, 2], "each order is charged once"
