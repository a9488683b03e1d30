"""A charge of unknown outcome is voided. A void that fails waits for its retry in memory, where a crash loses it."""

import elsewhen as ew
from bench.corpus.bug import Bug

ORDERS = range(8)


def checkout(world: ew.World, *, durable_retries: bool) -> None:
    charged: set[int] = set()
    charge = world.effect("charge", charged.add, key=str, idempotent=True)
    void = world.effect("void", charged.discard, key=str, idempotent=True)

    def voided(order: int) -> bool:
        try:
            void(order)
        except ew.Unavailable:
            return False
        return True

    def service() -> None:
        owed = {record.payload["order"] for record in world.store.read("voids-owed")} if durable_retries else set()

        def decline(order: int) -> None:
            if not voided(order):
                owed.add(order)
                if durable_retries:
                    world.store.append("voids-owed", ew.Event("VoidOwed", {"order": order}))
            world.store.append(f"order-{order}", ew.Event("Declined"))

        def pay(placed: ew.Record) -> None:
            order = placed.payload["order"]
            history = world.store.read(f"order-{order}")
            if not history:
                world.store.append(f"order-{order}", ew.Event("Attempted"))
                try:
                    charge(order)
                except ew.Unavailable:
                    decline(order)
                else:
                    world.store.append(f"order-{order}", ew.Event("Paid"))
            elif history[-1].kind == "Attempted":
                decline(order)

        world.store.subscribe("orders", pay)
        while True:
            world.sleep(5)
            owed -= {order for order in sorted(owed) if voided(order)}

    for order in ORDERS:
        world.store.append("orders", ew.Event("Placed", {"order": order}))
    world.spawn("checkout", service)
    world.run(30)
    world.settle(30)
    paid = {order for order in ORDERS if world.store.read(f"order-{order}")[-1].kind == "Paid"}
    assert charged == paid, "only paid orders stay charged"


def buggy(world: ew.World) -> None:
    checkout(world, durable_retries=False)


def fixed(world: ew.World) -> None:
    checkout(world, durable_retries=True)


BUG = Bug(
    name="forgotten_void",
    buggy=buggy,
    fixed=fixed,
    faults=("lost_ack", "reject", "crash"),
    draws=(
        ew.FaultDraw("lost_ack", process="checkout", op="call", target="charge", event="0"),
        ew.FaultDraw("reject", process="checkout", op="call", target="void", event="0"),
        ew.FaultDraw("crash", process="checkout", op="read", target="order-1"),
    ),
    fix="Record a compensation that is still owed in the store, before closing the order.",
)
