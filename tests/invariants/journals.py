"""Journals written by hand, including some that no world would write."""

from elsewhen_invariants import Outcome
from elsewhen_spi import Event, Write
from elsewhen_stores import MemoryStore


class Journal(MemoryStore):
    def write(self, stream, kind, payload=None, /, *, id=None, at=0, **meta):
        event = Event(kind, {} if payload is None else payload, id=id, meta=meta)
        return self.commit(Write(stream, event, time_ns=at))[0]

    def note(self, kind, /, at=0, **payload):
        self.write("$world", kind, payload, at=at)

    def subscribe_as(self, process, stream="truth", *, after=0, number=1):
        self.note("Subscribed", process=process, subscription=number, stream=stream, after=after, ordered=False)

    def role(self, process, visibility=("*",)):
        self.note("Role", process=process, visibility=list(visibility))
        self.subscribe_as(process)

    def happen(self, id, kind="report", payload=None, *, at=0, **meta):
        return self.write("truth", kind, payload, id=id, at=at, **meta)

    def deliver(self, process, sent, *, at=None, **marks):
        meta = {"stream": sent.stream, "version": sent.version, "sent_ns": sent.time_ns, "meta": sent.meta, **marks}
        event = Event(sent.kind, sent.payload, id=sent.id, meta=meta)
        self.commit(Write(f"$view/{process}", event, time_ns=sent.time_ns if at is None else at))

    def decide(self, process, option="go", *, rule="rule", at=0, **changes):
        payload = {"process": process, "actor": process, "rule": rule, "option": option, "truth_option": option}
        payload |= {"witness": [], "view_from": 0, "view_to": len(self.select(f"$view/{process}", 0, None))}
        return self.write("$decisions", "decision", payload | changes, id=f"decision:{process}:{rule}", at=at).id

    def effect(self, name, key, *, ran=True, idempotent=False):
        payload = {"name": name, "key": key, "ran": ran, "idempotent": idempotent, "process": "worker"}
        return self.write("$effects", "effect", payload).id

    def stop(self, at=0, *, pending=0, failure=None):
        self.note("Stopped", at=at, pending=pending, failure=failure)


def log(*events, stream="run"):
    """A store with these kinds, or pairs of kind and payload, in one stream."""
    journal = Journal()
    for event in events:
        journal.write(stream, *([event] if isinstance(event, str) else event))
    return journal


PASS = ("PASS",)


def said(invariant, store):
    """The outcome, followed by the witness of a FAIL or by what an UNKNOWN is missing."""
    verdict = invariant(store)
    assert verdict.invariant == invariant.id
    assert bool(verdict.explanation) == (verdict.outcome is not Outcome.PASS)
    return verdict.outcome.value, *(verdict.missing if verdict.outcome is Outcome.UNKNOWN else verdict.witness)
