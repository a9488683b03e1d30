"""A lease expires during slow work. Anybody may renew it, so the old owner works on beside the new one."""

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Bug

PAYMENTS = range(8)
LEASE_SECONDS = 5


def processors(world: ew.World, *, fenced: bool) -> None:
    def posted() -> list[int]:
        return [record.payload["payment"] for record in world.store.read("ledger") if record.kind == "Posted"]

    def lease(kind: str, node: str) -> ew.Event:
        return ew.Event(kind, {"owner": node, "until": world.time() + LEASE_SECONDS})

    def lead(node: str, token: int | None) -> None:
        world.store.append("ledger", ew.Event("Opened", {"owner": node}), token=token)
        for payment in PAYMENTS[len(posted()) :]:
            world.sleep(1)
            world.store.append("lease", lease("Renewed", node))
            world.store.append("ledger", ew.Event("Posted", {"payment": payment}), token=token)

    def processor(node: str) -> None:
        while len(posted()) < len(PAYMENTS):
            leases = world.store.read("lease")
            if not leases or leases[-1].payload["until"] <= world.time():
                try:
                    epoch = world.store.append("lease", lease("Claimed", node), expected_version=len(leases))
                    lead(node, epoch if fenced else None)
                except (ew.Conflict, ew.Fenced):
                    pass
            world.sleep(2)

    for node in ("node-a", "node-b"):
        world.spawn(node, processor, node)
    world.run(30)
    world.settle(30)
    assert posted() == list(PAYMENTS), "each payment is posted once"


def buggy(world: ew.World) -> None:
    processors(world, fenced=False)


def fixed(world: ew.World) -> None:
    processors(world, fenced=True)


BUG = Bug(
    name="two_lease_owners",
    buggy=buggy,
    fixed=fixed,
    faults=("pause",),
    draws=(
        ew.FaultDraw(
            "pause", process="node-a", op="append", target="lease", event="Renewed", params={"by_ns": 10 * SECOND_NS}
        ),
    ),
    fix="Fence each write with the lease's token, so that the store refuses a former owner.",
    report="AxonIQ/AxonFramework#422",
)
