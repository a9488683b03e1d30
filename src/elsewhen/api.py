"""Everything that `import elsewhen as ew` offers."""

import elsewhen_invariants as invariants
from elsewhen.verifying import verify
from elsewhen.world import Run, World, replay
from elsewhen_invariants import Invariant, Outcome, Verdict, invariant, load_invariants
from elsewhen_invariants.postconditions import Spec, Verification, fresh_root, load_spec
from elsewhen_spi import Conflict, Event, EventStore, Fenced, InputError, Record, Unavailable, Write
from elsewhen_stores import Crashed, FaultDraw, Faults, FaultyStore, MemoryStore, SqliteStore

__all__ = [
    "Conflict",
    "Crashed",
    "Event",
    "EventStore",
    "FaultDraw",
    "Faults",
    "FaultyStore",
    "Fenced",
    "InputError",
    "Invariant",
    "MemoryStore",
    "Outcome",
    "Record",
    "Run",
    "Spec",
    "SqliteStore",
    "Unavailable",
    "Verdict",
    "Verification",
    "World",
    "Write",
    "fresh_root",
    "invariant",
    "invariants",
    "load_invariants",
    "load_spec",
    "replay",
    "verify",
]
