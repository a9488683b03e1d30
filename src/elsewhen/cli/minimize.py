"""`elsewhen minimize`: shrink a failing list of draws."""

from __future__ import annotations

import argparse

from elsewhen.cli import options, output, running
from elsewhen.cli.console import refuse_to_overwrite
from elsewhen.cli.targets import load_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_draws(parser)
    options.add_json(parser)
    options.add_debug(parser, "the shrunk failure")
    output.add_outputs(parser)
    options.add_world_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with output.subject_speaking(arguments):
        target = load_target(arguments.target, arguments.invariants)
        outputs = [arguments.out, arguments.report, arguments.html]
        refuse_to_overwrite(outputs, [target.file, *arguments.invariants])
        refuse_to_overwrite([arguments.report, arguments.html], options.given_draws(arguments))
        draws, keywords = options.draws_and_keywords(arguments, target)
        report = running.shrink(target.subject, draws, keywords)
        running.hear_shrunk_world(report, target, keywords, debug=arguments.debug)
    return output.conclude(report, arguments, target)
