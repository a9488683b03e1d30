"""When each event reaches each role if no fault strikes. It depends on the file alone, so it is worked out once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from random import Random

from elsewhen.scenario.spec import EVERYTHING, Inject, Role, Spec


def plan_arrivals(spec: Spec, role: Role, truth: Sequence[Inject]) -> list[int | None]:
    """Return a receipt time for each event of `truth`, or None where it is hidden, lost or past the horizon."""
    delivery = role.delivery
    labels = set(role.visibility)
    # Events come in order of time, so one sweep finds the outages that have begun, and how long each source is down.
    outages = [outage for outage in spec.transitions if not outage.roles or role.id in outage.roles]
    outages.sort(key=lambda outage: -outage.from_ns)
    down_until: defaultdict[str | None, int] = defaultdict(lambda: -1)
    arrivals: list[int | None] = []
    latest_ns = 0
    for event in truth:
        arrivals.append(None)
        if EVERYTHING not in labels and not labels.issuperset(event.policy_labels):
            continue
        while outages and outages[-1].from_ns <= event.at_ns:
            begun = outages.pop()
            down_until[begun.source_id] = max(down_until[begun.source_id], begun.to_ns)
        if event.at_ns <= max(down_until[None], down_until[event.source_id]):
            continue
        time_ns = event.at_ns + delivery.base_latency_ns
        if delivery.jitter_ns or delivery.drop_probability:
            chance, jitter_ns = roll(spec.seed, role.id, event.id, delivery.jitter_ns)
            if chance < delivery.drop_probability:
                continue
            time_ns += jitter_ns
        if delivery.ordering == "fifo":
            time_ns = latest_ns = max(time_ns, latest_ns)
        if time_ns <= spec.clock.horizon_ns:
            arrivals[-1] = time_ns
    return arrivals


def roll(seed: int, role: str, event_id: str, jitter_ns: int) -> tuple[float, int]:
    """Return one delivery's draw for loss, and its jitter. No other delivery affects either."""
    random = Random(int.from_bytes(sha256(f"{seed}|deliver/{role}/{event_id}".encode()).digest()[:8], "big"))
    return random.random(), random.randint(0, jitter_ns)
