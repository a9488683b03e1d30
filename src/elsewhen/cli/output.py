"""Telling what came of a search or a world: on the terminal, and in the files that were asked for."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from elsewhen.cli.console import EXIT_CODES, say
from elsewhen.cli.options import world_keywords
from elsewhen.cli.targets import Target, relative
from elsewhen.postconditions import report_text
from elsewhen.report.muting import stdout_kept_clear
from elsewhen.report.page.cases import Origin
from elsewhen.report.record import record_of
from elsewhen.report.runners import with_option
from elsewhen.report.shell import as_operand, command_line, inline_draws
from elsewhen.report.story import Repeating, tell
from elsewhen.search.results.reports import Report
from elsewhen.world.draw_files import save_draws
from elsewhen.world.run import Run
from elsewhen.world.setup import MAX_STEPS, subject_name
from elsewhen_files.output import write_atomically
from elsewhen_stores.faults.draws import FaultDraw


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
            story = tell(report, repeating=repeating(arguments, target, report.bounds.max_steps))
            say(with_option(story, report, "--"))
    return EXIT_CODES[report.outcome]


def write_html(found: Report | Run, arguments: argparse.Namespace, target: Target, keywords: Mapping[str, Any]) -> None:
    """Write the page, if `--html` asks for one. `keywords` are those of the worlds."""
    if arguments.html is not None:
        from elsewhen.report.page.api import write_from

        write_from(origin(arguments, target, keywords), found, arguments.html)


def origin(arguments: argparse.Namespace, target: Target, keywords: Mapping[str, Any]) -> Origin:
    """Return what a page says of this command's target."""
    ways = repeating(arguments, target, keywords.get("max_steps", MAX_STEPS))
    return Origin(name=subject_name(target.subject), subject=target.subject, keywords=keywords, repeating=ways)


def repeating(arguments: argparse.Namespace, target: Target, max_steps: int) -> Repeating:
    """Return how a failure of this command's target is run again."""

    def command(draws: Sequence[FaultDraw], seed: int) -> str:
        options = [f"--seed={seed}"] if seed or "seed" in target.keywords else []
        options += [f"--invariants={relative(path)}" for path in arguments.invariants]
        options += [f"--store={arguments.store}"] if arguments.store is not None else []
        options += [f"--max-steps={max_steps}"] if max_steps != target.keywords.get("max_steps", MAX_STEPS) else []
        return command_line("elsewhen", "replay", as_operand(relative(arguments.target)), inline_draws(draws), *options)

    return Repeating(command, pin=not target.is_scenario)
