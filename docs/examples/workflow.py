"""A workflow that survives crashes: it logs each step, resumes from its log, and charges under an idempotency key.

A standby takes over if the order is not done in time, so a paused worker can wake up to find itself replaced.

"""

from contextlib import suppress
from itertools import count

import elsewhen as ew

ORDER = "order-1"

INVARIANTS = [
    ew.invariants.effects_at_most_once(),
    ew.invariants.steps_at_most_once(),
    ew.invariants.gapless_sequence(),
    ew.invariants.tokens_never_decrease(),
    ew.invariants.one_terminal_outcome(),
    ew.invariants.no_step_left_open(),
]


class Provider:
    """The payment provider, which outlives any crash."""

    def __init__(self):
        self.charges = []

    def charge(self, order):
        self.charges.append(order)

    def charge_once(self, idempotency_key):
        if idempotency_key not in self.charges:
            self.charge(idempotency_key)


def resume(store, steps, token):
    """Carry on from wherever the log ends. Raises `Conflict` if another worker writes in the meantime."""
    history = store.read(ORDER)
    if any(event.payload["token"] > token for event in history):
        return
    logged = {(event.kind, event.payload["step"]) for event in history}
    versions = count(len(history))
    numbers = count(len(history) + 1)

    def log(kind, step=None):
        event = ew.Event(kind, {"step": step, "seq": next(numbers), "token": token})
        store.append(ORDER, event, expected_version=next(versions))

    if not history:
        log("ExecutionStarted")
    for step, act in steps.items():
        if ("StepCompleted", step) not in logged:
            log("StepStarted", step)
            act(ORDER)
            log("StepCompleted", step)
    if ("ExecutionCompleted", None) not in logged:
        log("ExecutionCompleted")


def checkout(world):
    provider = Provider()
    charge = world.effect("charge", provider.charge_once, key=str, idempotent=True)

    def worker():
        token = world.store.append("leases", ew.Event("Claimed"))
        while True:
            with suppress(ew.Conflict):
                return resume(world.store, {"charge": charge}, token)

    def standby():
        world.sleep(10)
        if all(event.kind != "ExecutionCompleted" for event in world.store.read(ORDER)):
            worker()

    world.spawn("primary", worker)
    world.spawn("standby", standby)
    world.run()
    return provider


if __name__ == "__main__":
    print(ew.explore(checkout, invariants=INVARIANTS, strategy="exhaustive", max_faults=2, budget=100_000))
