"""Running a search or a shrink for a command, with the subject muted."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from elsewhen.cli.options import search_keywords, world_keywords
from elsewhen.cli.targets import Target
from elsewhen.report.muting import muted
from elsewhen.report.progress import showing_progress
from elsewhen.report.runners import stop_words
from elsewhen.search.api import minimize, prepare
from elsewhen.search.results.reports import INTERRUPTED, Interrupted, Report
from elsewhen.search.search import Hooks
from elsewhen.world.core.trace import Firing
from elsewhen.world.replay import replay, replay_announcing
from elsewhen.world.run import Run, discard
from elsewhen.world.setup import Subject, subject_name
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.draws import FaultDraw


def search(subject: Subject, keywords: Mapping[str, Any]) -> Report:
    """Explore quietly, showing progress. Ctrl-C gives what has been found so far."""
    prepared = prepare(subject, **keywords)
    try:
        with showing_progress(sys.stderr, subject_name(subject), keywords.get("budget")) as progress, muted():
            return prepared.run(Hooks(progress=progress))
    except Interrupted as interrupt:
        return interrupt.report


def search_target(
    arguments: argparse.Namespace, target: Target, explore: Callable[[Subject, Mapping[str, Any]], Report] = search
) -> Report:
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
        report = explore(target.subject, keywords)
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


def replay_aloud(subject: Subject, draws: Sequence[FaultDraw], keywords: Mapping[str, Any], *, debug: bool) -> Run:
    def announce(firing: Firing) -> None:
        print(stop_words(firing), file=sys.stderr, flush=True)

    return replay_announcing(announce if debug else None, subject, draws, **keywords)


def hear_shrunk_world(report: Report, target: Target, keywords: Mapping[str, Any], *, debug: bool) -> None:
    """Run the first failure again, unmuted, so that its prints and logs are the only ones shown."""
    if report.failures and report.failures[0].run is not None and INTERRUPTED not in report.causes:
        seeded: dict[str, Any] = {**keywords, "seed": report.failures[0].seed}
        discard(replay_aloud(target.subject, report.failures[0].draws, seeded, debug=debug))
