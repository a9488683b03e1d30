"""`elsewhen report`: write a search, one world, a search record or a saved run as a web page."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence

import attrs

from elsewhen.cli import options, telling
from elsewhen.cli.locating import locate_target
from elsewhen.cli.targets import Target, load_target
from elsewhen.report.muting import muted
from elsewhen.report.page.cases import Origin
from elsewhen.report.page.document import write_from
from elsewhen.report.page.recorded import SearchRecord, read_record, replayed
from elsewhen.report.page.saved import saved_run
from elsewhen.report.record import is_record
from elsewhen.search.reports import Report
from elsewhen.world.replay import replay
from elsewhen.world.runs import Run
from elsewhen.world.setup import subject_name
from elsewhen_invariants import load_invariants
from elsewhen_spi import InputError
from elsewhen_spi.files.documents import load_document
from elsewhen_spi.files.hints import printable
from elsewhen_stores import SqliteStore

# Told by name, since peeking into a live store with Python would drop SQLite's locks on it.
_NOT_A_STORE = re.compile(r"\.(py(:[^/\\]*)?|ya?ml|json)\Z", re.IGNORECASE)
_SEARCH_OPTIONS = ("faults", "budget", "strategy", "max_faults", "max_failures", "workers", "scheduler")
_MOST_FILE_NAME = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "a scenario file, file.py:function, a search record from --report, or a store from --save"
    parser.add_argument("target", metavar="SOURCE", help=meaning)
    options.add_draws(parser)
    parser.add_argument("--out", "--html", metavar="FILE", help="the page to write (default: the subject's name.html)")
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> int:
    draws = [source for source in (arguments.draws, arguments.named_draws) if source is not None]
    inputs = [arguments.target, *draws, *arguments.invariants]
    options.refuse_to_overwrite([arguments.out], inputs)
    if _NOT_A_STORE.search(arguments.target):
        found, origin = _from_subject(arguments, draws)
    else:
        found, origin = _from_store(arguments, draws)
    stem = re.sub(r"[^\w.-]+", "_", origin.name)[:_MOST_FILE_NAME].strip("._-") or "report"
    out = f"{stem}.html" if arguments.out is None else arguments.out
    options.refuse_to_overwrite([out], inputs)
    write_from(origin, found, out)
    for line in (*origin.notices, f"{found.outcome}: wrote {out}"):
        telling.say(printable(line))
    return telling.EXIT_CODES[found.outcome]


def _from_store(arguments: argparse.Namespace, draws: Sequence[str]) -> tuple[Run, Origin]:
    if draws:
        raise InputError("only a scenario file or file.py:function takes draws; name the page with --out")
    _refuse(arguments, ("seed", "store", "max_steps", *_SEARCH_OPTIONS), "a saved run")
    declared = [invariant for path in arguments.invariants for invariant in load_invariants(path)]
    with SqliteStore(arguments.target, read_only=True) as store:
        store.check_file()
        world = saved_run(store, declared)
    return world, Origin(name=os.path.splitext(os.path.basename(arguments.target))[0], is_saved=True)


def _from_subject(arguments: argparse.Namespace, draws: Sequence[str]) -> tuple[Report | Run, Origin]:
    record = _record_at(draws[0] if draws else arguments.target) if len(draws) < 2 else None
    if record is not None and not draws:
        arguments.target = locate_target(record.subject, arguments.target)
    target = load_target(arguments.target, arguments.invariants)
    options.refuse_to_overwrite([arguments.out], [target.file])
    if record is not None:
        return _from_record(arguments, target, record)
    if draws:
        _refuse(arguments, _SEARCH_OPTIONS, "one list of draws")
        listed, keywords = options.draws_and_keywords(arguments, target)
        with muted():
            return replay(target.subject, listed, **keywords), telling.origin(arguments, target, keywords)
    with options.search_keywords(arguments, target) as keywords:
        report = telling.search(target.subject, keywords)
    return report, telling.origin(arguments, target, options.world_keywords(arguments, target))


def _from_record(arguments: argparse.Namespace, target: Target, record: SearchRecord) -> tuple[Report, Origin]:
    _refuse(arguments, ("seed", "max_steps", *_SEARCH_OPTIONS), "a search record")
    if (name := subject_name(target.subject)) != record.subject:
        raise InputError(f"the record is of a search of {record.subject}, not of {name}", target.file)
    keywords = options.world_keywords(arguments, target) | {"max_steps": record.bounds.max_steps}
    with muted():
        report, notices = replayed(record, target.subject, keywords)
    return report, attrs.evolve(telling.origin(arguments, target, keywords), notices=tuple(notices))


def _record_at(source: str) -> SearchRecord | None:
    if not source.lower().endswith(".json") or not os.path.isfile(source):
        return None
    root = load_document(source).root
    return read_record(root) if is_record(root) else None


def _refuse(arguments: argparse.Namespace, names: Sequence[str], what: str) -> None:
    if given := [name for name in names if getattr(arguments, name) is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to {what}")
