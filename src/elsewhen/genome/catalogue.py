"""The known failures that ship with elsewhen, and `scan`, which tries them all on a subject.

`python -m bench.genome_catalogue` writes their files.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from elsewhen.genome.analysis.run_facts import RunFacts, work_at
from elsewhen.genome.analysis.violations import Damage
from elsewhen.genome.challenges.api import try_genomes
from elsewhen.genome.challenges.results import JSON_FORMAT, Challenge, Reproduction, on_one_subject
from elsewhen.genome.extraction import describe
from elsewhen.genome.formats import read_genome
from elsewhen.genome.model import Genome
from elsewhen.search.planning.settings import rates_for
from elsewhen.search.results.reports import Failure, counted, failure_json, headline
from elsewhen.world.run import Run
from elsewhen.world.runner import session
from elsewhen.world.setup import MAX_STEPS, StoreChoice, Subject, check_integer, set_up, subject_name
from elsewhen_files.documents import load_document
from elsewhen_invariants import Invariant, Outcome
from elsewhen_stores.faults.kinds import KINDS
from elsewhen_stores.faults.rates import FaultChoice

FOLDER = Path(__file__).with_name("known")
SCAN_BUDGET = 300


class KnownFailure(NamedTuple):
    name: str
    genome: Genome
    fix: str
    """The usual fix."""


@functools.cache
def known_failures() -> tuple[KnownFailure, ...]:
    """Return the catalogue, the shortest mechanisms first."""
    roots = {path.stem: load_document(path).root for path in sorted(FOLDER.glob("*.json"))}
    entries = (KnownFailure(name, read_genome(root), root.find("x-fix").as_text()) for name, root in roots.items())
    return tuple(sorted(entries, key=lambda entry: len(entry.genome.mechanism)))


def recognise(failure: Failure, calm: Run) -> KnownFailure | None:
    """Return the entry with the same genome as a shrunk failure. It reads the two worlds, and runs no other."""
    if failure.run is None or not failure.draws:
        return None
    usual, failing = RunFacts(calm), RunFacts(failure.run)
    verdict = next(each for each in failing.failures.values() if each.invariant == failure.invariant)
    readings = [failing.work_beyond(usual)]
    if any(KINDS[draw.kind].interrupts for draw in failure.draws):
        # Only another world could show whether a repeated append is bookkeeping, so both readings must agree.
        struck = {work_at(firing.point) for firing in failing.trace.firings}
        readings.append({work for work in readings[0] if work.is_call or work in struck})
    with session():
        genomes = {describe(Damage(usual, failing, repeated), verdict) for repeated in readings}
    return next((entry for entry in known_failures() if genomes == {entry.genome}), None)


@attrs.frozen
class Scan:
    subject: str
    kinds: tuple[str, ...]
    """The kinds of fault that the subject is held to."""
    results: Mapping[str, Challenge]
    """By the name of each catalogue entry that was tried."""

    @property
    def found(self) -> tuple[KnownFailure, ...]:
        """The known failures that the subject has."""
        return tuple(entry for entry in self._reproduced() if _is_within(entry, self.kinds))

    @property
    def beyond(self) -> tuple[KnownFailure, ...]:
        """Those that it would have under a fault that is off by default. They do not change the outcome."""
        return tuple(entry for entry in self._reproduced() if not _is_within(entry, self.kinds))

    @property
    def skipped(self) -> tuple[KnownFailure, ...]:
        """Those that need a fault which the caller or the subject has left out."""
        return tuple(entry for entry in known_failures() if entry.name not in self.results)

    @property
    def other_failures(self) -> tuple[Failure, ...]:
        """For each check that no known failure breaks, a failure that turned up on the way."""
        named = {each.invariant for entry in self.found if (each := self.results[entry.name].failure)}
        others = [each for result in self._held() for each in result.other_failures if each.invariant not in named]
        return tuple({each.invariant: each for each in reversed(others)}.values())

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why finding nothing would mean nothing."""
        doubts = tuple(dict.fromkeys(doubt for result in self._held() for doubt in result.doubts))
        if doubts or any(result.bindings for result in self._held()):
            return doubts
        return (f"no known failure that uses {', '.join(self.kinds) or 'no faults'} fits this subject",)

    @property
    def outcome(self) -> Outcome:
        return Outcome.FAIL if self.found or self.other_failures else Outcome.UNKNOWN if self.doubts else Outcome.PASS

    @property
    def ok(self) -> bool:
        """Whether the outcome is PASS."""
        return self.outcome is Outcome.PASS

    def __bool__(self) -> bool:
        return self.ok  # so that a bare `assert ew.scan(...)` cannot pass by accident

    @property
    def claim(self) -> str:
        """The most that this result shows."""
        bindings = counted(sum(result.bindings for result in self.results.values()), "binding")
        return f"only these genomes and the {bindings} tried; explore looks for the rest"

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for entry in (*self.found, *self.beyond):
            result = self.results[entry.name]
            off = [step.fault for step in entry.genome.mechanism if set(step.kinds).isdisjoint(self.kinds)]
            label = f"{entry.name}, if {' and '.join(dict.fromkeys(off))} can happen" if off else entry.name
            yield f"{label}: {entry.genome}"
            if result.failure is not None:
                yield from (f"  {headline(result.failure)}", f"  {result.failure.pin}")
            yield from (f"  note: {note}" for note in result.notes)
            yield from (f"  usual fix: {entry.fix}", "")
        for other in self.other_failures:
            yield from (f"not in the catalogue: {headline(other)}", f"  {other.pin}", "")
        groups = {
            "not reproduced": self._named(Reproduction.NOT_REPRODUCED, bounded=False),
            "not reproduced, with bindings left untried": self._named(Reproduction.NOT_REPRODUCED, bounded=True),
            "preconditions unmet": self._named(Reproduction.PRECONDITIONS_UNMET),
            "skipped for their kinds of fault": [entry.name for entry in self.skipped],
        }
        yield from (f"{label}: {', '.join(names)}" for label, names in groups.items() if names)
        yield f"claim: {self.claim}"
        parts = [f"{self.outcome}: {self.subject} has {counted(len(self.found), 'known failure')}"]
        parts += [f"{len(self.beyond)} more under faults that are off by default"] * bool(self.beyond)
        parts += [counted(len(self.other_failures), "other failure")] * bool(self.other_failures)
        unjudged = sum(result.unjudged for result in self.results.values())
        parts += [f"{counted(unjudged, 'binding')} could not be judged"] * bool(unjudged)
        yield "; ".join([*parts, *self.doubts])

    def _named(self, outcome: Reproduction, bounded: bool | None = None) -> list[str]:
        results = self.results.items()
        return [name for name, each in results if each.outcome is outcome and bounded in (None, each.bounded)]

    def _reproduced(self) -> list[KnownFailure]:
        names = self._named(Reproduction.REPRODUCED)
        return [entry for entry in known_failures() if entry.name in names]

    def _held(self) -> list[Challenge]:
        return [self.results[entry.name] for entry in known_failures() if _is_within(entry, self.kinds)]


