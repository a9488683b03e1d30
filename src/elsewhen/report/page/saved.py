"""Saved results, made fit for a page: a store as a run, with no code of its subject; a search record as a report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import attrs

from elsewhen.postconditions import is_sealed
from elsewhen.report.page.cases import cases_of
from elsewhen.report.page.data import PageData
from elsewhen.report.record import read_failures
from elsewhen.search.results.reports import Bounds, Coverage, Failure, Report, failure_in
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.trace import Firing, Trace
from elsewhen.world.draw_files import read_draw
from elsewhen.world.replay import replay, replay_calm
from elsewhen.world.run import Run
from elsewhen.world.setup import Subject
from elsewhen_files.documents import Node
from elsewhen_files.structure import structure
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_invariants.integrity import INTEGRITY, judge_saved
from elsewhen_invariants.reading.journal import Fault, Started, Statement, entry_of
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import WORLD
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import CALL, OPERATIONS, SERVER_CALL, Sort
from elsewhen_stores.faults.points import Point


def saved_run(store: EventStore, declared: Iterable[Invariant] = ()) -> Run:
    """Judge a store and copy it. One that fails its integrity check gives no events, since they are not evidence."""
    verdicts = judge_saved(store, declared)
    if any(verdict.invariant == INTEGRITY and verdict.outcome is Outcome.FAIL for verdict in verdicts):
        return _run([], verdicts)
    try:
        run = _run([each for each in store.scan() if (each.stream, each.kind) != (WORLD, "Ended")], verdicts)
        PageData(cases_of(run, None))  # anybody can append to a store, so its journal may hold anything
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"its journal is not in a form that this elsewhen can show ({type(error).__name__}: {error})"
        return _run([], [*verdicts, Verdict("journal", Outcome.UNKNOWN, (), cause)])
    return run


def _run(records: Sequence[Record], verdicts: Sequence[Verdict]) -> Run:
    journal, trace, seed = Journal(), Trace(), 0
    journal.committed(records)
    databases = {told.database for told in map(entry_of, records) if isinstance(told, Statement)}
    latest: dict[tuple[str | None, str | None], Record] = {}
    for record in records:
        latest[record.stream, record.id] = record
        if isinstance(entry := entry_of(record), Fault):
            draw = FaultDraw.from_json(record.payload)
            operation = OPERATIONS[entry.op or ""]
            if operation is CALL and draw.target in databases:
                operation = SERVER_CALL
            sent = latest[draw.target, draw.event] if operation.sort is Sort.MESSAGE else None
            name = draw.process, operation.name, draw.target, draw.event
            point = Point(*name, draw.nth, operation, record.time_ns, sent)
            trace.firings.append(Firing(draw, point, len(trace.firings), None))
        elif isinstance(entry, Started):
            seed = entry.seed
    return Run(tuple(verdicts), seed, tuple(firing.draw for firing in trace.firings), (), None, None, trace, journal)


@attrs.frozen
class _World:
    ignore_prefix: ClassVar[str] = ""
    digest: str | None = None
    """None for a world that was never run to its end."""


@attrs.frozen(kw_only=True)
class _Failure(_World):
    draws: tuple[Annotated[FaultDraw, read_draw], ...]
    seed: int
    invariant: str
    witness: tuple[str, ...]
    explanation: str = ""
    found_at: int


@attrs.frozen(kw_only=True)
class SearchRecord:
    ignore_prefix: ClassVar[str] = ""
    subject: str
    target: str
    outcome: Literal["PASS", "FAIL", "UNKNOWN"]
    worlds: int
    unknown_worlds: int
    exhausted: int | None = None
    stopped_after: int | None = None
    bounds: Bounds
    failures: tuple[_Failure, ...]
    causes: tuple[str, ...]
    notes: tuple[str, ...]
    coverage: tuple[Coverage, ...]
    calm: _World


def read_record(root: Node) -> SearchRecord:
    read_failures(root)  # which refuses another version of the format
    if not is_sealed(root.as_json()):
        raise root.error("this search record has been changed: its digest does not match its contents")
    return structure(root, SearchRecord)


def replayed(record: SearchRecord, subject: Subject, keywords: Mapping[str, Any]) -> tuple[Report, list[str]]:
    """Replay the record's worlds. Return the report, and a notice for each that no longer goes as it did."""
    keywords = {**keywords, "seed": record.bounds.seed, "max_steps": record.bounds.max_steps}
    notices, failures = [], []
    for number, saved in enumerate(record.failures, 1):
        failure = Failure(saved.draws, saved.seed, saved.invariant, saved.witness, saved.explanation, saved.found_at)
        if saved.digest is not None:
            run = replay(subject, saved.draws, **{**keywords, "seed": saved.seed})
            if (again := failure_in(run, saved.invariant)) is None:
                causes = "The subject has changed, or the search had invariants that were not given here"
                notices.append(f"Failure {number} no longer breaks {saved.invariant}. {causes}.")
            elif run.digest != saved.digest:
                notices.append(f"Failure {number} still fails, but its world is not the one in the record.")
            failure = again or failure
        failures.append(failure)
    calm = None
    if record.calm.digest is not None:
        calm = replay_calm(subject, failures[0].run if failures else None, keywords)
        if calm.digest != record.calm.digest:
            notices.insert(0, "The calm world is not the one in the record: the subject has changed since the search.")
    same = ("worlds", "exhausted", "stopped_after", "bounds", "causes", "unknown_worlds", "coverage", "notes")
    fields = {name: getattr(record, name) for name in same}
    return Report(Outcome(record.outcome), failures=tuple(failures), calm=calm, **fields), notices
