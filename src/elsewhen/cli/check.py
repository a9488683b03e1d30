"""`elsewhen check`: judge a saved store with none of its subject's code."""

from __future__ import annotations

import argparse
import json

import attrs

from elsewhen.cli import options
from elsewhen.cli.console import EXIT_CODES, say
from elsewhen.cli.targets import declared_in
from elsewhen_files.hints import printable
from elsewhen_invariants import Outcome, Verdict
from elsewhen_invariants.integrity import judge_saved
from elsewhen_invariants.verdicts import worst
from elsewhen_stores import SqliteStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("store", metavar="STORE", help="a SQLite store, such as one from `replay --save`")
    add("--invariants", action="append", default=[], metavar="PATH", help="a file or folder of them (repeatable)")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    declared = declared_in(arguments.invariants)
    with SqliteStore(arguments.store, read_only=True) as store:
        store.check_file()
        verdicts = judge_saved(store, declared)
    outcome = worst(verdict.outcome for verdict in verdicts)
    if arguments.json:
        result = {"version": 1, "outcome": outcome, "ok": outcome is Outcome.PASS}
        print(json.dumps({**result, "verdicts": list(map(attrs.asdict, verdicts))}, indent=2))
    else:
        say("\n".join([*map(_line, verdicts), printable(f"{outcome}: {arguments.store}")]))
    return EXIT_CODES[outcome]


def _line(verdict: Verdict) -> str:
    explanation = f": {verdict.explanation}" if verdict.explanation else ""
    witness = f" (witness: {', '.join(verdict.witness)})" if verdict.witness else ""
    return printable(f"{verdict.outcome:<8}{verdict.invariant}{explanation}{witness}")
