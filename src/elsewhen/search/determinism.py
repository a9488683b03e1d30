"""Checking that a world is the same each time, and saying where it is not."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple

from elsewhen.search.enumeration import Draws
from elsewhen.search.mechanisms import failures_of
from elsewhen.search.reports import NOT_DETERMINISTIC
from elsewhen.world.runner import new_ledger, run_world
from elsewhen.world.runs import Run, discard, trace_of
from elsewhen.world.setup import Setup
from elsewhen.world.sites import Site, raising_site
from elsewhen_spi import Record
from elsewhen_stores.faults import Faults

_RERUNS_TO_EXPLAIN = 8
_MOST_SHOWN = 160
_USUAL_CAUSES = "State may survive from one world to the next, in a fixture, a file or a global"


class NotDeterministic(Exception):
    def __init__(self, detail: str) -> None:
        super().__init__(f"{NOT_DETERMINISTIC}: {detail}")


class Witnessed(NamedTuple):
    """A run with all its records, and the source line behind each."""

    run: Run
    records: list[Record]
    sites: list[Site | None]


def witness(setup: Setup, draws: Draws, *, locate: bool = True) -> Witnessed:
    ledger = new_ledger(setup)
    sites = ledger.locate() if locate else []
    run = run_world(setup, Faults(draws), ledger)
    return Witnessed(run, ledger.store().read_all(), sites)


def check_again(setup: Setup, first: Witnessed, times: int = 1, *, locate: bool = False) -> None:
    """Run a witnessed world again, and raise `NotDeterministic` at the first difference."""
    for _ in range(times):
        second = witness(setup, first.run.draws, locate=locate)
        discard(second.run)
        if difference := _difference(first, second):
            entropy = trace_of(first.run).entropy | trace_of(second.run).entropy
            sources = ", ".join(f"{what} at {site}" if site else what for what, site in entropy.items())
            raise NotDeterministic(f"{difference}. {f'It reads {sources}' if sources else _USUAL_CAUSES}")


def explain(setup: Setup, calm: Witnessed, draws: Draws, symptom: str) -> NotDeterministic:
    """Look for the place behind a sign that two runs differed."""
    try:
        check_again(setup, calm)
        first = witness(setup, draws)
        discard(first.run)
        check_again(setup, first, _RERUNS_TO_EXPLAIN, locate=True)
    except NotDeterministic as found:
        return found
    return NotDeterministic(
        f"{symptom} (draws: {list(draws)}). {_USUAL_CAUSES}; or it depends on the process, as a set's order does"
    )


def _difference(first: Witnessed, second: Witnessed) -> str | None:
    world = f"two runs of {list(first.run.draws)}" if first.run.draws else "two runs of the calm world"
    pairs = () if first.records == second.records else zip_longest(first.records, second.records)
    for at, (one, other) in enumerate(pairs):
        if one is None or other is None or one[:2] + one[3:] != other[:2] + other[3:]:
            sites = [site for each in (first, second) if (site := _site(each, at))]
            place = f", from {' and '.join(map(str, dict.fromkeys(sites)))}" if sites else ""
            return f"{world} differ at record {at + 1}{place}: {_shown(one)}, then {_shown(other)}"
    changed = sorted(failures_of(first.run).keys() ^ failures_of(second.run).keys(), key=str)
    if changed:
        place = f" at {changed[0].site}" if changed[0].site else ""
        return f"of {world}, only one fails {changed[0].invariant}{place}"
    return None


def _site(witnessed: Witnessed, at: int) -> Site | None:
    if at >= len(witnessed.records) - 1:  # the world's last record comes from the error, if from anywhere
        return None if witnessed.run.error is None else raising_site(witnessed.run.error)
    return witnessed.sites[at] if witnessed.sites else None


def _shown(record: Record | None) -> str:
    if record is None:
        return "nothing"
    text = f"{record.kind} {record.payload_json} in {record.stream} at {record.time_ns / 1e9:g} s"
    if not record.id.startswith(record.stream):
        text += f" with id {record.id}"
    return text if len(text) <= _MOST_SHOWN else text[: _MOST_SHOWN - 3] + "..."
