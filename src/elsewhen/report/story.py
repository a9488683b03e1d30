"""A failure told on one screen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from elsewhen.genome.catalogue import recognise
from elsewhen.report.highlights import highlights, never_done, parting
from elsewhen.report.muting import muted
from elsewhen.report.sentences import clipped, fault_sentence, source_words, time_words
from elsewhen.report.timeline import Moment, timeline_of
from elsewhen.search.reports import Failure, Report, counted
from elsewhen.world.errors import WorldFailure
from elsewhen.world.replay import replay
from elsewhen.world.runs import Run, trace_of
from elsewhen.world.setup import Subject
from elsewhen.world.sites import raising_site
from elsewhen_invariants import Outcome
from elsewhen_spi import InputError
from elsewhen_spi.files.hints import printable
from elsewhen_spi.journal import WORLD
from elsewhen_stores.draws import FaultDraw

_MOST_FAULTS, _MOST_WITNESS, _MOST_NEVER_DONE = 6, 6, 2
_MOST_EXPLANATION, _MOST_PROCESS = 300, 24
_OUTSIDE = "(outside)"


class Repeating(NamedTuple):
    """The ways of running a failure again that a story offers."""

    command: Callable[[Sequence[FaultDraw], int], str] | None = None
    """From draws and a seed to a shell command."""
    pin: bool = True


def explain(found: Report | Failure | Run) -> str:
    """Return the story of a search, a failure or a run: what broke, which faults did it, and how to repeat it."""
    if not isinstance(found, Report | Failure | Run):
        raise InputError(f"explain takes a Report, a Failure or a Run, not {found!r}")
    return tell(found)


def tell(found: Report | Failure | Run, *, calm: Run | None = None, repeating: Repeating | None = None) -> str:
    """Do what `explain` does, for a caller that has the calm world or knows a replay command."""
    repeating = repeating or Repeating()
    if isinstance(found, Report):
        lines = _of_report(found, repeating)
    elif isinstance(found, Failure):
        lines = _of_failure(found, calm, repeating)
    else:
        lines = _of_run(found, calm, repeating)
    return "\n".join(map(printable, lines))


def calm_beside(run: Run, subject: Subject, keywords: Mapping[str, Any]) -> Run | None:
    """Quietly run the calm world, if a replay's story has use for it. `keywords` are those of that replay."""
    if run.outcome is not Outcome.FAIL or not run.draws:
        return None
    with muted():
        return replay(subject, (), **keywords)


def _of_report(report: Report, repeating: Repeating) -> Iterator[str]:
    if not report.failures:
        yield report.summary
        return
    first, *others = report.failures
    yield from _of_failure(first, report.calm, repeating)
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
            yield f"    {repeating.command(other.draws, other.seed)}"
    yield from ("", report.summary)


def _of_run(run: Run, calm: Run | None, repeating: Repeating) -> Iterator[str]:
    failed = [verdict for verdict in run.verdicts if verdict.outcome is Outcome.FAIL]
    if failed:
        first = Failure(run.draws, run.seed, failed[0].invariant, failed[0].witness, failed[0].explanation, 0, run)
        yield from _of_failure(first, calm, repeating)
        yield ""
    for verdict in run.verdicts:
        if verdict.outcome is not Outcome.PASS and verdict not in failed[:1]:
            yield f"{verdict.outcome}: {verdict.invariant}: {verdict.explanation}"
    held = sum(verdict.outcome is Outcome.PASS for verdict in run.verdicts)
    facts = [f"1 world with {counted(len(run.draws), 'fault')}", *([f"{counted(held, 'invariant')} held"] * bool(held))]
    yield f"{run.outcome}: {'; '.join(facts)}; seed {run.seed}; digest {run.digest}"


def _of_failure(failure: Failure, calm: Run | None, repeating: Repeating) -> Iterator[str]:
    yield f"FAIL: {_headline(failure)}"
    if place := _place(failure):
        yield f"      {place}"
    if failure.witness:
        yield f"      witness: {_some(failure.witness, _MOST_WITNESS)}"
    yield ""
    yield from _faults(failure)
    if failure.run is not None:
        yield from _events(failure, failure.run, calm if failure.draws else None)
    yield from _known_as(failure, calm)
    pin = repeating.pin and failure.draws
    if pin or repeating.command is not None:
        yield ""
    if pin:
        yield from ("Pin it above the test:", f"  {failure.pin}")
    if repeating.command is not None:
        yield from ("Replay it:", f"  {repeating.command(failure.draws, failure.seed)}")


