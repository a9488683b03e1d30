"""`elsewhen export`: write a saved store, a world or a whole search as a plain SQL database."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from elsewhen.cli import options, running
from elsewhen.cli.targets import declared_in
from elsewhen.report.export import Export, exporting
from elsewhen.report.muting import muted
from elsewhen.report.runners import with_option
from elsewhen.search.api import prepare
from elsewhen.search.results.reports import Report, counted
from elsewhen.search.search import Hooks
from elsewhen.world.replay import replay
from elsewhen.world.setup import Subject
from elsewhen_files.hints import printable
from elsewhen_invariants.integrity import judge_saved
from elsewhen_invariants.verdicts import worst
from elsewhen_stores import SqliteStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source(parser, "a saved store, a scenario file, or file.py:function")
    parser.add_argument("--out", required=True, metavar="FILE", help="the database to write")


def run(arguments: argparse.Namespace) -> int:
    add = {"saved": _saved, "world": _world, "search": _search}[options.form_of(arguments)]
    with exporting(arguments.out) as export:
        summary = add(arguments, export)
    print(printable(summary))
    print(printable(f"wrote {counted(export.worlds, 'world')} to {arguments.out}"))
    return 0


def _saved(arguments: argparse.Namespace, export: Export) -> str:
    declared = declared_in(arguments.invariants)
    with SqliteStore(arguments.target, read_only=True) as store:
        verdicts = judge_saved(store, declared)
        export.add(0, "saved", store, verdicts)
    return f"{worst(verdict.outcome for verdict in verdicts)}: {arguments.target}"


def _world(arguments: argparse.Namespace, export: Export) -> str:
    target = options.target_of(arguments, arguments.out)
    draws, keywords = options.draws_and_keywords(arguments, target)
    world = replay(target.subject, draws, **keywords)
    export.add_run(0, "replay", world)
    return f"{world.outcome}: {counted(len(world.draws), 'fault')} fired"


def _search(arguments: argparse.Namespace, export: Export) -> str:
    options.refuse_options(arguments, ("workers", "scheduler"), "an export, which searches in this process")

    def explore(subject: Subject, keywords: Mapping[str, Any]) -> Report:
        with muted():
            return prepare(subject, **keywords).run(Hooks(watch=export.add_searched))

    report = running.search_target(arguments, options.target_of(arguments, arguments.out), explore)
    export.add_report(report)
    return with_option(report.summary, report, "--")
