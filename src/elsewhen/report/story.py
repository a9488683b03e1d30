"""A failure told on one screen."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, NamedTuple

from elsewhen.genome.diagnosis.api import Diagnosis, diagnose
from elsewhen.report.answers import answer_words
from elsewhen.report.comparison import Comparison
from elsewhen.report.detail_highlights import with_chosen_details
from elsewhen.report.details import is_stale, with_details
from elsewhen.report.fields import distinctions
from elsewhen.report.highlights import Highlight, highlights
from elsewhen.report.history import witness_lines
from elsewhen.report.muting import muted
from elsewhen.report.sentences import clipped, fault_sentence, source_words, time_words
from elsewhen.report.task_order import Turn, differing_task_order
from elsewhen.report.thread_turns import thread_turns
from elsewhen.report.timeline import Moment, firings_of, timeline_of
from elsewhen.search.results.reports import INTERRUPTED, Failure, Report, counted, failure_in, headline, raised_at
from elsewhen.world.replay import replay_calm
from elsewhen.world.run import Run, trace_of
from elsewhen.world.setup import Subject
from elsewhen_files.hints import printable
from elsewhen_invariants import Outcome
from elsewhen_invariants.reading.journal import Role, entries, failing_process
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, Action, Sort

_MOST_FAULTS, _MOST_WITNESS, _MOST_TURNS = 6, 6, 4
_MOST_HEADLINE, _MOST_PROCESS = 300, 24
_OUTSIDE = "(outside)"


class Repeating(NamedTuple):
    """The ways of running a failure again that a story offers."""

    command: Callable[[Sequence[FaultDraw], int], str] | None = None
    """From draws and a seed to a shell command."""
    pin: bool = True

    def command_for(self, failure: Failure) -> str | None:
        if self.command is None:
            return None
        hash_seed = os.environ.get("PYTHONHASHSEED", "")
        is_needed = hash_seed.isdecimal() and failure.run is not None and trace_of(failure.run).uses_hashes
        return f"PYTHONHASHSEED={hash_seed} " * is_needed + self.command(failure.draws, failure.seed)


def explain(found: Report | Failure | Run) -> str:
    """Return the story of a search, a failure or a run: what broke, which faults did it, and how to repeat it."""
    if not isinstance(found, Report | Failure | Run):
        raise InputError(f"explain takes a Report, a Failure or a Run, not {found!r}")
    # One run's caller may yet look at what its subject left behind, so that subject is not run again.
    return tell(found, diagnosed=not isinstance(found, Run))


def tell(
    found: Report | Failure | Run,
    *,
    calm: Run | None = None,
    repeating: Repeating | None = None,
    diagnosed: bool = True,
) -> str:
    """Do what `explain` does, for a caller that has the calm world or knows a replay command."""
    repeating = repeating or Repeating()
    if isinstance(found, Report):
        lines = _of_report(found, repeating, diagnosed=diagnosed)
    elif isinstance(found, Failure):
        lines = chain(_of_failure(found, calm, repeating, diagnosed=diagnosed), _notes(found.run))
    else:
        lines = _of_run(found, calm, repeating, diagnosed=diagnosed)
    return "\n".join(map(printable, lines))


def calm_beside(run: Run, subject: Subject, keywords: Mapping[str, Any]) -> Run | None:
    """Quietly run the calm world, if a replay's story has use for it. `keywords` are those of that replay."""
    if run.outcome is not Outcome.FAIL or not run.draws:
        return None
    with muted():
        return replay_calm(subject, run, keywords)


def _of_report(report: Report, repeating: Repeating, *, diagnosed: bool) -> Iterator[str]:
    if not report.failures:
        yield report.summary
        return
    first, *others = report.failures
    yield from _of_failure(first, report.calm, repeating, diagnosed=diagnosed and INTERRUPTED not in report.causes)
    if others:
        yield from ("", f"It also fails in {counted(len(others), 'other way')}:")
    for other in others:
        faults = map(repr, other.draws) if other.run is None else map(fault_sentence, trace_of(other.run).firings)
        same = (_place(other) or _headline(other)) == (_place(first) or _headline(first))
        yield f"  - {'; then '.join(faults) or 'with no fault'}"
        if not same:
            yield f"    {_headline(other)}"
        if repeating.pin:
            yield f"    {other.pin}"
        elif repeating.command is not None:
            yield f"    {repeating.command_for(other)}"
    yield from ("", report.summary)


