"""A step's result is saved in the background while its checkpoint is saved in front, in no set order.

A resumed run executes any step whose result is missing, even one that a checkpoint has called finished.
"""

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Bug

THREADS = range(8)
STEPS = ("draft", "send")


def graph(world: ew.World, *, ordered_saves: bool) -> None:
    finished: set[str] = set()
    repeated: list[str] = []

    def run_step(task: str) -> None:
        if task in finished:
            repeated.append(task)

    execute = world.effect("execute", run_step, key=str)

    def save_result(request: ew.Record) -> None:
        world.store.append(f"result-{request.payload['task']}", ew.Event("ResultSaved"))

    def advance(thread: int, step: str) -> None:
        task = f"{thread}-{step}"
        if not world.store.read(f"result-{task}"):
            execute(task)
            world.store.append("background", ew.Event("SaveResult", {"task": task}))
            world.sleep(0.1)
            while ordered_saves and not world.store.read(f"result-{task}"):
                world.sleep(1)
        world.store.append(f"thread-{thread}", ew.Event("Checkpointed", {"step": step}))
        finished.add(task)

    def runner() -> None:
        for thread in THREADS:
            if all(record.payload["step"] != STEPS[-1] for record in world.store.read(f"thread-{thread}")):
                for step in STEPS:
                    advance(thread, step)

    world.spawn("saver", lambda: world.store.subscribe("background", save_result))
    world.spawn("runner", runner)
    world.run(30)
    world.settle(30)
    assert not repeated, "a finished step never runs again"
    assert len(finished) == len(THREADS) * len(STEPS), "every step finishes"


def buggy(world: ew.World) -> None:
    graph(world, ordered_saves=False)


def fixed(world: ew.World) -> None:
    graph(world, ordered_saves=True)


BUG = Bug(
    name="writes_race_checkpoint",
    buggy=buggy,
    fixed=fixed,
    faults=("pause", "crash"),
    draws=(
        ew.FaultDraw("pause", process="saver", op="append", target="result-0-draft", params={"by_ns": 5 * SECOND_NS}),
        ew.FaultDraw("crash", process="runner", op="call", target="execute", event="0-send"),
    ),
    fix="Save the checkpoint only after the results that it covers are saved.",
    report="langchain-ai/langgraph#8039",
)
