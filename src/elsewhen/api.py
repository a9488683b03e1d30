"""Everything that `import elsewhen as ew` offers."""

from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_spi import Conflict, Event, EventStore, Fenced, InputError, Record, Unavailable, Write
from elsewhen_stores import MemoryStore, SqliteStore

__all__ = [
    "Conflict",
    "Event",
    "EventStore",
    "Fenced",
    "InputError",
    "Invariant",
    "MemoryStore",
    "Outcome",
    "Record",
    "SqliteStore",
    "Unavailable",
    "Verdict",
    "Write",
]
