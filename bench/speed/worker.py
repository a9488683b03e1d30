"""The ten-order worker as our own subject, blocking and `async def`, and the rows that set it beside the peers."""

import asyncio
from collections.abc import Callable
from functools import partial

import elsewhen as ew
from bench.speed.measuring import Contender, Row, Target
from bench.speed.peer_worker import ORDERS, Provider
from bench.speed.peers import DRIVERS
from bench.speed.sampling import crowded, require, scaled
from bench.speed.searching import seconds_a_world, seconds_to_failure

CROWD = 300_000
SHRINKERS = ("detangle", "simloom", "hypothesis")


def place_orders(world: ew.World, orders: int) -> None:
    for order in range(orders):
        world.store.append("orders", ew.Event("Placed", {"order": order}))


def blocking_worker(world: ew.World, *, idempotent: bool = True, orders: int = ORDERS) -> None:
    provider = Provider(idempotent=idempotent)
    charge = world.effect("charge", provider.charge, key=str, idempotent=idempotent)

    def handle(record: ew.Record) -> None:
        order = record.payload["order"]
        if not world.store.read(f"order-{order}"):
            charge(order)
            world.store.append(f"order-{order}", ew.Event("Charged"))

    place_orders(world, orders)
    world.spawn("worker", lambda: world.store.subscribe("orders", handle))
    world.run()
    provider.check(orders)


def async_worker(world: ew.World, *, idempotent: bool = True) -> None:
    provider = Provider(idempotent=idempotent)

    async def call_provider(order: int) -> None:
        await asyncio.sleep(0)
        provider.charge(order)

    charge = world.effect("charge", call_provider, key=str, idempotent=idempotent)

    async def handle(record: ew.Record) -> None:
        order = record.payload["order"]
        if not world.store.read(f"order-{order}"):
            await charge(order)
            world.store.append(f"order-{order}", ew.Event("Charged"))

    async def worker() -> None:
        world.store.subscribe("orders", handle)

    place_orders(world, ORDERS)
    world.spawn("worker", worker)
    world.run()
    provider.check(ORDERS)


def drive(
    subject: Callable[..., None], worlds: int, seed: int, *, idempotent: bool, strategy: str, max_failures: int = 1
) -> int | None:
    report = ew.explore(
        partial(subject, idempotent=idempotent), budget=worlds, seed=seed, strategy=strategy, max_failures=max_failures
    )
    if report.failures:
        require(len(report.failures[0].draws) == 1, "the double charge shrinks to one draw")
        return None
    require(report.ok, f"the search passes or fails, but it is {report.outcome}")
    return report.worlds


def ours_at_two_percent(subject: Callable[..., None], effort: float) -> partial[float]:
    return partial(seconds_a_world, partial(drive, subject, strategy="random"), scaled(1000, effort))


def worker(effort: float) -> Row:
    by_default = partial(drive, blocking_worker, strategy="auto")
    contenders = [
        Contender("elsewhen", ours_at_two_percent(blocking_worker, effort)),
        Contender("elsewhen, async def", ours_at_two_percent(async_worker, effort)),
        Contender("elsewhen, auto", partial(seconds_a_world, by_default, scaled(1000, effort))),
    ]
    for name, driver in DRIVERS.items():
        contenders.append(Contender(name, partial(seconds_a_world, driver, scaled(300, effort)), needs=name))
    targets = [Target(ours.name, ("seedloop",), ratio) for ours, ratio in zip(contenders, (1, 2, 3), strict=False)]
    return Row("Ten-order worker with an idempotency key, 2% faults", "CPU µs a world", contenders, targets)


def crowded_worker(effort: float) -> Row:
    ours = ours_at_two_percent(blocking_worker, effort)
    contenders = [Contender("elsewhen", partial(crowded, ours, CROWD)), Contender("elsewhen, uncrowded", ours)]
    for name, driver in DRIVERS.items():
        sample = partial(seconds_a_world, driver, scaled(50, effort))
        contenders.append(Contender(name, partial(crowded, sample, CROWD), needs=name))
    targets = [Target("elsewhen", ("elsewhen, uncrowded",), 1.15)]
    return Row(f"The same worker in a process holding {CROWD:,} other objects", "CPU µs a world", contenders, targets)


def shrunk_failure(effort: float) -> Row:
    """The peers stop at their first failure, so the judged search does too. The default goes on for more mechanisms."""
    sample = partial(seconds_to_failure, seeds=scaled(5, effort))
    ours = partial(drive, blocking_worker, strategy="auto")
    contenders = [
        Contender("elsewhen", partial(sample, ours)),
        *(Contender(name, partial(sample, DRIVERS[name]), needs=name) for name in SHRINKERS),
    ]
    targets = [Target("elsewhen", SHRINKERS, 1 / 2)]
    return Row("The buggy worker: time to a shrunk failure", "CPU ms", contenders, targets, scale=1e3)
