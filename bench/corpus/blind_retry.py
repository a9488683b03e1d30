"""A client takes a timeout to mean failure, and sends a committed write again."""

from contextlib import suppress

import elsewhen as ew
from bench.corpus.bug import Bug
from bench.corpus.retrying import retried

ACCOUNTS = range(8)


def bank(world: ew.World, *, expects_version: bool) -> None:
    def client() -> None:
        for account in ACCOUNTS:
            stream = f"account-{account}"
            version = len(retried(world, world.store.read, stream))
            deposit = ew.Event("Deposited", {"cents": 500})
            # This client is the only writer, so a conflict means that an earlier attempt landed.
            with suppress(ew.Conflict):
                retried(
                    world, world.store.append, stream, deposit, expected_version=version if expects_version else None
                )

    for account in ACCOUNTS:
        world.store.append(f"account-{account}", ew.Event("Opened", {"cents": 0}))
    world.spawn("client", client)
    world.run()
    for account in ACCOUNTS:
        balance = sum(record.payload["cents"] for record in world.store.read(f"account-{account}"))
        assert balance == 500, "each deposit counts once"


def buggy(world: ew.World) -> None:
    bank(world, expects_version=False)


def fixed(world: ew.World) -> None:
    bank(world, expects_version=True)


BUG = Bug(
    name="blind_retry",
    buggy=buggy,
    fixed=fixed,
    faults=("lost_ack",),
    draws=(ew.FaultDraw("lost_ack", process="client", op="append", target="account-0"),),
    fix="Retry with the expected version, so that a write that has landed cannot land again.",
    report="etcd-io/etcd#18424",
)