def _known_as(failure: Failure, calm: Run | None) -> tuple[str, ...]:
    try:
        with muted():  # a decision's rule is asked again
            known = None if calm is None else recognise(failure, calm)
    except Exception:
        return ()  # a hint must never cost the user the story
    return () if known is None else ("", f"It looks like the known failure {known.name}. Usual fix: {known.fix}")


def _headline(failure: Failure) -> str:
    """pytest's own detail is in an assertion's later lines, and pytest shows it."""
    said = clipped(failure.explanation.strip().split("\n")[0], _MOST_EXPLANATION)
    return said if failure.invariant in ("assertion", "exception") else f"{failure.invariant}: {said}"


def _place(failure: Failure) -> str | None:
    error = failure.run.error if failure.run is not None else None
    if error is None or isinstance(error, WorldFailure) or failure.invariant not in ("assertion", "exception"):
        return None
    site = raising_site(error)
    return site and source_words(site)


def _faults(failure: Failure) -> Iterator[str]:
    count = len(failure.draws)
    if not count:
        yield "It fails with no fault at all."
        return
    yield "The fault:" if count == 1 else f"The {count} faults:"
    if failure.run is None:
        yield from (f"  {draw!r}" for draw in failure.draws)
        return
    for number, firing in enumerate(trace_of(failure.run).firings[:_MOST_FAULTS], 1):
        label = "" if count == 1 else f"{number}. "
        yield f"  {label}{fault_sentence(firing)}"
        if firing.site is not None and not _is_scenario(failure.run):
            yield f"    {' ' * len(label)}{source_words(firing.site)}"
    if count > _MOST_FAULTS:
        yield f"  and {count - _MOST_FAULTS} more"


def _events(failure: Failure, run: Run, calm: Run | None) -> Iterator[str]:
    moments, calm_moments = timeline_of(run), None if calm is None else timeline_of(calm)
    chosen = highlights(moments, calm_moments, failure.witness)
    shown = [(moment, " again" * again) for moment, again in chosen]
    instead = [] if calm_moments is None else _instead(moments, calm_moments)
    rows = _table(shown + instead)
    if shown:
        yield from ("", "What happens:", *rows[: len(shown)])
    if instead:
        yield from ("", "With no fault, this happens instead:", *rows[len(shown) :])
    elif calm is not None:
        yield from ("", "With no fault, the world is the same up to the first !, and does nothing that this one omits.")
    if _ended_too_soon(failure, run):
        yield ""
        yield "The world ended during a pause, a delay or a restart. If the system only needed time to recover,"
        yield "call world.settle(seconds) before checking it."


def _instead(moments: Sequence[Moment], calm: Sequence[Moment]) -> list[tuple[Moment, str]]:
    """Where the calm world parts from this one, and the first things in it that this one never does."""
    first, missing = parting(moments, calm), never_done(moments, calm)
    later = [moment for moment in missing if moment is not first][:_MOST_NEVER_DONE]
    shown = later if first is None else [first, *later]
    return [(moment, " (not in the failing world)" * (moment in missing)) for moment in shown]


def _table(rows: Sequence[tuple[Moment, str]]) -> list[str]:
    times = [time_words(moment.record.time_ns) for moment, _ in rows]
    names = [clipped(printable(moment.process or _OUTSIDE), _MOST_PROCESS) for moment, _ in rows]
    return [
        f"  {'!' if moment.sort == 'fault' else ' '} {time:<{max(map(len, times))}}"
        f"  {name:<{max(map(len, names))}}  {moment.words}{remark}"
        for (moment, remark), time, name in zip(rows, times, names, strict=True)
    ]


def _ended_too_soon(failure: Failure, run: Run) -> bool:
    """More time could not mend a wrong decision, or an error inside a process."""
    if not trace_of(run).pending or failure.invariant.startswith("decision.") or _is_scenario(run):
        return False
    stopped = run.store.read(WORLD)[-1].payload["failure"]
    return stopped is None or stopped["process"] is None


def _is_scenario(run: Run) -> bool:
    return any(record.kind == "Role" for record in run.store.read(WORLD, limit=2))


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
