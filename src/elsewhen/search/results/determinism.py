"""Checking that a world is the same each time, and saying where it is not."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import NamedTuple

from elsewhen.search.mechanisms import Identity, failures_of
from elsewhen.search.plans import Plan, Result
from elsewhen.search.results.reports import NOT_DETERMINISTIC
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.sites import Site, raising_site
from elsewhen.world.run import Run, discard, keep, trace_of
from elsewhen.world.runner import Looking, new_journal, run_world
from elsewhen.world.setup import Setup
from elsewhen_spi import Record
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.injector import Faults

_RERUNS_TO_EXPLAIN = 8
_MOST_SHOWN = 160
_USUAL_CAUSES = "State may survive from one world to the next, in a fixture, a file or a global"
_OR_THE_PROCESS = "or it depends on the process, as hash() does"
_RERUNS_WITH_ENTROPY = 20
_MOST_FIRSTS = 64
_LOOKS_AT_MEMORY = 4


class NotDeterministic(Exception):
    def __init__(self, detail: str) -> None:
        super().__init__(f"{NOT_DETERMINISTIC}: {detail}")


class WorkerDiffers(Exception):
    """A worker is not as this process is, so what it finds says nothing of the subject."""


class RecordedRun(NamedTuple):
    """A run with all its records, and the source line behind each."""

    run: Run
    records: list[Record]
    sites: list[Site | None]


@contextmanager
def running(setup: Setup, faults: Faults) -> Iterator[Run]:
    """Run a world, and yield it with its store open. A backend's outage is raised, since it is no verdict."""
    run = run_world(setup, faults)
    try:
        if isinstance(run.error, BackendDown):
            raise run.error
        yield run
    finally:
        discard(run)


def record_run(setup: Setup, draws: Draws, *, locate: bool = True, memory: bool = False) -> RecordedRun:
    """Run a world, look closely at what it does not control, and keep it with its store closed."""
    journal = new_journal(setup)
    sites = journal.locate() if locate else []
    run = keep(run_world(setup, Faults(draws), journal, Looking.AT_MEMORY_TOO if memory else Looking.AT_SOCKETS))
    setup.sightings.add(trace_of(run).sightings.values(), trace_of(run).crashed)
    if isinstance(run.error, BackendDown):
        raise run.error
    return RecordedRun(run, journal.store().read_all(), sites)


def check_again(setup: Setup, first: RecordedRun, times: int = 1, *, locate: bool = False) -> None:
    """Run a recorded world again, and raise `NotDeterministic` at the first difference."""
    for _ in range(times):
        second = record_run(setup, first.run.draws, locate=locate)
        if difference := _difference(first, second):
            raise NotDeterministic(f"{difference}. {_entropy_of(first.run, second.run)}{_USUAL_CAUSES}")


def check_against(setup: Setup, draws: Draws, records: Sequence[Record], *, memory: bool) -> None:
    """Run again a world that passed, perhaps in another process, and compare it with the records that it wrote."""
    again = record_run(setup, draws, memory=memory)
    if difference := _record_difference(records, again.records, again) or _verdict_difference((), again.run):
        raise _differs_from_first(again, difference)


def _differs_from_first(again: RecordedRun, difference: str) -> NotDeterministic:
    return NotDeterministic(f"{_two_runs(again.run.draws)} {difference}. {_every_suspect(again.run)}")


def confirm(setup: Setup, calm: RecordedRun, identity: Identity, draws: Draws, *, closely: bool = False) -> Run:
    """Return the draws' world, after checking that they cause its failure, and state from earlier worlds does not.

    `closely` looks at memory too, and returns a world unchecked if something that escaped it may be the cause.
    """
    check_again(setup, calm)
    again = record_run(setup, draws, memory=closely)
    if closely and trace_of(again.run).doubted is not None:
        return again.run
    if not draws or identity not in failures_of(again.run):
        raise explain(setup, calm, draws, f"a world fails {identity} only at times")
    check_again(setup, again)
    return again.run


def explain(setup: Setup, calm: RecordedRun, draws: Draws, symptom: str) -> NotDeterministic:
    """Two runs have differed, as `symptom` says. Run more, to name the record and the source line where they part."""
    try:
        check_again(setup, calm)
        first = record_run(setup, draws)
        check_again(setup, first, _RERUNS_TO_EXPLAIN, locate=True)
    except NotDeterministic as found:
        return found
    sites = [firing.site for firing in trace_of(first.run).firings if firing.site]
    place = f", after a fault at {sites[-1]}" if sites else ""
    return NotDeterministic(f"{symptom}{place} (draws: {list(draws)}). {_every_suspect(first.run)}")


