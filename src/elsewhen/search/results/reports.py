"""What a search hands back."""

from __future__ import annotations

from typing import Any

import attrs

from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.sites import Site, raising_site
from elsewhen.world.run import Run
from elsewhen_invariants import Outcome, Verdict
from elsewhen_stores.faults.draws import FaultDraw

RAISED = ("assertion", "exception")
"""The names under which an error of the subject's own fails a world."""


@attrs.frozen
class Failure:
    """One mechanism that breaks the subject, as the fewest draws that were found to cause it."""

    draws: tuple[FaultDraw, ...]
    """The faults that cause it, shrunk."""
    seed: int
    """The seed with which they replay."""
    invariant: str
    """The invariant's name, or `assertion`, `exception`, `deadlock`, `max_steps` or `worker_killed`."""
    witness: tuple[str, ...]
    """The ids of the events that matter."""
    explanation: str = attrs.field(eq=False)
    """What went wrong."""
    found_at: int
    """The number of the first world that showed it; 0 is the calm world."""
    run: Run | None = attrs.field(default=None, eq=False, repr=False)
    """The shrunk world. None only if running it would kill this process."""

    @property
    def pin(self) -> str:
        """The line to paste above a test."""
        arguments = [f"ew.{draw!r}" for draw in self.draws] + ([f"seed={self.seed}"] if self.seed else [])
        return f"@ew.pin({', '.join(arguments)})"


@attrs.frozen
class Bounds:
    """The limits of what a search tried, and so of what `exhausted` claims."""

    kinds: tuple[str, ...]
    """The kinds of fault."""
    sizes_ns: tuple[int, ...]
    """The durations of enumerated single faults. Each point gets those that fit its own next timers and deadlines."""
    seed: int
    """The search's seed."""
    max_faults: int
    """The most draws in one world."""
    max_steps: int
    """The most steps in one world."""


@attrs.frozen
class Coverage:
    """Points that differ only in their entity, and what struck them."""

    point: str
    """Their process, op, target and event, with `#` for what differs."""
    points: int
    """How many there were."""
    faulted: int
    """How many of the points were struck at least once."""
    struck: tuple[str, ...]
    """The kinds that struck one of them."""
    missed: tuple[str, ...]
    """Kinds that could have struck here and never did."""


