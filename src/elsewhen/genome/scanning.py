"""`scan`: every single fault, then every genome of the catalogue, and a diagnosis of whatever fails."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs

from elsewhen.genome.catalogue import PARTICULAR, KnownFailure, entry_json, known_failures
from elsewhen.genome.challenges.api import try_genomes
from elsewhen.genome.challenges.results import JSON_FORMAT, Challenge, Reproduction, on_one_subject
from elsewhen.genome.diagnosis.api import Diagnosis, diagnose
from elsewhen.genome.model import fault_of
from elsewhen.search.api import explore
from elsewhen.search.mechanisms import mechanism_of
from elsewhen.search.results.reports import Failure, Report, counted, failure_json, headline
from elsewhen.world.runner import session
from elsewhen.world.setup import MAX_STEPS, StoreChoice, Subject, check_integer, set_up, subject_name
from elsewhen_invariants import Invariant, Outcome
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, Action
from elsewhen_stores.faults.rates import FaultChoice

SCAN_BUDGET = 300

_MOST_SINGLES = 12
_NOT_BY_ITS_GENOME = "these draws were diagnosed as this failure, and need not be a binding of its genome"


class _Hit(NamedTuple):
    failure: Failure
    diagnosis: Diagnosis | None
    off: tuple[str, ...]
    """The faults that it needs, and that the subject is not held to."""


@attrs.frozen
class Scan:
    """What `scan` found, and what it left open."""

    subject: str
    """The subject's name."""
    kinds: tuple[str, ...]
    """The kinds of fault that the subject is held to."""
    results: Mapping[str, Challenge]
    """By the name of each catalogue entry that was tried or found."""
    _singles: Report = attrs.field(repr=False)
    _hits: Sequence[_Hit] = attrs.field(repr=False)
    _particular: Mapping[str, _Hit] = attrs.field(repr=False)
    """The entries that are named after one bug, and whose reproductions are like that bug."""
    _is_cut_short: bool = attrs.field(repr=False)
    """Whether `max_singles` left single faults untried."""

    @property
    def found(self) -> tuple[KnownFailure, ...]:
        """The known failures that the subject was shown to have."""
        return tuple(entry for entry, hit in self._shown() if not hit.off)

    @property
    def beyond(self) -> tuple[KnownFailure, ...]:
        """Those that it would have under a fault that is off by default. They do not change the outcome."""
        return tuple(entry for entry, hit in self._shown() if hit.off)

    @property
    def skipped(self) -> tuple[KnownFailure, ...]:
        """Those that need a fault which the caller or the subject has left out."""
        return tuple(entry for entry in known_failures() if entry.name not in self.results)

    @property
    def other_failures(self) -> tuple[Failure, ...]:
        """For each check, a failure that got no diagnosis."""
        return tuple(hit.failure for hit in self._unnamed() if not hit.off)

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why finding nothing would mean nothing."""
        held = [self.results[entry.name] for entry in known_failures() if _is_within(entry, self.kinds)]
        doubts = [doubt for result in held for doubt in result.doubts] or list(self._singles.causes)
        if self._is_cut_short:
            doubts.append(f"max_singles ended it after {counted(self._singles.worlds, 'single fault')}; raise it")
        if not doubts and not self._singles.ok and not self._hits:
            doubts.append(self._singles.summary)
        return tuple(dict.fromkeys(doubts))

    @property
    def not_tried(self) -> tuple[str, ...]:
        """What the scan leaves open, a phrase for each thing."""
        singles, rows = self._singles, self._singles.coverage
        pointless = [kind for kind in self.kinds if not any(kind in row.struck + row.missed for row in rows)]
        left_out = [kind for kind in KINDS if kind not in self.kinds]
        bounded = sum(result.bounded and result.failure is None for result in self.results.values())
        unjudged = singles.unknown_worlds + sum(result.unjudged for result in self.results.values())
        phrases = {
            f"single faults beyond the first {singles.worlds:,}": not singles.exhausted and not singles.unknown_worlds,
            "lists of several faults, other than the genomes' own; `explore` searches those": True,
            f"{', '.join(pointless)}, for which the subject has no point": pointless,
            f"{', '.join(left_out)}{'' if self.skipped else ', except where a genome has them'}": left_out,
            f"the remaining bindings of {counted(bounded, 'genome')}, for want of budget": bounded,
            f"{counted(unjudged, 'world')} that could not be judged": unjudged,
        }
        return tuple(phrase for phrase, applies in phrases.items() if applies)

    @property
    def outcome(self) -> Outcome:
        """FAIL if one of `kinds` breaks the subject. Otherwise UNKNOWN if there are `doubts`, and else PASS."""
        is_broken = any(not hit.off for hit in self._hits)
        return Outcome.FAIL if is_broken else Outcome.UNKNOWN if self.doubts else Outcome.PASS

    @property
    def ok(self) -> bool:
        """Whether the outcome is PASS."""
        return self.outcome is Outcome.PASS

    def __bool__(self) -> bool:
        return self.ok  # so that a bare `assert ew.scan(...)` cannot pass by accident

    @property
    def claim(self) -> str:
        """The most that this result shows."""
        bindings = sum(result.bindings for result in self.results.values())
        singles = "every single fault" if self._singles.exhausted else counted(self._singles.worlds, "single fault")
        return f"only these genomes, in {counted(bindings, 'binding')}, and {singles} ({', '.join(self.kinds)})"

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield from self._not_found()
        yield from ("Not tried:", *(f"  {phrase}" for phrase in self.not_tried), "")
        for hit in sorted([*(hit for _, hit in self._named()), *self._unnamed()], key=lambda hit: not hit.off):
            label = _label("another failure" if hit.diagnosis is None else hit.diagnosis.name, hit)
            yield f"{label}: {'No diagnosis was borne out.' if hit.diagnosis is None else hit.diagnosis.meaning}"
            yield from (f"  {headline(hit.failure)}", f"  {hit.failure.pin}")
            yield from (*(hit.diagnosis.lines()[1:] if hit.diagnosis else ()), "")
        for entry, hit in self._shown():
            if entry.name in self._particular:
                kind = "" if hit.diagnosis is None else f" It is a case of {hit.diagnosis.name}."
                yield f"{_label(entry.name, hit)}: {entry.meaning}{kind}"
                yield from (f"  {headline(hit.failure)}", f"  {hit.failure.pin}", "")
        notes = (note for result in self.results.values() for note in result.notes if note != _NOT_BY_ITS_GENOME)
        yield from (f"note: {note}" for note in dict.fromkeys(notes))
        yield f"claim: {self.claim}"
        parts = [f"{self.outcome}: {self.subject} has {counted(len(self.found), 'known failure')}"]
        parts += [f"{len(self.beyond)} more under faults that are off by default"] * bool(self.beyond)
        parts += [counted(len(self.other_failures), "other failure")] * bool(self.other_failures)
        yield "; ".join([*parts, *self.doubts])

    def _not_found(self) -> Iterator[str]:
        """An entry whose genome reproduces is left out, since its failure is told under its diagnosis."""
        groups: dict[str, list[str]] = {}
        for entry in known_failures():
            result, line = self.results.get(entry.name), f"  {entry.name}: {entry.meaning}"
            if result is None:
                groups.setdefault("Skipped for their kinds of fault:", []).append(line)
            elif result.outcome is Reproduction.PRECONDITIONS_UNMET:
                reason = result.unmet[0] if result.unmet else "its worlds cannot be trusted"
                groups.setdefault(f"Preconditions unmet: {reason}:", []).append(line)
            elif result.outcome is Reproduction.NOT_REPRODUCED:
                heading = "Not reproduced, with bindings left untried:" if result.bounded else "Not reproduced:"
                groups.setdefault(heading, []).append(line)
        for heading, lines in sorted(groups.items()):
            yield from (heading, *lines, "")

    def _named(self) -> list[tuple[KnownFailure, _Hit]]:
        hits = _by_name(self._hits)
        return [(entry, hits[entry.name]) for entry in known_failures() if entry.name in hits]

    def _shown(self) -> list[tuple[KnownFailure, _Hit]]:
        hits = {**_by_name(self._hits), **self._particular}
        return [(entry, hits[entry.name]) for entry in known_failures() if entry.name in hits]

    def _unnamed(self) -> list[_Hit]:
        """Several faults that break a check which a diagnosed failure breaks too are mostly that failure again."""
        named = {hit.failure.invariant for hit in self._hits if hit.diagnosis is not None and not hit.off}
        named |= {hit.failure.invariant for hit in self._particular.values() if not hit.off}
        told = [hit.failure for hit in self._particular.values()]
        hits = [hit for hit in reversed(self._hits) if hit.diagnosis is None and hit.failure not in told]
        hits = [hit for hit in hits if len(hit.failure.draws) == 1 or hit.failure.invariant not in named]
        return list({(hit.failure.invariant, hit.off): hit for hit in hits}.values())


def scan(
    subject: Subject,
    *,
    faults: FaultChoice | None = None,
    budget: int = SCAN_BUDGET,
    seed: int = 0,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    max_steps: int = MAX_STEPS,
    max_singles: int | None = None,
) -> Scan:
    """Say which known failures a subject has, and whether any single fault breaks it.

    `budget` bounds the worlds for each genome. A pass has run every single fault, however many there are; a scan
    that `max_singles` cuts short is UNKNOWN.
    If `faults` or the subject names kinds, genomes that need others are skipped. Otherwise every genome is tried.
    """
    check_integer("budget", budget, 1)
    if max_singles is not None:
        check_integer("max_singles", max_singles, 1)
    checks = list(invariants) if isinstance(invariants, Iterable) else invariants
    shared: dict[str, Any] = {"seed": seed, "invariants": checks, "store": store, "max_steps": max_steps}
    search = partial(explore, subject, faults, strategy="exhaustive", max_faults=1, **shared)
    most = max_singles or budget * len(known_failures())
    singles = search(budget=most, max_failures=_MOST_SINGLES)
    is_cut_short = not singles.exhausted and singles.worlds >= most
    if is_cut_short and max_singles is None and not singles.failures:
        singles = search(budget=sys.maxsize, max_failures=1)
    kinds, chosen = singles.bounds.kinds, faults is not None or hasattr(subject, "default_faults")
    entries = [entry for entry in known_failures() if not chosen or _is_within(entry, kinds)]
    setup = set_up(subject, kinds=kinds if chosen else KINDS, **shared)
    tried = try_genomes([entry.genome for entry in entries], setup, budget)
    failures = [*singles.failures, *(each.failure for each in tried if each.failure)]
    failures += [failure for each in tried for failure in each.other_failures]
    hits = _diagnosed([failure for failure in failures if failure.draws], kinds)
    results = {entry.name: result for entry, result in zip(entries, tried, strict=True)}
    named = _by_name(hits)
    for name, genome, _ in known_failures():
        if name in named:
            results[name] = _reproduced_by(named[name], results.get(name, Challenge(genome, subject_name(subject))))
    particular = dict(_particular(entries, tried, kinds))
    is_cut_short &= max_singles is not None
    return Scan(subject_name(subject), kinds, results, singles, hits, particular, is_cut_short)


def _particular(
    entries: Sequence[KnownFailure], tried: Sequence[Challenge], kinds: Collection[str]
) -> Iterator[tuple[str, _Hit]]:
    """A genome is coarse. So its reproduction must have the bug's diagnosis too, and errors at the same operations."""
    for (name, genome, _), result in zip(entries, tried, strict=True):
        if (
            name in PARTICULAR
            and (failure := result.failure)
            and _errors(failure.draws) == _errors(genome.origin.draws)
        ):
            diagnosis = diagnose(failure)
            if (diagnosis and diagnosis.name) == PARTICULAR[name]:
                yield name, _Hit(failure, diagnosis, _off(failure, kinds))


