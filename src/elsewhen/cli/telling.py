"""Running a search or a world for a command, and telling what came of it."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import attrs

from elsewhen.cli.console import EXIT_CODES as EXIT_CODES
from elsewhen.cli.console import say as say
from elsewhen.cli.options import search_keywords, world_keywords
from elsewhen.cli.targets import Target, relative
from elsewhen.report.muting import muted, stdout_kept_clear
from elsewhen.report.page.cases import Origin
from elsewhen.report.progress import showing_progress
from elsewhen.report.record import record_of
from elsewhen.report.shell import as_operand, command_line, inline_draws
from elsewhen.report.story import Repeating, tell
from elsewhen.search.front import minimize, prepare
from elsewhen.search.reports import INTERRUPTED, Interrupted, Report
from elsewhen.search.search import Hooks
from elsewhen.world.draw_files import save_draws
from elsewhen.world.replay import replay
from elsewhen.world.runs import Run, discard
from elsewhen.world.setup import MAX_STEPS, Subject, subject_name
from elsewhen_invariants import Outcome
from elsewhen_invariants.postconditions import report_text
from elsewhen_spi.files.output import write_atomically
from elsewhen_stores.draws import FaultDraw


def add_outputs(parser: argparse.ArgumentParser) -> None:
    """Add the options that `conclude` reads, besides `--json`."""
    parser.add_argument("--out", metavar="FILE", help="save the first failure's draws")
    parser.add_argument("--report", metavar="FILE", help="write a sealed JSON record of the search")
    add_html(parser)


def add_html(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="write the story as a web page that works offline")


@contextmanager
def subject_speaking(arguments: argparse.Namespace) -> Iterator[None]:
    """Hold this while the target's code can run. With `--json`, what it prints goes to stderr."""
    with stdout_kept_clear() if arguments.json else nullcontext():
        yield


def search(subject: Subject, keywords: Mapping[str, Any]) -> Report:
    """Explore quietly, showing progress. Ctrl-C gives what has been found so far."""
    prepared = prepare(subject, **keywords)
    try:
        with showing_progress(sys.stderr, subject_name(subject), keywords.get("budget")) as progress, muted():
            return prepared.run(Hooks(progress=progress))
    except Interrupted as interrupt:
        return interrupt.report


def search_target(arguments: argparse.Namespace, target: Target) -> Report:
    """Run a target's pins and then its search, so that a command never passes what pytest would fail."""
    doubts: list[str] = []
    for draws, seed in target.pins:
        pinned: dict[str, Any] = world_keywords(arguments, target) | {"seed": seed}
        with muted():
            run = replay(target.subject, draws, **pinned)
            discard(run)
        if run.outcome is Outcome.FAIL:
            return shrink(target.subject, draws, pinned)
        doubts += [f"under a pin, {each.explanation}" for each in run.verdicts if each.outcome is Outcome.UNKNOWN]
    with search_keywords(arguments, target) as keywords:
        report = search(target.subject, keywords)
    if report.failures or not doubts:
        return report
    return attrs.evolve(report, outcome=Outcome.UNKNOWN, causes=(*report.causes, *doubts))


def shrink(subject: Subject, draws: Sequence[FaultDraw], keywords: Mapping[str, Any]) -> Report:
    """Minimize quietly. Ctrl-C gives the shortest list so far."""
    try:
        with muted():
            return minimize(subject, draws, **keywords)
    except Interrupted as interrupt:
        return interrupt.report


def hear_shrunk_world(report: Report, target: Target, keywords: Mapping[str, Any]) -> None:
    """Run the first failure again, unmuted, so that its prints and logs are the only ones shown."""
    if report.failures and report.failures[0].run is not None and INTERRUPTED not in report.causes:
        seeded: dict[str, Any] = {**keywords, "seed": report.failures[0].seed}
        discard(replay(target.subject, report.failures[0].draws, **seeded))


def conclude(report: Report, arguments: argparse.Namespace, target: Target) -> int:
    """Write the files that were asked for, print the story or the record, and return the exit code."""
    record = report_text(record_of(report, subject_name(target.subject), relative(arguments.target)))
    try:
        if arguments.report is not None:
            write_atomically(arguments.report, record)
        if arguments.out is not None and report.failures:
            save_draws(arguments.out, report.failures[0].draws, seed=report.failures[0].seed)
        elif arguments.out is not None:
            print("elsewhen: there is no failure, so --out was not written", file=sys.stderr)
        keywords = world_keywords(arguments, target) | {"max_steps": report.bounds.max_steps}
        write_html(report, arguments, target, keywords)
    finally:  # a long search is not wasted on a file that cannot be written
        if arguments.json:
            sys.stdout.write(record)
        else:
            say(tell(report, repeating=repeating(arguments, target, report.bounds.max_steps)))
    return EXIT_CODES[report.outcome]


def write_html(found: Report | Run, arguments: argparse.Namespace, target: Target, keywords: Mapping[str, Any]) -> None:
    """Write the page, if `--html` asks for one. `keywords` are those of the worlds."""
    if arguments.html is not None:
        from elsewhen.report.page.document import write_from

        write_from(origin(arguments, target, keywords), found, arguments.html)


def origin(arguments: argparse.Namespace, target: Target, keywords: Mapping[str, Any]) -> Origin:
    """Return what a page says of this command's target."""
    ways = repeating(arguments, target, keywords.get("max_steps", MAX_STEPS))
    return Origin(name=subject_name(target.subject), subject=target.subject, keywords=keywords, repeating=ways)


def repeating(arguments: argparse.Namespace, target: Target, max_steps: int) -> Repeating:
    """Return how a failure of this command's target is run again."""

    def command(draws: Sequence[FaultDraw], seed: int) -> str:
        options = [f"--seed={seed}"] if seed or "seed" in target.keywords else []
        options += [f"--invariants={path}" for path in arguments.invariants]
        options += [f"--store={arguments.store}"] if arguments.store is not None else []
        options += [f"--max-steps={max_steps}"] if max_steps != target.keywords.get("max_steps", MAX_STEPS) else []
        return command_line("elsewhen", "replay", as_operand(arguments.target), inline_draws(draws), *options)

    return Repeating(command, pin=not target.is_scenario)
