"""Writes wait for two replicas of three, but a read makes do with one, which may be the one that missed the write."""

from contextlib import suppress

import elsewhen as ew
from bench.corpus.bug import Bug

KEYS = range(8)
REPLICAS = ("a", "b", "c")
QUORUM = 2


def register(world: ew.World, *, quorum_reads: bool) -> None:
    seen: dict[int, int] = {}

    def put(key: int, revision: int) -> None:
        missing = list(REPLICAS)
        while True:
            for replica in tuple(missing):
                with suppress(ew.Unavailable):
                    world.store.append(f"{replica}-{key}", ew.Event("Put", {"revision": revision}))
                    missing.remove(replica)
            if len(REPLICAS) - len(missing) >= QUORUM:
                return
            world.sleep(1)

    def get(key: int) -> int:
        while True:
            answers: list[int] = []
            for replica in REPLICAS:
                with suppress(ew.Unavailable):
                    answers.append(world.store.read(f"{replica}-{key}")[-1].payload["revision"])
            if len(answers) >= (QUORUM if quorum_reads else 1):
                return max(answers)
            world.sleep(1)

    def client() -> None:
        for key in KEYS:
            put(key, 2)
            seen[key] = get(key)

    for key in KEYS:
        for replica in REPLICAS:
            world.store.append(f"{replica}-{key}", ew.Event("Put", {"revision": 1}))
    world.spawn("client", client)
    world.run()
    assert seen == dict.fromkeys(KEYS, 2), "a read returns the last acknowledged write"


def buggy(world: ew.World) -> None:
    register(world, quorum_reads=False)


def fixed(world: ew.World) -> None:
    register(world, quorum_reads=True)


BUG = Bug(
    name="read_below_quorum",
    buggy=buggy,
    fixed=fixed,
    faults=("reject",),
    draws=(
        ew.FaultDraw("reject", process="client", op="append", target="a-0"),
        ew.FaultDraw("reject", process="client", op="read", target="b-0"),
        ew.FaultDraw("reject", process="client", op="read", target="c-0"),
    ),
    fix="Fail or retry a read that did not reach a quorum.",
)
