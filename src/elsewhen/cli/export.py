"""`elsewhen export`: write a saved store, a world or a whole search as a plain SQL database."""

from __future__ import annotations

import argparse

from elsewhen.report.export import exporting
from elsewhen_invariants.integrity import judge_saved
from elsewhen_stores import SqliteStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source")
    parser.add_argument("--out", required=True)


def run(arguments: argparse.Namespace) -> int:
    with SqliteStore(arguments.source, read_only=True) as store, exporting(arguments.out) as export:
        export.add(0, "saved", store, judge_saved(store))
    return 0
