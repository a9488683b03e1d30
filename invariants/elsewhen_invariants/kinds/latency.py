"""Events of one kind reach a role in time."""

from __future__ import annotations

from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Count, Name, configurable
from elsewhen_invariants.reading.knowledge import first_receipts
from elsewhen_invariants.reading.rows import truth
from elsewhen_invariants.reading.worlds import Audience, ending, has_view, no_view
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore


@configurable
def latency(*, role: Name, kind: Name, bound_ns: Count) -> Invariant:
    """Each event of this kind that the role is owed first reaches it within `bound_ns` of happening."""

    def check(store: EventStore) -> Verdict:
        if not has_view(store, role):
            return no_view(role)
        receipts, audience, end = first_receipts(store, [role]), Audience(store), ending(store)
        offences, received = Offences(), False
        for event in truth(store, (kind,)):
            received_ns = receipts.get((role, event.stream, event.version))
            if received_ns is not None:
                received = True
                if (took := received_ns - event.time_ns) > bound_ns:
                    offences.add([event.id], f"{event.id} took {took} ns to reach {role}, over {bound_ns}")
            elif end.time_ns - event.time_ns > bound_ns and role in audience.creditors(event):
                offences.add([event.id], f"{event.id} never reached {role}")
        return offences.verdict() if received or offences else unknown(kind, f"{role} received no {kind!r}")

    return check
