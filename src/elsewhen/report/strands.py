"""Whose code wrote each record of a world, which the journal says only in part."""

from __future__ import annotations

from bisect import bisect_right
from typing import TypeAlias

from elsewhen.world.core.details import Place
from elsewhen.world.core.trace import Trace
from elsewhen_stores.faults.kinds import CALL, KINDS, Access, Action, Phase

_Who: TypeAlias = tuple[str | None, str | None]
"""A process and a strand."""
_Call: TypeAlias = tuple[str | None, str | None]
"""A target and an event."""

_NOBODY = Place(0, 0, 0, None, None)


class Authors:
    """Ask about records in order. A run that was saved, or only searched, has no answers."""

    def __init__(self, trace: Trace) -> None:
        self._switches = [_NOBODY, *(() if trace.details is None else trace.details.switches)]
        self._starts = [switch.records for switch in self._switches]
        self._visits = trace.trail.visits + trace.settled_visits
        self._read_to = 0
        self._stopped = {
            each.place: KINDS[each.draw.kind].action
            for each in trace.firings
            if KINDS[each.draw.kind].phase is Phase.BEFORE
        }
        self._unanswered: dict[_Who, list[_Call]] = {}
        self._held: dict[_Who, list[_Call]] = {}
        calls = [(name[2:], operation.access) for name, operation, *_ in self._visits if name[1] == CALL.name]
        self.reads = {call for call, _ in calls} - {call for call, access in calls if access is not Access.READ}
        """The statements that only ever read."""

    def at(self, index: int) -> Place:
        return self._switches[bisect_right(self._starts, index) - 1]

    def strand_of_statement(self, index: int, process: str | None, call: _Call) -> str | None:
        """A server may finish a statement in another strand's turn, so it goes to the only one that awaits it."""
        while self._read_to < bisect_right(self._starts, index):
            self._read_a_turn()
        senders = [who for who, calls in self._unanswered.items() if who[0] == process and call in calls]
        if len(senders) != 1:
            return None
        (who,) = senders
        self._unanswered[who].remove(call)
        if not self._unanswered[who]:
            del self._unanswered[who]
        return who[1]

    def _read_a_turn(self) -> None:
        switch, *then = self._switches[self._read_to : self._read_to + 2]
        self._read_to += 1
        who = switch.process, switch.strand
        sent = self._held.pop(who, [])
        for place in range(switch.visits, then[0].visits if then else len(self._visits)):
            process, op, target, event = self._visits[place][0]
            if (process, op) != (switch.process, CALL.name):
                continue
            if place not in self._stopped:
                sent.append((target, event))
            elif self._stopped[place] is Action.HOLD:
                self._held[who] = [(target, event)]
        if sent:  # of its earlier calls, all but the last have failed or had no record
            self._unanswered[who] = self._unanswered.get(who, [])[-1:] + sent
