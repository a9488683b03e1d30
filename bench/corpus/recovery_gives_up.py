"""Recovery runs once, at start-up, and swallows an error. The workflow that it was resuming stays pending for good."""

from contextlib import suppress

import elsewhen as ew
from bench.corpus.bug import Bug
from bench.corpus.retrying import retried

WORKFLOWS = range(8)


def workflows(world: ew.World, *, retries_recovery: bool) -> None:
    shipped: set[int] = set()
    ship = world.effect("ship", shipped.add, key=str, idempotent=True)

    def finish(workflow: int) -> None:
        retried(world, ship, workflow)
        retried(world, world.store.append, "status", ew.Event("Succeeded", {"workflow": workflow}))

    def statuses() -> dict[int, str]:
        return {record.payload["workflow"]: record.kind for record in world.store.read("status")}

    def recover() -> None:
        for workflow, status in statuses().items():
            if status == "Pending":
                finish(workflow)

    def start(request: ew.Record) -> None:
        workflow = request.payload["workflow"]
        if workflow not in retried(world, statuses):
            retried(world, world.store.append, "status", ew.Event("Pending", {"workflow": workflow}))
            finish(workflow)

    def executor() -> None:
        if retries_recovery:
            retried(world, recover)
        else:
            with suppress(ew.Unavailable):
                recover()
        world.store.subscribe("requests", start)

    for workflow in WORKFLOWS:
        world.store.append("requests", ew.Event("Requested", {"workflow": workflow}))
    world.spawn("executor", executor)
    world.run()
    assert statuses() == dict.fromkeys(WORKFLOWS, "Succeeded"), "every workflow finishes"


def buggy(world: ew.World) -> None:
    workflows(world, retries_recovery=False)


def fixed(world: ew.World) -> None:
    workflows(world, retries_recovery=True)


BUG = Bug(
    name="recovery_gives_up",
    buggy=buggy,
    fixed=fixed,
    faults=("crash", "reject"),
    draws=(
        ew.FaultDraw("crash", process="executor", op="call", target="ship", event="0"),
        ew.FaultDraw("reject", process="executor", op="read", target="status", nth=2),
    ),
    fix="Retry recovery until it succeeds.",
    report="dbos-inc/dbos-transact-py#716",
)
