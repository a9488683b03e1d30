"""`elsewhen replay`: run one list of draws."""

from __future__ import annotations

import argparse
import sys

from elsewhen.cli import options, output, running
from elsewhen.cli.console import EXIT_CODES, say
from elsewhen.postconditions import report_text
from elsewhen.report.record import run_fields
from elsewhen.report.story import Repeating, calm_beside, tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_draws(parser)
    options.add_json(parser)
    options.add_debug(parser, "the world")
    parser.add_argument("--save", metavar="STORE", help="save the world as a SQLite store, for `check` and `log`")
    output.add_html(parser)
    options.add_world_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with output.subject_speaking(arguments):
        target = options.target_of(arguments, arguments.save, arguments.html)
        draws, keywords = options.draws_and_keywords(arguments, target)
        world = running.replay_aloud(target.subject, draws, keywords, debug=arguments.debug)
        calm = None if arguments.json else calm_beside(world, target.subject, keywords)
    try:
        if arguments.save is not None:
            from elsewhen_stores.sqlite import save_copy

            save_copy(world.store, arguments.save)
        output.write_html(world, arguments, target, keywords)
    finally:
        if arguments.json:
            sys.stdout.write(report_text(run_fields(world)))
        else:
            say(tell(world, calm=calm, repeating=Repeating(pin=not target.is_scenario)))
    return EXIT_CODES[world.outcome]
