"""Checkpoint ids come from the wall clock. When it steps back, a newer checkpoint sorts before an older one."""

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Bug

THREADS = range(8)
STEPS = range(3)


def checkpoints(world: ew.World, *, monotonic: bool) -> None:
    def agent() -> None:
        last_id = 0
        for thread in THREADS:
            for step in STEPS:
                now_ms = round(world.time() * 1000)
                last_id = max(now_ms, last_id + 1) if monotonic else now_ms
                world.store.append(f"thread-{thread}", ew.Event("Checkpointed", {"id": last_id, "step": step}))
                world.sleep(0.5)

    world.spawn("agent", agent)
    world.run()
    for thread in THREADS:
        latest = max(world.store.read(f"thread-{thread}"), key=lambda record: record.payload["id"])
        assert latest.payload["step"] == STEPS[-1], "the highest id is the newest checkpoint"


def buggy(world: ew.World) -> None:
    checkpoints(world, monotonic=False)


def fixed(world: ew.World) -> None:
    checkpoints(world, monotonic=True)


BUG = Bug(
    name="clock_steps_back",
    buggy=buggy,
    fixed=fixed,
    faults=("skew",),
    draws=(ew.FaultDraw("skew", process="agent", nth=2, params={"by_ns": -SECOND_NS}),),
    fix="Make each id greater than the last, whatever the clock says.",
    report="langchain-ai/langgraphjs#2854",
)
