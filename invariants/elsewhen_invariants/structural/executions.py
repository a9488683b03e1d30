"""Executions of a workflow end once, and leave no step open."""

from __future__ import annotations

from elsewhen_invariants.offences import Offences
from elsewhen_invariants.parameters import Field, Name, Names, configurable
from elsewhen_invariants.reading.rows import truth
from elsewhen_invariants.reading.spilling import SpillingDict
from elsewhen_invariants.structural.evidence import (
    add_overdue,
    key_in,
    lacking_altogether,
    never_seen,
    require_distinct,
)
from elsewhen_invariants.verdicts import Invariant, Verdict
from elsewhen_spi import EventStore


@configurable
def one_terminal_outcome(
    *,
    started: Names = ("ExecutionStarted",),
    terminal: Names = ("ExecutionCompleted", "ExecutionFailed"),
    execution: Field = "stream",
    stream: Name | None = None,
) -> Invariant:
    """Every execution that starts has exactly one terminal event."""
    require_distinct(started=started, terminal=terminal)

    def check(store: EventStore) -> Verdict:
        offences, seen = Offences(), set()
        starts: SpillingDict[str, str] = SpillingDict()
        ends: SpillingDict[str, str] = SpillingDict()
        unplaced_end = False
        for event in truth(store, {*started, *terminal}, stream):
            seen.add(event.kind)
            if (run := key_in(event, execution, offences)) is None:
                unplaced_end |= event.kind in terminal
            elif event.kind in started:
                starts[run] = starts.get(run) or event.id
            elif first := ends.get(run):
                offences.add([first, event.id], f"the execution {run} ended again, with {event.kind!r}")
            else:
                ends[run] = event.id
        if seen.isdisjoint(started) and not offences:
            return never_seen(started, stream)
        if not unplaced_end:
            endless = (
                ([start], f"the execution {run} never ended") for run, start in starts.items() if run not in ends
            )
            add_overdue(store, endless, offences)
        if seen.isdisjoint(terminal):
            return lacking_altogether(store, never_seen(terminal, stream), offences.verdict())
        return offences.verdict()

    return check


@configurable
def no_step_left_open(
    *,
    opened: Names = ("StepStarted",),
    closed: Names = ("StepCompleted", "StepFailed"),
    completed: Names = ("ExecutionCompleted",),
    execution: Field = "stream",
    step: Field = "payload.step",
    stream: Name | None = None,
) -> Invariant:
    """In a completed execution, the last event of each step closes it. A retry may open a step more than once."""
    require_distinct(opened=opened, closed=closed, completed=completed)

    def check(store: EventStore) -> Verdict:
        offences, seen = Offences(), set()
        completions: SpillingDict[str, str] = SpillingDict()
        openings: SpillingDict[tuple[str, str], str] = SpillingDict()  # empty once the step is closed
        unplaced_close = False
        for event in truth(store, {*opened, *closed, *completed}, stream):
            seen.add(event.kind)
            run = key_in(event, execution, offences)
            if event.kind in completed:
                if run is not None:
                    completions[run] = completions.get(run) or event.id
            elif (name := key_in(event, step, offences)) is None or run is None:
                unplaced_close |= event.kind in closed
            else:
                openings[run, name] = event.id if event.kind in opened else ""
        for kinds in (completed, opened):
            if seen.isdisjoint(kinds):
                return never_seen(kinds, stream)
        if not any(run in completions for (run, _), _ in openings.items()):
            offences.doubt(f"field:{execution}", f"no step has the same {execution} as a completed execution")
        if not unplaced_close:
            left_open = (
                ([opening, completion], f"the execution {run} was completed with the step {name} still open")
                for (run, name), opening in openings.items()
                if opening and (completion := completions.get(run))
            )
            add_overdue(store, left_open, offences)
        if seen.isdisjoint(closed):
            return lacking_altogether(store, never_seen(closed, stream), offences.verdict())
        return offences.verdict()

    return check
