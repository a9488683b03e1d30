"""Where each entry of the catalogue comes from: a subject, its fixed twin and known draws. No search takes part."""

from collections.abc import Iterator
from contextlib import suppress

import attrs

import elsewhen as ew
from bench.corpus import CORPUS, Bug
from bench.corpus.bug import SECOND_NS
from elsewhen.scenario.samples import sample_path

SEATS = range(8)

# A genome fits more systems than the one that it came from, and so must its fix.
WIDER_FIXES = {
    "blind_retry": " For a call to another system, send an idempotency key.",
    "double_charge": " If the effect is a write to the same store, commit it and its record together.",
}


def box_office(world: ew.World, *, reads_back: bool) -> None:
    """Takes an error to mean that nothing was written, and so prints no ticket for a seat that is sold."""
    printed = set()

    def sell() -> None:
        for seat in SEATS:
            with suppress(ew.Unavailable):
                world.store.append(f"seat-{seat}", ew.Event("Sold"))
                printed.add(seat)
            if reads_back and world.store.read(f"seat-{seat}"):
                printed.add(seat)

    world.spawn("till", sell, restart=False)
    world.run()
    assert printed == {seat for seat in SEATS if world.store.read(f"seat-{seat}")}, "each sold seat has a ticket"


def sources() -> Iterator[Bug]:
    for bug in CORPUS:
        widened = attrs.evolve(bug, fix=bug.fix + WIDER_FIXES.get(bug.name, ""))
        yield widened
        if bug.name == "double_charge":
            refusal = ew.FaultDraw("reject", process="billing", op="append", target="balance-0", event="Recharged")
            yield attrs.evolve(widened, name="double_charge_by_reject", draws=(refusal,))
    yield Bug(
        name="landed_after_all",
        buggy=lambda world: box_office(world, reads_back=False),
        fixed=lambda world: box_office(world, reads_back=True),
        faults=("lost_ack",),
        draws=(ew.FaultDraw("lost_ack", process="till", op="append", target="seat-0", event="Sold"),),
        fix="A write that raised may have landed. Read it back, or drive what follows from the log and not the reply.",
    )
    yield Bug(
        name="late_correction",
        buggy=ew.load_scenario(sample_path("card_fraud")),
        fixed=ew.load_scenario(sample_path("card_fraud_immune")),
        faults=("delay",),
        draws=(ew.FaultDraw("delay", process="risk_desk", event="that-was-me", params={"by_ns": 60 * SECOND_NS}),),
        fix="Give a report time to be corrected before it counts, or ask for a second, independent sign.",
    )
