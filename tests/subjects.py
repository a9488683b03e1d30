"""Small systems that tests of several areas share."""

import elsewhen as ew

SECOND = 10**9


def charging(*, keyed=False, orders=10, extras=False):
    """A worker that charges each order and then records it. Only `keyed` makes a second charge harmless."""

    def subject(world):
        charges = []

        def provider(order):
            if not (keyed and order in charges):
                charges.append(order)

        charge = world.effect("charge", provider, key=str, idempotent=keyed)
        log = world.effect("log", lambda: None)

        def handle(record):
            order = record.payload["order"]
            if extras:
                log()
                world.store.read("settings")
            if not world.store.read(f"order-{order}"):
                charge(order)
                world.store.append(f"order-{order}", ew.Event("Charged"))

        for order in range(orders):
            world.store.append("orders", ew.Event("Placed", {"order": order}))
        if extras:
            world.spawn("auditor", lambda: world.store.subscribe("orders", lambda record: log()))
        world.spawn("worker", lambda: world.store.subscribe("orders", handle))
        world.run()
        assert sorted(charges) == list(range(orders))

    return subject


def kinds_in(store, stream):
    return [record.kind for record in store.read(stream)]


def fired(run):
    return [draw.kind for draw in run.draws]
