"""A follower reads only when it is prompted. Any prompt makes up for earlier ones, but nothing follows the last."""

import elsewhen as ew
from bench.corpus.bug import Bug

ORDERS = range(8)


def pipeline(world: ew.World, *, polls: bool) -> None:
    followed: list[int] = []

    def leader() -> None:
        for order in ORDERS:
            world.store.append("orders", ew.Event("Placed", {"order": order}))
            world.store.append("prompts", ew.Event("Prompt"))
            world.sleep(1)

    def pull() -> None:
        followed.extend(record.payload["order"] for record in world.store.read("orders", after=len(followed)))

    def follower() -> None:
        world.store.subscribe("prompts", lambda prompt: pull())
        while polls:
            world.sleep(5)
            pull()

    world.spawn("leader", leader)
    world.spawn("follower", follower)
    world.run(30)
    world.settle(30)
    assert followed == list(ORDERS), "the follower sees every order"


def buggy(world: ew.World) -> None:
    pipeline(world, polls=False)


def fixed(world: ew.World) -> None:
    pipeline(world, polls=True)


BUG = Bug(
    name="lost_wakeup",
    buggy=buggy,
    fixed=fixed,
    faults=("drop",),
    draws=(ew.FaultDraw("drop", process="follower", op="deliver", target="prompts", event="prompts:8"),),
    fix="Poll as well as listening, so that a lost signal costs only time.",
    report="pyeventsourcing/eventsourcing#305",
)