@attrs.frozen
class Report:
    """What a search found. It is true only if it is `ok`."""

    outcome: Outcome
    """PASS, FAIL or UNKNOWN."""
    worlds: int
    """Faulted worlds searched. The calm world, reruns and shrinking are not counted."""
    failures: tuple[Failure, ...]
    """Shrunk, smallest first, one for each mechanism."""
    exhausted: int | None
    """Every list of up to this many draws within `bounds` was run."""
    bounds: Bounds
    """The limits of what was tried."""
    causes: tuple[str, ...] = ()
    """Why the search could not tell. With any of these it is not a pass."""
    unknown_worlds: int = 0
    """Worlds that ran out of steps during a pause or delay: counted, and not proved."""
    coverage: tuple[Coverage, ...] = attrs.field(default=(), repr=False)
    """For each kind of point, the faults that did and did not strike it."""
    notes: tuple[str, ...] = ()
    """What else you should know, such as work that no fault struck."""
    calm: Run | None = attrs.field(default=None, eq=False, repr=False)
    """The world with no faults."""
    stopped_after: int | None = None
    """Set if `time_limit` or `stop_after` ended the search early. As `stop_after`, it repeats the same search."""
    _has_brief_points: bool = attrs.field(default=False, repr=False)

    @property
    def ok(self) -> bool:
        """Whether the outcome is PASS."""
        return self.outcome is Outcome.PASS

    def __bool__(self) -> bool:
        return self.ok  # so that a bare `assert ew.explore(...)` cannot pass by accident

    @property
    def summary(self) -> str:
        """One line: the outcome, the worlds run, and what was ruled out or never tried."""
        parts = [f"{self.outcome}: {counted(self.worlds, 'world')}"]
        if self.failures:
            parts.append(counted(len(self.failures), "failure"))
        if self.stopped_after is not None:
            parts.append(f"stopped early (to repeat it, set stop_after={self.stopped_after})")
        if self.exhausted:
            parts.append(self._claim(self.exhausted))
        elif self.ok:
            parts.append(f"sampled, nothing ruled out ({', '.join(self.bounds.kinds)}; seed {self.bounds.seed})")
        if self.unknown_worlds:
            parts.append(f"{counted(self.unknown_worlds, 'world')} ran out of steps and proved nothing")
        if self.ok:
            parts.append(self._reach())
        return "; ".join([*parts, *self.causes, *self.notes])

    def __str__(self) -> str:
        failures = (f"{each.invariant}: {each.explanation}\n  {each.pin}" for each in self.failures)
        return "\n".join([self.summary, *failures])

    def _claim(self, length: int) -> str:
        sizes = [abs(size) for size in self.bounds.sizes_ns]
        lasting = f"; {counted(len(sizes), 'size')} up to {_rounded(max(sizes))}, fitted to its timers" if sizes else ""
        if sizes and self._has_brief_points and "pause" in self.bounds.kinds:
            lasting += ", but 1 ns at the locks of libraries that world.preempt does not name"
        lists = "every single fault" if length == 1 else f"every list of up to {length} faults"
        return f"ran {lists} ({', '.join(self.bounds.kinds)}{lasting}; seed {self.bounds.seed})"

    def _reach(self) -> str:
        rows = [row for row in self.coverage if row.struck or row.missed]
        reach = f"faulted {sum(row.faulted for row in rows):,} of {counted(sum(row.points for row in rows), 'point')}"
        missed = {kind for row in rows for kind in row.missed} - {kind for row in rows for kind in row.struck}
        unused = [kind for kind in self.bounds.kinds if kind in missed]
        untouched = [row.point for row in rows if not row.struck]
        never = unused + untouched[:3] + ([f"{len(untouched) - 3} more"] if len(untouched) > 3 else [])
        pointless = [kind for kind in self.bounds.kinds if not any(kind in row.struck + row.missed for row in rows)]
        reach += f", never {', '.join(never)}" if never else ""
        return reach + (f"; no point for {', '.join(pointless)}" if pointless else "")


INTERRUPTED = "interrupted"
NOT_DETERMINISTIC = "the subject is not deterministic"
"""How those two causes begin."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search, with what had been found by then."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def _rounded(duration_ns: int) -> str:
    if duration_ns < 10**6:
        return f"{duration_ns:,} ns"
    return f"{duration_ns / 1e9:.3g} s" if duration_ns < 10**11 else f"{duration_ns / 1e9:,.0f} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def failure_of(run: Run, verdict: Verdict, found_at: int = 0) -> Failure:
    return Failure(run.draws, run.seed, verdict.invariant, verdict.witness, verdict.explanation, found_at, run)


def failure_in(run: Run, invariant: str | None = None) -> Failure | None:
    """Return a run's first failing verdict, or that of one invariant, as a failure."""
    for verdict in run.verdicts:
        if verdict.outcome is Outcome.FAIL and invariant in (None, verdict.invariant):
            return failure_of(run, verdict)
    return None


def first_line(failure: Failure | Verdict) -> str:
    """Return the explanation's first line. In an assertion's, the others are detail that pytest added."""
    return failure.explanation.strip().split("\n")[0]


def headline(failure: Failure | Verdict) -> str:
    """Say in one line what broke. An error names itself, and anything else is put under its invariant."""
    said = first_line(failure)
    return said if failure.invariant in RAISED else f"{failure.invariant}: {said}"


def failure_json(failure: Failure) -> dict[str, Any]:
    """Return the fields that a failure has in every JSON output."""
    fields = {name: getattr(failure, name) for name in ("seed", "invariant", "witness", "explanation")}
    return {"draws": [draw.to_json() for draw in failure.draws], **fields}


def raised_at(failure: Failure) -> Site | None:
    """Return the user's line that raised, if the failure is an error of theirs."""
    error = None if failure.run is None else failure.run.error
    if error is None or isinstance(error, WorldFailure) or failure.invariant not in RAISED:
        return None
    return raising_site(error)