def scan(
    subject: Subject,
    *,
    faults: FaultChoice | None = None,
    budget: int = SCAN_BUDGET,
    seed: int = 0,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    max_steps: int = MAX_STEPS,
) -> Scan:
    """Say which known failures a subject has. `budget` bounds the worlds for each genome.

    If `faults` or the subject names kinds, genomes that need others are skipped. Otherwise every genome is tried.
    """
    check_integer("budget", budget, 1)
    kinds = tuple(rates_for(subject, faults))
    chosen = faults is not None or hasattr(subject, "default_faults")
    entries = [entry for entry in known_failures() if not chosen or _is_within(entry, kinds)]
    used = kinds if chosen else KINDS
    setup = set_up(subject, seed=seed, invariants=invariants, store=store, max_steps=max_steps, kinds=used)
    results = try_genomes([entry.genome for entry in entries], setup, budget)
    return Scan(subject_name(subject), kinds, {entry.name: each for entry, each in zip(entries, results, strict=True)})


def _is_within(entry: KnownFailure, kinds: Collection[str]) -> bool:
    return all(any(kind in kinds for kind in step.kinds) for step in entry.genome.mechanism)


def scan_json(scan: Scan) -> dict[str, Any]:
    groups = {"found": scan.found, "beyond": scan.beyond, "skipped": scan.skipped}
    return {
        "version": JSON_FORMAT,
        **{name: getattr(scan, name) for name in ("subject", "outcome", "ok", "claim", "kinds", "doubts")},
        **{label: list(map(entry_json, entries)) for label, entries in groups.items()},
        "other_failures": list(map(failure_json, scan.other_failures)),
        "results": {name: on_one_subject(result) for name, result in scan.results.items()},
    }


def entry_json(entry: KnownFailure) -> dict[str, Any]:
    return {"name": entry.name, "id": entry.genome.id, "sentence": str(entry.genome), "fix": entry.fix}
