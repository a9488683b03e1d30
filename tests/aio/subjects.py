"""Subjects that are also replayed in new processes, where this file prints their digests."""

import asyncio
import json
import random
import sys
import time
import uuid

import anyio
import tenacity

import elsewhen as ew


def lost_update(world):
    balance = {"total": 0}

    async def deposit(after):
        await asyncio.sleep(after)
        seen = balance["total"]
        await asyncio.sleep(0.01)
        balance["total"] = seen + 1

    async def bank():
        await asyncio.gather(deposit(0), deposit(1))

    world.spawn("bank", bank)
    world.run()
    assert balance["total"] == 2


def patient_retry(world):
    attempts = []

    @tenacity.retry(wait=tenacity.wait_fixed(3600) + tenacity.wait_random(0, 1))
    def call():
        attempts.append(time.time())
        if len(attempts) < 3:
            raise ConnectionError
        world.store.append("calls", ew.Event("Called", {"at": attempts, "id": str(uuid.uuid4())}))

    world.spawn("client", call)
    world.run()
    assert 7200 < world.time() < 7202


def sets_of_tasks(world):
    """Everything here would follow the order of a set of objects, and so their addresses."""
    order = []

    async def note(label, seconds=0):
        try:
            await asyncio.sleep(seconds)
        finally:
            order.append([label, asyncio.current_task().get_name()])
        return label

    async def scoped(label):
        with anyio.CancelScope():
            await note(label, 9)

    async def main():
        padding = [object() for _ in range(random.SystemRandom().randrange(1000))]
        for finished in asyncio.as_completed([note(n) for n in range(20)]):
            order.append(await finished)
        done, _ = await asyncio.wait([asyncio.create_task(note(n)) for n in range(20)])
        order.extend(task.result() for task in done)
        for task in {asyncio.create_task(note(n)) for n in range(20)}:
            order.append(await task)
        with anyio.move_on_after(1):
            async with asyncio.TaskGroup() as group:
                for n in range(20):
                    group.create_task(note(n, 9))
                order.extend(task.get_name() for task in asyncio.all_tasks())
        with anyio.move_on_after(1):
            async with anyio.create_task_group() as group:
                for n in range(20):
                    group.start_soon(scoped, n, name=str(n))
        del padding
        world.store.append("order", ew.Event("Seen", {"order": order}))

    world.spawn("main", main)
    world.run()


if __name__ == "__main__":
    print(ew.replay(globals()[sys.argv[1]], json.loads(sys.argv[2])).digest)
