"""`elsewhen export`: write a saved store, a world or a whole search as a plain SQL database."""

from __future__ import annotations

import argparse
import re

from elsewhen.cli import options
from elsewhen.cli.targets import load_target
from elsewhen.report.export import Export, exporting
from elsewhen.report.muting import muted
from elsewhen.search.front import prepare
from elsewhen.search.reports import counted
from elsewhen.world.replay import replay
from elsewhen_invariants import load_invariants
from elsewhen_invariants.integrity import judge_saved
from elsewhen_invariants.verdicts import worst
from elsewhen_spi import InputError
from elsewhen_spi.files.hints import printable
from elsewhen_stores import SqliteStore

# Told by name, since peeking into a live store with Python would drop SQLite's locks on it.
_TARGET = re.compile(r"\.(py(:[^/\\]*)?|ya?ml|json)\Z", re.IGNORECASE)
_SEARCH_OPTIONS = ("faults", "budget", "strategy", "max_faults", "max_failures", "workers", "scheduler")
_WORLD_OPTIONS = ("seed", "store", "max_steps")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a saved store, a scenario file, or file.py:function")
    options.add_draws(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="the database to write")
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> int:
    draws = [source for source in (arguments.draws, arguments.named_draws) if source is not None]
    options.refuse_to_overwrite([arguments.out], [arguments.source, *draws, *arguments.invariants])
    is_target = _TARGET.search(arguments.source)
    if draws and not is_target:
        raise InputError("only a scenario file or file.py:function takes draws; name the output with --out")
    with exporting(arguments.out) as export:
        summary = (_world if draws else _search if is_target else _saved)(arguments, export)
    print(printable(summary))
    print(printable(f"wrote {counted(export.worlds, 'world')} to {arguments.out}"))
    return 0


def _saved(arguments: argparse.Namespace, export: Export) -> str:
    _refuse(arguments, _WORLD_OPTIONS + _SEARCH_OPTIONS, "a saved store")
    declared = [invariant for path in arguments.invariants for invariant in load_invariants(path)]
    with SqliteStore(arguments.source, read_only=True) as store:
        verdicts = judge_saved(store, declared)
        export.add(0, "saved", store, verdicts)
    return f"{worst(verdict.outcome for verdict in verdicts)}: {arguments.source}"


def _world(arguments: argparse.Namespace, export: Export) -> str:
    _refuse(arguments, _SEARCH_OPTIONS, "one list of draws")
    target = load_target(arguments.source, arguments.invariants)
    options.refuse_to_overwrite([arguments.out], [target.file])
    draws, keywords = options.draws_and_keywords(arguments, target)
    world = replay(target.subject, draws, **keywords)
    export.add_run(0, "replay", world)
    return f"{world.outcome}: {counted(len(world.draws), 'fault')} fired"


def _search(arguments: argparse.Namespace, export: Export) -> str:
    _refuse(arguments, ("workers", "scheduler"), "an export, which searches in this process")
    target = load_target(arguments.source, arguments.invariants)
    options.refuse_to_overwrite([arguments.out], [target.file])
    with options.search_keywords(arguments, target) as keywords, muted():
        return export.add_search(prepare(target.subject, **keywords)).summary


def _refuse(arguments: argparse.Namespace, names: tuple[str, ...], what: str) -> None:
    for name in names:
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {what}")