def _every_suspect(run: Run) -> str:
    return f"{_entropy_of(run)}{_USUAL_CAUSES}; {_OR_THE_PROCESS}"


def _entropy_of(*runs: Run) -> str:
    """Real randomness is only one suspect: much code reads some and is none the worse."""
    entropy = {what: site for run in runs for what, site in trace_of(run).entropy.items()}
    sources = ", ".join(f"{what} at {site}" if site else what for what, site in entropy.items())
    return f"It reads {sources}. " if sources else ""


def _two_runs(draws: Draws) -> str:
    return f"two runs of {list(draws) or 'the calm world'}"


def _difference(first: RecordedRun, second: RecordedRun) -> str | None:
    difference = _record_difference(first.records, second.records, first, second)
    difference = difference or _verdict_difference(failures_of(first.run), second.run)
    return difference and f"{_two_runs(first.run.draws)} {difference}"


def _record_difference(first: Sequence[Record], second: Sequence[Record], *located: RecordedRun) -> str | None:
    for at, (one, other) in enumerate(() if first == second else zip_longest(first, second)):
        if one is None or other is None or one[:2] + one[3:] != other[:2] + other[3:]:
            return f"differ at record {at + 1}{_place(located, at)}: {_shown(one)}, then {_shown(other)}"
    return None


def _verdict_difference(failed: Collection[Identity], run: Run) -> str | None:
    changed = min(failures_of(run).keys() ^ failed, key=str, default=None)
    return None if changed is None else f"differ in that only one fails {changed}"


def _place(located: Sequence[RecordedRun], at: int) -> str:
    """Name the line that wrote a record or, if that is not known, the last one before it."""
    if sites := [site for each in located if (site := _site(each, at))]:
        return f", from {' and '.join(map(str, dict.fromkeys(sites)))}"
    before = [site for each in located for site in each.sites[:at] if site]
    return f", after {before[-1]}" if before else ""


def _site(recorded: RecordedRun, at: int) -> Site | None:
    if at >= len(recorded.records) - 1:  # the world's last record comes from the error, if from anywhere
        return None if recorded.run.error is None else raising_site(recorded.run.error)
    return recorded.sites[at] if recorded.sites else None


def _shown(record: Record | None) -> str:
    if record is None:
        return "nothing"
    text = f"{record.kind} {record.payload_json} in {record.stream} at {record.time_ns / 1e9:g} s"
    if not record.id.startswith(record.stream):
        text += f" with id {record.id}"
    return text if len(text) <= _MOST_SHOWN else text[: _MOST_SHOWN - 3] + "..."


class Auditor:
    """Runs some passing worlds twice, including the first to take each new path.

    State that leaks between worlds, such as a cache filled on a recovery path, may differ only that first time.
    """

    def __init__(self, setup: Setup, calm: RecordedRun) -> None:
        self._setup = setup
        self._seen: set[Hashable] = set()
        self._entropy = set(trace_of(calm.run).entropy.items())
        self._firsts_left = _MOST_FIRSTS
        self._looks_left = _LOOKS_AT_MEMORY
        check_again(setup, calm, _RERUNS_WITH_ENTROPY if self._entropy else 1, locate=True)

    def is_due(self, number: int) -> bool:
        """Run again worlds 1, 2, 4, 8 and so on, and many more if the subject has real randomness at hand."""
        return number & (number - 1) == 0 or (bool(self._entropy) and number % 8 == 0)

    def audit(self, plan: Plan, result: Result) -> None:
        if result.failures or result.doubted or not (plan.audited or (result.facts and not result.undecided)):
            return  # a failure is run again anyway, and a world that ran out of steps is slow and proves nothing
        entropy = {fact[1:] for fact in result.facts if fact[0] == "entropy"} - self._entropy
        is_first = self._firsts_left > 0 and not self._seen.issuperset(result.firsts)
        if not (plan.audited or entropy or is_first):
            return
        self._entropy |= entropy
        if is_first:
            self._seen.update(result.firsts)
            self._firsts_left -= 1
        if result.records:
            self._looks_left -= 1
            check_against(self._setup, result.draws, result.records, memory=self._looks_left >= 0)
        if entropy or not result.records:
            again = record_run(self._setup, result.draws)
            if not result.undecided and (difference := _verdict_difference((), again.run)):
                raise _differs_from_first(again, difference)
            if entropy or again.run.digest != result.digest:  # or two runs agree already
                check_again(self._setup, again, _RERUNS_WITH_ENTROPY if entropy else 1)
            if not result.undecided and result.digest not in (None, again.run.digest):  # though the later ones agree
                raise _differs_from_first(again, "differ in their records")
