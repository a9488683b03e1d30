"""`elsewhen minimize`: shrink a failing list of draws."""

from __future__ import annotations

import argparse

from elsewhen.cli import options, telling
from elsewhen.cli.targets import load_target
from elsewhen.report.muting import muted
from elsewhen.search.front import minimize
from elsewhen.search.reports import Interrupted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_draws(parser)
    options.add_json(parser)
    telling.add_outputs(parser)
    options.add_world_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with telling.subject_speaking(arguments):
        target = load_target(arguments.target, arguments.invariants)
        outputs = [arguments.out, arguments.report, arguments.html]
        options.refuse_to_overwrite(outputs, [target.file, *arguments.invariants])
        options.refuse_to_overwrite([arguments.html], [arguments.draws, arguments.named_draws])
        draws, keywords = options.draws_and_keywords(arguments, target)
        try:
            with muted():
                report = minimize(target.subject, draws, **keywords)
        except Interrupted as interrupt:
            report = interrupt.report
        telling.hear_shrunk_world(report, target, keywords)
    return telling.conclude(report, arguments, target)
