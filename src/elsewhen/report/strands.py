"""Whose code wrote each record of a world, which the journal says only in part."""

from __future__ import annotations

from bisect import bisect_right

from elsewhen.world.core.details import Place
from elsewhen.world.core.trace import Trace
from elsewhen_stores.faults.kinds import CALL

_NOBODY = Place(0, 0, 0, None, None)


class Authors:
    """Ask about records in order. A run that was saved, or only searched, has no answers."""

    def __init__(self, trace: Trace) -> None:
        self._switches = [_NOBODY, *(() if trace.details is None else trace.details.switches)]
        self._starts = [switch.records for switch in self._switches]
        self._visits = trace.trail.visits + trace.settled_visits
        self._read_to = 0
        self._asked: dict[tuple[str | None, str | None], set[tuple[str | None, str | None]]] = {}
        """By process and strand, the calls that it made in its latest turn that had any."""

    def at(self, index: int) -> Place:
        return self._switches[bisect_right(self._starts, index) - 1]

    def strand_of_statement(self, index: int, process: str | None, database: str, statement: str) -> str | None:
        """A server may finish one strand's statement during another's turn, so the trail is asked who sent it."""
        now = bisect_right(self._starts, index)
        for number in range(self._read_to, now):
            switch, *then = self._switches[number : number + 2]
            visits = self._visits[switch.visits : then[0].visits if then else None]
            if calls := {name[2:] for name, *_ in visits if name[:2] == (switch.process, CALL.name)}:
                self._asked[switch.process, switch.strand] = calls
        self._read_to = now
        senders = [who for who, calls in self._asked.items() if who[0] == process and (database, statement) in calls]
        running = self._switches[now - 1]
        if (running.process, running.strand) in senders:
            return running.strand
        return senders[0][1] if len(senders) == 1 else None