def _errors(draws: Iterable[FaultDraw]) -> list[str | None]:
    return [draw.op for draw in draws if KINDS[draw.kind].action is Action.RAISE]


def _label(name: str, hit: _Hit) -> str:
    return f"{name}, if {' and '.join(hit.off)} can happen" if hit.off else name


def _diagnosed(failures: Sequence[Failure], kinds: Collection[str]) -> list[_Hit]:
    """Diagnose one failure of each mechanism. Those that the subject is held to come first."""
    distinct: dict[object, Failure] = {}
    for failure in failures:
        distinct.setdefault((failure.invariant, failure.run is not None and mechanism_of(failure.run)), failure)
    with session():
        hits = [_Hit(failure, diagnose(failure), _off(failure, kinds)) for failure in distinct.values()]
    return sorted(hits, key=lambda hit: len(hit.off))


def _off(failure: Failure, kinds: Collection[str]) -> tuple[str, ...]:
    held = {fault_of(kind) for kind in kinds}
    return tuple(dict.fromkeys(draw.kind for draw in failure.draws if fault_of(draw.kind) not in held))


def _by_name(hits: Sequence[_Hit]) -> dict[str, _Hit]:
    return {hit.diagnosis.name: hit for hit in reversed(hits) if hit.diagnosis is not None}


def _reproduced_by(hit: _Hit, result: Challenge) -> Challenge:
    if result.draws == hit.failure.draws:
        return result
    return attrs.evolve(result, failure=hit.failure, notes=(*result.notes, _NOT_BY_ITS_GENOME))


def _is_within(entry: KnownFailure, kinds: Collection[str]) -> bool:
    return all(any(kind in kinds for kind in step.kinds) for step in entry.genome.mechanism)


def scan_json(scan: Scan) -> dict[str, Any]:
    groups = {"found": scan.found, "beyond": scan.beyond, "skipped": scan.skipped}
    fields = ("subject", "outcome", "ok", "claim", "kinds", "doubts", "not_tried")
    return {
        "version": JSON_FORMAT,
        **{name: getattr(scan, name) for name in fields},
        **{label: list(map(entry_json, entries)) for label, entries in groups.items()},
        "diagnoses": [hit.diagnosis._asdict() for _, hit in scan._named() if hit.diagnosis],
        "other_failures": list(map(failure_json, scan.other_failures)),
        "results": {name: on_one_subject(result) for name, result in scan.results.items()},
    }
