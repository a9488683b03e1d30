"""The order in which a process's asyncio tasks ran. The journal leaves it out, and a race may show nowhere else."""

from __future__ import annotations

from typing import NamedTuple

from elsewhen.world.run import Run, trace_of
from elsewhen_stores.faults.kinds import Sort


class Turn(NamedTuple):
    time_ns: int
    task: str


def differing_task_order(run: Run, calm: Run, process: str | None) -> tuple[list[Turn], list[Turn]] | None:
    """Return the turns of both worlds from where their order first differs, or None if it never does."""
    ours, theirs = _turns(run, process), _turns(calm, process)
    for at, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one.task != other.task:
            return ours[at:], theirs[at:]
    return None


def _turns(run: Run, process: str | None) -> list[Turn]:
    trace = trace_of(run)
    held_ns = {firing.place: firing.draw.by_ns for firing in trace.firings}
    turns = [
        Turn(point.time_ns + held_ns.get(place, 0), point.target or "")
        for place, point in enumerate(trace.points)
        if point.operation.sort is Sort.TASK and point.process == process
    ]
    return sorted((turn for turn in turns if turn.time_ns <= trace.end_ns), key=lambda turn: turn.time_ns)
