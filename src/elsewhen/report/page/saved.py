"""A saved store as a run, so that it can be shown with none of its subject's code."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from elsewhen.report.page.cases import cases_of
from elsewhen.report.page.data import PageData
from elsewhen.world.core.journal import Journal
from elsewhen.world.core.trace import Firing, Trace
from elsewhen.world.run import Run
from elsewhen_invariants import Invariant, Outcome, Verdict
from elsewhen_invariants.integrity import INTEGRITY, judge_saved
from elsewhen_invariants.reading.journal import Started, entry_of
from elsewhen_spi import EventStore, Record
from elsewhen_spi.journal import FAULTS, WORLD
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import OPERATIONS, Sort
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
    latest: dict[tuple[str | None, str | None], Record] = {}
    for record in records:
        latest[record.stream, record.id] = record
        if record.stream == FAULTS:
            draw = FaultDraw.from_json(record.payload)
            operation = OPERATIONS[record.payload["op"]]
            sent = latest[draw.target, draw.event] if operation.sort is Sort.MESSAGE else None
            name = draw.process, operation.name, draw.target, draw.event
            point = Point(*name, draw.nth, operation, record.time_ns, sent)
            trace.firings.append(Firing(draw, point, len(trace.firings), None))
        elif isinstance(entry := entry_of(record), Started):
            seed = entry.seed
    return Run(tuple(verdicts), seed, tuple(firing.draw for firing in trace.firings), (), None, None, trace, journal)
