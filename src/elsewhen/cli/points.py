"""`elsewhen points`: list the places where a fault could strike, as draws."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Collection, Iterator, Sequence

from elsewhen.cli import options, output
from elsewhen.report.muting import muted
from elsewhen.report.sentences import time_words
from elsewhen.search.planning.settings import Settings, rates_for
from elsewhen.search.results.reports import counted
from elsewhen.world.replay import replay_with
from elsewhen.world.run import discard, trace_of
from elsewhen.world.runner import session
from elsewhen.world.setup import set_up
from elsewhen_files.hints import printable, unknown
from elsewhen_invariants import Outcome
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS
from elsewhen_stores.faults.points import Point

_FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_draws(parser)
    add = parser.add_argument
    add("--faults", action="append", metavar="KINDS", help="only points open to these (default: those a search tries)")
    add("--process", action="append", metavar="NAME", help="only this process's points (repeatable)")
    options.add_json(parser)
    options.add_world_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with output.subject_speaking(arguments):
        target = options.target_of(arguments)
        draws: Sequence[FaultDraw] = ()
        keywords = options.world_keywords(arguments, target)
        if options.given_draws(arguments):
            draws, keywords = options.draws_and_keywords(arguments, target)
        faults = target.keywords.get("faults") if arguments.faults is None else options.parse_faults(arguments.faults)
        possible = rates_for(target.subject, faults, KINDS)
        settings = Settings(rates=rates_for(target.subject, faults), possible_rates=possible)
        setup = set_up(target.subject, kinds=[*possible, *(draw.kind for draw in draws)], **keywords)
        with muted(), session():
            world = replay_with(setup, draws)
            discard(world)
    kinds = list(settings.fitted(trace_of(world).points).rates)
    listed = list(_open_to(kinds, _of(arguments.process, trace_of(world).points)))
    if arguments.json:
        points = [{"draw": draw.to_json(), "kinds": fit, "time_ns": point.time_ns} for point, draw, fit in listed]
        print(json.dumps({"version": _FORMAT, "outcome": world.outcome, "points": points}, indent=2))
    else:
        for point, draw, (_, *others) in listed:
            print(
                printable(f"ew.{draw!r},  # at {time_words(point.time_ns)}{'; or ' * bool(others)}{', '.join(others)}")
            )
    sys.stdout.flush()
    print(f"elsewhen: {counted(len(listed), 'point')}", file=sys.stderr)
    for verdict in world.verdicts:
        if verdict.outcome is not Outcome.PASS:  # it may have ended before it reached them all
            print(printable(f"elsewhen: this world is {verdict.outcome}: {verdict.explanation}"), file=sys.stderr)
    return 2 if world.outcome is Outcome.UNKNOWN else 0


def _of(processes: Collection[str] | None, points: Sequence[Point]) -> Sequence[Point]:
    known = {point.process for point in points if point.process is not None}
    for name in processes or ():
        if name not in known:
            raise InputError(unknown("process", name, known))
    return [point for point in points if processes is None or point.process in processes]


def _open_to(kinds: Sequence[str], points: Sequence[Point]) -> Iterator[tuple[Point, FaultDraw, list[str]]]:
    """Yield each point that one of the kinds can strike, a draw of the first such kind, and all such kinds."""
    for point in points:
        choices = {kind: KINDS[kind].candidates(point.operation, point.row) for kind in kinds if kind in point.kinds}
        if fitting := [kind for kind, params in choices.items() if params]:
            yield point, point.draw(fitting[0], dict(choices[fitting[0]][0])), fitting
