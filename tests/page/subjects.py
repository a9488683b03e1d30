"""Systems for the page to show."""

import os

import elsewhen as ew
from tests.subjects import charge_orders

HOSTILE = '</script><img src=x onerror="document.title=1"><!--$body\u2028\u202e\x1b'
SPELT = r'</script><img src=x onerror="document.title=1"><!--$body\u2028\u202e\x1b'
HUGE = 2**53 + 1


def orders(world, idempotent=False):
    assert charge_orders(world, idempotent=idempotent, orders=10) == list(range(10)), "each order is charged once"


def safe_orders(world):
    orders(world, idempotent=True)


def shipping(count):
    """Four events for each order. The draw makes one near the end ship twice."""

    def subject(world):
        shipped = []
        ship = world.effect("ship", shipped.append, key=str)

        def shop():
            for order in range(count):
                world.store.append("orders", ew.Event("Placed", {"order": order}))
                world.sleep(0.25)

        world.spawn("shop", shop)
        world.spawn("warehouse", world.store.subscribe, "orders", lambda record: ship(record.payload["order"]))
        world.spawn("audit", world.store.subscribe, "orders", lambda record: None)
        world.run()
        assert len(shipped) == count, "each order ships once"

    return subject, [ew.FaultDraw("duplicate", process="warehouse", event=f"orders:{count - 5}")]


def hostile(world):
    calls = []
    call = world.effect(HOSTILE, calls.append, key=str)

    def handle(record):
        world.decide(HOSTILE, lambda view: HOSTILE)
        call(HOSTILE)

    world.store.append(HOSTILE, ew.Event(HOSTILE, {HOSTILE: HOSTILE}, id=HOSTILE, meta={"note": HOSTILE}))
    world.spawn(HOSTILE, world.store.subscribe, HOSTILE, handle)
    world.run()
    assert len(calls) == 1, HOSTILE


hostile.name = HOSTILE


def ledger(world):
    world.store.append("ledger", ew.Event("Posted", {"cents": HUGE}))
    world.spawn("reader", world.store.subscribe, "ledger", lambda record: None)
    world.run()


def sample(name):
    return os.path.join(ew.__path__[0], "scenario", "samples", f"{name}.yaml")


def counter(world):
    def add(after):
        world.sleep(after)
        records = world.store.read("counter")
        world.store.append("counter", ew.Event("Set", {"n": records[-1].payload["n"] + 1 if records else 1}))

    world.spawn("a", add, 0)
    world.spawn("b", add, 1)
    world.run()
    assert world.store.read("counter")[-1].payload["n"] == 2, "no update is lost"


def totals(world):
    """Its writes differ only in a field that their words have no room for."""
    amounts = []

    def add(record):
        amounts.append(record.payload["amount"])
        world.store.append("sums", ew.Event("Sum", {"note": "x" * 60, "total": sum(amounts)}))

    world.store.append("pay", *(ew.Event("Paid", {"amount": amount}) for amount in (10, 11, 12)))
    world.spawn("w", world.store.subscribe, "pay", add)
    world.run()
    assert sum(amounts) == 33
