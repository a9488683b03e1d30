"""`elsewhen explore`: search for faults that break a target."""

from __future__ import annotations

import argparse

from elsewhen.cli import options, output, running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_json(parser)
    options.add_debug(parser, "the shrunk failure")
    output.add_outputs(parser)
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with output.subject_speaking(arguments):
        target = options.target_of(arguments, arguments.out, arguments.report, arguments.html)
        report = running.search_target(arguments, target)
        running.hear_shrunk_world(report, target, options.world_keywords(arguments, target), debug=arguments.debug)
    return output.conclude(report, arguments, target)
