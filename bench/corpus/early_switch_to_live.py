"""A checkpoint timer's handler always leaves the subscription live. If it fires during catch-up, history is skipped."""

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Bug

HISTORY = range(8)
LIVE = range(8, 10)
CHECKPOINT_SECONDS = 5


def subscription(world: ew.World, *, keeps_state: bool) -> None:
    handled: list[int] = []

    def place(orders: range) -> None:
        for order in orders:
            world.store.append("orders", ew.Event("Placed", {"order": order}))

    def handle(record: ew.Record) -> None:
        handled.append(record.payload["order"])

    def timer() -> None:
        world.sleep(CHECKPOINT_SECONDS)
        world.store.append("timers", ew.Event("CheckpointDue"))

    def subscriber() -> None:
        state = "catching up"

        def checkpoint(due: ew.Record) -> None:
            nonlocal state
            world.store.append("checkpoints", ew.Event("Checkpointed", {"handled": len(handled)}))
            state = state if keeps_state else "live"

        world.store.subscribe("timers", checkpoint)
        head = len(world.store.read("orders"))
        while state == "catching up" and len(handled) < head:
            for record in world.store.read("orders", after=len(handled), limit=2):
                handle(record)
            world.sleep(0.1)
        world.store.subscribe("orders", handle, after=max(head, len(handled)), ordered=True)

    place(HISTORY)
    world.spawn("subscriber", subscriber)
    world.spawn("timer", timer)
    world.run(10)
    place(LIVE)
    world.run()
    assert handled == [*HISTORY, *LIVE], "the subscriber handles every order"


def buggy(world: ew.World) -> None:
    subscription(world, keeps_state=False)


def fixed(world: ew.World) -> None:
    subscription(world, keeps_state=True)


BUG = Bug(
    name="early_switch_to_live",
    buggy=buggy,
    fixed=fixed,
    faults=("pause",),
    draws=(ew.FaultDraw("pause", process="subscriber", op="read", target="orders", params={"by_ns": 6 * SECOND_NS}),),
    fix="Let the timer's handler keep the state that it found.",
    report="commanded/eventstore#327",
)
