"""A subscription's "updated" webhook arrives before its "created" one, whose older status then overwrites it."""

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Bug

CUSTOMERS = range(8)


def subscriptions(world: ew.World, *, version_guard: bool) -> None:
    def provider() -> None:
        for customer in CUSTOMERS:
            for revision, (kind, status) in enumerate([("Created", "incomplete"), ("Updated", "active")]):
                body = {"customer": customer, "status": status, "revision": revision}
                world.store.append("webhooks", ew.Event(kind, body))
                world.sleep(1)

    def receive(webhook: ew.Record) -> None:
        stream = f"subscription-{webhook.payload['customer']}"
        saved = world.store.read(stream)
        if version_guard and saved and saved[-1].payload["revision"] >= webhook.payload["revision"]:
            return
        world.store.append(stream, ew.Event("Saved", webhook.payload))

    world.spawn("provider", provider)
    world.spawn("app", lambda: world.store.subscribe("webhooks", receive))
    world.run()
    for customer in CUSTOMERS:
        status = world.store.read(f"subscription-{customer}")[-1].payload["status"]
        assert status == "active", "a paid subscription ends up active"


def buggy(world: ew.World) -> None:
    subscriptions(world, version_guard=False)


def fixed(world: ew.World) -> None:
    subscriptions(world, version_guard=True)


BUG = Bug(
    name="old_webhook_wins",
    buggy=buggy,
    fixed=fixed,
    faults=("delay",),
    draws=(ew.FaultDraw("delay", process="app", op="deliver", event="webhooks:1", params={"by_ns": 2 * SECOND_NS}),),
    fix="Keep each record's version, and ignore a message that is not newer.",
    report="laravel/cashier-stripe#1201",
)