def _of_run(run: Run, calm: Run | None, repeating: Repeating, *, diagnosed: bool) -> Iterator[str]:
    failed = [verdict for verdict in run.verdicts if verdict.outcome is Outcome.FAIL]
    if (first := failure_in(run)) is not None:
        yield from _of_failure(first, calm, repeating, diagnosed=diagnosed)
        yield ""
    for verdict in run.verdicts:
        if verdict.outcome is not Outcome.PASS and verdict not in failed[:1]:
            yield f"{verdict.outcome}: {verdict.invariant}: {verdict.explanation}"
    yield from _notes(run)
    held = sum(verdict.outcome is Outcome.PASS for verdict in run.verdicts)
    facts = [f"1 world with {counted(len(run.draws), 'fault')}", *([f"{counted(held, 'invariant')} held"] * bool(held))]
    yield f"{run.outcome}: {'; '.join(facts)}; seed {run.seed}; digest {run.digest}"


def _notes(run: Run | None) -> list[str]:
    return [] if run is None else [f"Note: {note}" for note in run.notes]


def _of_failure(failure: Failure, calm: Run | None, repeating: Repeating, *, diagnosed: bool) -> Iterator[str]:
    yield f"FAIL: {_headline(failure)}"
    if place := _place(failure):
        yield f"      {place}"
    if failure.witness:
        yield f"      witness: {_some(failure.witness, _MOST_WITNESS)}"
    yield ""
    pin = repeating.pin and failure.draws
    yield from _faults(failure, with_sizes=not pin and repeating.command is None)
    if failure.run is not None:
        yield from witness_lines(failure)
        yield from _events(failure, failure.run, calm if failure.draws else None)
    if diagnosed:
        yield from _known_as(failure)
    yield from _advice(failure)
    if pin or repeating.command is not None:
        yield ""
    if pin:
        yield from ("Pin it above the test:", f"  {failure.pin}")
    if repeating.command is not None:
        yield from ("Replay it:", f"  {repeating.command_for(failure)}")


def quiet_diagnosis(
    failure: Failure | None, quiet: Callable[[], AbstractContextManager[object]] = muted
) -> Diagnosis | None:
    """It runs the subject again, the first time that a failure is asked about."""
    try:
        with quiet():
            return None if failure is None else diagnose(failure)
    except KeyboardInterrupt:
        raise
    except BaseException:  # pytest's skip is no Exception
        return None  # a diagnosis must never cost the user the story


def _known_as(failure: Failure) -> tuple[str, ...]:
    if (known := quiet_diagnosis(failure)) is None:
        return ()
    meaning, *rest = known.lines()
    return "", f"It looks like the known failure {meaning}", *rest


def _headline(failure: Failure) -> str:
    return clipped(headline(failure), _MOST_HEADLINE)


def _place(failure: Failure) -> str | None:
    site = raised_at(failure)
    return site and source_words(site)


def _faults(failure: Failure, *, with_sizes: bool) -> Iterator[str]:
    """`with_sizes` gives each duration as a draw has it, for a story that shows the draws nowhere else."""
    count = len(failure.draws)
    if not count:
        yield "It fails with no fault at all."
        return
    yield "The fault:" if count == 1 else f"The {count} faults:"
    if failure.run is None:
        yield from (f"  {draw!r}" for draw in failure.draws)
        return
    last_site, has_source = None, not _is_scenario(failure.run)
    for number, firing in enumerate(firings_of(failure.run)[:_MOST_FAULTS], 1):
        label = "" if count == 1 else f"{number}. "
        has_size = with_sizes and KINDS[firing.draw.kind].duration and firing.draw.by_ns
        yield f"  {label}{fault_sentence(firing)}" + (f" (by_ns={firing.draw.by_ns})" if has_size else "")
        if has_source and firing.site is not None and firing.site != last_site:
            yield f"    {' ' * len(label)}{source_words(firing.site)}"
        last_site = firing.site
    if count > _MOST_FAULTS:
        yield f"  and {count - _MOST_FAULTS} more"


