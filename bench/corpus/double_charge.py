"""A card is charged before the write that records the charge, so whatever loses that write charges it again."""

import elsewhen as ew
from bench.corpus.bug import Bug

ACCOUNTS = range(8)


def billing(world: ew.World, *, idempotency_key: bool) -> None:
    charges: list[int] = []
    keys_seen: set[str] = set()

    def provider(account: int, key: str | None) -> None:
        if key not in keys_seen:
            charges.append(account)
        if key is not None:
            keys_seen.add(key)

    charge = world.effect("charge", provider, key=lambda account, key: str(account), idempotent=idempotency_key)

    def recharge(alert: ew.Record) -> None:
        account = alert.payload["account"]
        if not world.store.read(f"balance-{account}"):
            charge(account, alert.id if idempotency_key else None)
            world.store.append(f"balance-{account}", ew.Event("Recharged", {"cents": 2000}))

    for account in ACCOUNTS:
        world.store.append("alerts", ew.Event("BalanceLow", {"account": account}))
    world.spawn("billing", lambda: world.store.subscribe("alerts", recharge))
    world.run()
    assert sorted(charges) == list(ACCOUNTS), "each account is charged once"


def buggy(world: ew.World) -> None:
    billing(world, idempotency_key=False)


def fixed(world: ew.World) -> None:
    billing(world, idempotency_key=True)


BUG = Bug(
    name="double_charge",
    buggy=buggy,
    fixed=fixed,
    faults=("crash_after", "reject"),
    draws=(ew.FaultDraw("crash_after", process="billing", op="call", target="charge", event="0"),),
    fix="Send an idempotency key with the charge, so that the provider ignores a repeat.",
    report="Twilio's 2013 billing post-mortem",
)
