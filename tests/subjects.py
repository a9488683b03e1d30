"""Small systems that tests of several areas share."""

import elsewhen as ew

SECOND = 10**9
CRASH = ew.FaultDraw("crash_after", process="worker", op="call", target="charge", event="0")


def charge_orders(world, *, idempotent=False, orders=3, effect="charge", busy=False):
    """A worker charges each order and then records it. `busy` adds work that has nothing to do with the bug."""
    charges = []

    def provider(order):
        if not (idempotent and order in charges):
            charges.append(order)

    charge = world.effect(effect, provider, key=str, idempotent=idempotent)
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


def charging(*, keyed=False, orders=10, extras=False):
    """Return the worker as a subject. Only `keyed` makes a second charge harmless."""

    def subject(world):
        assert charge_orders(world, idempotent=keyed, orders=orders, busy=extras) == list(range(orders))

    return subject


def kinds_in(store, stream):
    return [record.kind for record in store.read(stream)]


def fired(run):
    return [draw.kind for draw in run.draws]
