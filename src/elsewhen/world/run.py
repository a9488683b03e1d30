"""The result of one world."""

from __future__ import annotations

from functools import cached_property

import attrs

from elsewhen.world.core import notes
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.sightings import Sightings
from elsewhen.world.core.trace import Trace
from elsewhen.world.setup import Setup
from elsewhen_invariants import Outcome, Verdict
from elsewhen_invariants.verdicts import worst
from elsewhen_spi import EventStore, digest
from elsewhen_spi.journal import WORLD, seal
from elsewhen_stores.faults.draws import FaultDraw

_MOST_MESSAGE = 4000


@attrs.define(eq=False, slots=False)
class Run:
    """One world: its verdicts, the draws that fired and those that never did, and all that happened."""

    verdicts: tuple[Verdict, ...]
    """What the subject and each invariant said."""
    seed: int
    """The world's seed."""
    draws: tuple[FaultDraw, ...]
    """The draws that fired, with every field filled in."""
    unapplied: tuple[FaultDraw, ...]
    """The draws that were asked for and never fired."""
    error: BaseException | None = attrs.field(repr=False)
    """What the subject raised, if anything. Its verdict is the first."""
    _process: str | None = attrs.field(repr=False)
    _trace: Trace = attrs.field(repr=False)
    _journal: Journal = attrs.field(repr=False)
    _setup: Setup | None = attrs.field(default=None, repr=False)

    @property
    def outcome(self) -> Outcome:
        """The worst of the verdicts."""
        return worst(verdict.outcome for verdict in self.verdicts)

    @property
    def ok(self) -> bool:
        """Whether the outcome is PASS."""
        return self.outcome is Outcome.PASS

    @property
    def store(self) -> EventStore:
        """Truth and the journal, to the closing record."""
        return self._sealed[0]

    @property
    def digest(self) -> str:
        """The chain digest of every record before the closing one."""
        return self._sealed[1]

    @property
    def notes(self) -> tuple[str, ...]:
        """What its processes touched that was not faulted, though that changes no verdict."""
        return tuple(sightings_of(self).notes())

    def __bool__(self) -> bool:
        return self.ok  # so that a bare `assert ew.replay(...)` cannot pass by accident

    @cached_property
    def _sealed(self) -> tuple[EventStore, str]:
        with self._journal.serving():
            chained, end_ns, failure = digest(self._journal.store()), self._trace.end_ns, None
        verdicts = [
            {
                "invariant": _storable(each.invariant),
                "outcome": each.outcome,
                "explanation": _storable(each.explanation),
            }
            for each in self.verdicts
        ]
        if self.error is not None:
            told = verdicts.pop(0)
            failure = {"type": type(self.error).__name__, "process": self._process}
            failure |= {"outcome": told["outcome"], "message": told["explanation"]}
        ended = {"time_ns": end_ns, "failure": failure, "verdicts": verdicts, "digest": chained}
        self._journal.entries.append((notes.plain, WORLD, end_ns, None, "Ended", ended | {"seal": seal(ended)}))
        return self._journal.store(), chained


def _storable(text: object) -> str:
    return str(text)[:_MOST_MESSAGE].encode(errors="backslashreplace").decode()


def trace_of(run: Run) -> Trace:
    """Return what the search and the reports know of a run beyond its journal."""
    return run._trace


def setup_of(run: Run) -> Setup | None:
    """Return what it takes to run more worlds like this one. A run that was read from a file has none."""
    return run._setup


def sightings_of(run: Run) -> Sightings:
    sightings = Sightings()
    sightings.add(run._trace.sightings.values(), run._trace.crashed)
    return sightings


def doubt(run: Run) -> None:
    """Make a run's failures UNKNOWN, since what escaped the world may be what caused them."""
    for verdict in run.verdicts:
        if verdict.outcome is Outcome.FAIL:
            run._trace.doubted = run._trace.doubted or breakage(verdict)
    run.verdicts = tuple(
        attrs.evolve(each, outcome=Outcome.UNKNOWN) if each.outcome is Outcome.FAIL else each for each in run.verdicts
    )


def breakage(verdict: Verdict) -> str:
    """An assertion's later lines are pytest's own detail."""
    return f"{verdict.invariant}: {verdict.explanation.strip().partition(chr(10))[0]}"


def discard(run: Run) -> None:
    """Close the store of a run that nobody is expected to look at again."""
    run._journal.discard()


def keep(run: Run) -> Run:
    """Close a run's store, and keep what it holds in memory."""
    run._journal.keep()
    if "_sealed" in vars(run):
        run._sealed = run._journal.store(), run.digest
    return run


def hand_over(run: Run) -> None:
    """Seal the store of a run on a backend, since the caller may hold that store itself."""
    run.store  # noqa: B018
    run._journal.hand_over()