def _events(failure: Failure, run: Run, calm: Run | None) -> Iterator[str]:
    moments = timeline_of(run)
    compared = None if calm is None else Comparison(moments, timeline_of(calm))
    woven = with_details(run, moments)
    chosen = with_chosen_details(highlights(moments, compared, failure.witness), woven)
    shown = {each.moment for each in chosen}
    claims = [] if compared is None else [claim for claim in compared.claims() if claim.ours not in shown]
    changed = set() if compared is None else {moments[at] for at in compared.changed}
    rows = _table([*chosen, *(Highlight(claim.moment, remark=claim.remark) for claim in claims)], changed)
    if chosen:
        yield from ("", "What happens:")
        for each, row in zip(chosen, rows, strict=False):
            yield f"  {'!' if each.moment.sort == 'fault' else ' '} {row}"
    if unshown := sum(moment.sort == "log" and moment not in shown for moment in woven):
        yield f"    ({counted(unshown, 'more log record')} on the page)"
    if claims:
        yield from ("", "Compared with no fault:")
    for claim, row in zip(claims, rows[len(chosen) :], strict=True):
        yield f"    {claim.name:<7}  {row}" + f", and {counted(claim.others, 'more step')}" * bool(claim.others)
    races = [*([] if calm is None else _races(run, calm)), *thread_turns(run)]
    yield from races
    if compared is not None and compared.has_same_steps and not races and not any(map(is_stale, shown)):
        yield from ("", "With no fault the same steps happen, so the difference is in what was read or kept in memory.")


def _races(run: Run, calm: Run) -> Iterator[str]:
    def words(turns: Sequence[Turn]) -> str:
        shown = [f"{clipped(task, _MOST_PROCESS)} at {time_words(time_ns)}" for time_ns, task in turns[:_MOST_TURNS]]
        return ", ".join(shown + ["..."] * (len(turns) > _MOST_TURNS))

    paused = [firing.point.process for firing in trace_of(run).firings if firing.point.operation.sort is Sort.TASK]
    if paused and (orders := differing_task_order(run, calm, paused[0])):
        yield from ("", f"The tasks of {paused[0]} run in another order:")
        yield from (f"  here:          {words(orders[0])}", f"  with no fault: {words(orders[1])}")


def _advice(failure: Failure) -> Iterator[str]:
    """Two failures that are often the test's doing, and not the system's."""
    if failure.run is not None and _ended_too_soon(failure, failure.run):
        yield ""
        yield "The world ended during a pause, a delay or a restart. If the system only needed time to recover,"
        yield "call world.settle(seconds) before checking it."
    if failure.run is not None and _gave_up(failure, failure.run):
        yield ""
        yield "If it is right to give up after so many errors, raise this one from the last of them, so that the"
        yield "process restarts and the world goes on; or search with a lower max_faults."


def _table(rows: Sequence[Highlight], changed: Collection[Moment]) -> list[str]:
    """The remark on a step that has `changed` names its fields already."""
    moments = [row.moment for row in rows]
    times = [time_words(moment.record.time_ns) for moment in moments]
    names, fields = _names(moments), distinctions(moments)
    return [
        f"{time:<{max(map(len, times))}}  {name:<{max(map(len, names))}}  {moment.words}"
        + ("" if moment in changed else fields.get(moment, ""))
        + (" again" * again + answer_words(moment.answer) + remark)
        for (moment, again, remark), time, name in zip(rows, times, names, strict=True)
    ]


def _names(moments: Sequence[Moment]) -> list[str]:
    """A process's strands are named if there are several, or if one of them reads or logs."""
    strands: dict[str | None, set[str | None]] = {}
    for moment in moments:
        if moment.strand is not None or moment.sort in ("append", "call", "statement", "file"):
            strands.setdefault(moment.process, set()).add(moment.strand)
        if moment.detail is not None:
            strands.setdefault(moment.process, set()).update([moment.strand, None])
    parts = (
        [moment.process or _OUTSIDE, moment.strand if len(strands.get(moment.process, ())) > 1 else None]
        for moment in moments
    )
    return ["/".join(clipped(printable(name), _MOST_PROCESS) for name in each if name) for each in parts]


def _ended_too_soon(failure: Failure, run: Run) -> bool:
    """More time could not mend a wrong decision, or an error inside a process."""
    if not trace_of(run).pending or failure.invariant.startswith("decision.") or _is_scenario(run):
        return False
    return failing_process(run.store) is None


def _gave_up(failure: Failure, run: Run) -> bool:
    """Whether a process raised an error of its own after one operation had failed again and again."""
    errors = all(KINDS[draw.kind].action is Action.RAISE for draw in run.draws)
    if failure.invariant != "exception" or len(run.draws) < 2 or not errors:
        return False
    return {(draw.process, draw.target) for draw in run.draws} == {(failing_process(run.store), run.draws[0].target)}


def _is_scenario(run: Run) -> bool:
    return any(entries(run.store, Role))


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
