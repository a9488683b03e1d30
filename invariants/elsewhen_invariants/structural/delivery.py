"""Every event reaches its subscribers in the end."""

from __future__ import annotations

from collections.abc import Iterator

from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Name, Names, configurable
from elsewhen_invariants.reading.knowledge import first_receipts
from elsewhen_invariants.reading.rows import truth, viewers
from elsewhen_invariants.reading.worlds import Audience, has_view, no_view
from elsewhen_invariants.structural.evidence import add_overdue
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore


@configurable
def every_event_delivered(
    *, process: Names | None = None, kind: Names | None = None, stream: Name | None = None, competing: bool = False
) -> Invariant:
    """Each subscriber receives each event that it is owed. Among `competing` subscribers, one is enough.

    A process is owed the events of each stream that it subscribed to, above the lowest `after` that it gave, if its
    role may see them. A crash changes nothing, so restarting from too late a checkpoint fails. Cancelling ends the
    debt. A subscriber that is dead at the end is `UNKNOWN`. In a scenario prefer `latency`, which allows for events
    that are still on their way.
    """

    def check(store: EventStore) -> Verdict:
        for name in process or ():
            if not has_view(store, name):
                return no_view(name)
        audience, receipts = Audience(store), first_receipts(store, process or viewers(store))
        offences, anything_owed = Offences(), False

        def undelivered() -> Iterator[tuple[list[str], str]]:
            nonlocal anything_owed
            for event in truth(store, kind, stream):
                owed = [name for name in audience.creditors(event) if process is None or name in process]
                anything_owed |= bool(owed)
                waiting = [name for name in owed if (name, event.stream, event.version) not in receipts]
                if competing and len(waiting) < len(owed):
                    continue
                for name in waiting:
                    if name in audience.dead:
                        offences.doubt(f"process:{name}", f"{name} was dead at the end, and never got {event.id}")
                    else:
                        yield [event.id], f"{event.id} never reached {name}"

        add_overdue(store, undelivered(), offences)
        if anything_owed:
            return offences.verdict()
        missing = [*(kind or ()), *([f"stream:{stream}"] if stream else [])] or ["subscription"]
        return unknown(missing, f"no subscriber was owed an event ({', '.join(missing)})")

    return check
