"""What is not idempotent happens at most once."""

from __future__ import annotations

from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Field, Name, Names, configurable
from elsewhen_invariants.reading.fields import value_of
from elsewhen_invariants.reading.journal import Effect, entries
from elsewhen_invariants.reading.rows import truth
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.structural.evidence import key_in, never_seen
from elsewhen_invariants.verdicts import Invariant, Verdict, unknown
from elsewhen_spi import EventStore


@configurable
def effects_at_most_once(*, name: Names | None = None) -> Invariant:
    """No effect, or none of those named, runs twice for one key unless it is declared idempotent."""

    def check(store: EventStore) -> Verdict:
        offences, ran = Offences(), set()
        firsts: SpillingDict[tuple[str, str], str] = SpillingDict()
        for call in entries(store, Effect):
            effect, key, idempotent = call.name, call.key, call.idempotent
            if not call.ran or (name is not None and effect not in name):
                continue
            ran.add(effect)
            if key is None:
                if not idempotent:
                    offences.doubt(f"key:{effect}", f"the effect {effect!r} has no key, so a repeat cannot be told")
            elif (first := firsts.get((effect, key))) is None:
                firsts[effect, key] = call.record.id
            elif not idempotent:
                offences.add([first, call.record.id], f"the effect {effect!r} ran again for the key {key!r}")
        for effect in name or ():
            if effect not in ran:
                offences.doubt(f"effect:{effect}", f"the effect {effect!r} never ran")
        return offences.verdict() if ran or name else unknown("effect", "no effect ran")

    return check


@configurable
def steps_at_most_once(
    *,
    kind: Names = ("StepCompleted",),
    execution: Field = "stream",
    step: Field = "payload.step",
    idempotent: Field = "payload.idempotent",
    stream: Name | None = None,
) -> Invariant:
    """No step of an execution is completed twice, unless the repeat's `idempotent` field is true."""

    def check(store: EventStore) -> Verdict:
        offences, event = Offences(), None
        firsts: SpillingDict[tuple[str, str], str] = SpillingDict()
        for event in truth(store, kind, stream):
            run, name = key_in(event, execution, offences), key_in(event, step, offences)
            if run is None or name is None:
                continue
            if (first := firsts.get((run, name))) is None:
                firsts[run, name] = event.id
            elif value_of(event, idempotent) is not True:
                offences.add([first, event.id], f"the step {name} of {run} was completed again")
        return never_seen(kind, stream) if event is None else offences.verdict()

    return check
