"""`elsewhen report`: write a search, one world, a search record or a saved run as a web page."""

from __future__ import annotations

import argparse
import os
import re

import attrs

from elsewhen.cli import options, output, running
from elsewhen.cli.console import EXIT_CODES, refuse_to_overwrite, say
from elsewhen.cli.targets import declared_in, file_of
from elsewhen.report.muting import muted
from elsewhen.report.page.api import write_from
from elsewhen.report.page.cases import Origin
from elsewhen.report.page.saved import SearchRecord, read_record, replayed, saved_run
from elsewhen.report.record import is_record
from elsewhen.report.runners import with_option
from elsewhen.search.results.reports import Report
from elsewhen.world.replay import replay
from elsewhen.world.run import Run
from elsewhen.world.setup import subject_name
from elsewhen_files.documents import load_document
from elsewhen_files.hints import printable
from elsewhen_spi import InputError
from elsewhen_stores import SqliteStore

_MOST_FILE_NAME = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "a scenario file, file.py:function, a search record from --report, or a store from --save"
    options.add_source(parser, meaning)
    parser.add_argument("--out", "--html", metavar="FILE", help="the page to write (default: the subject's name.html)")


def run(arguments: argparse.Namespace) -> int:
    form = options.form_of(arguments)
    found: Report | Run
    if form != "saved" and (record := _record(arguments)) is not None:
        found, origin = _recorded(arguments, record)
    else:
        found, origin = {"saved": _saved, "world": _world, "search": _search}[form](arguments)
    stem = re.sub(r"[^\w.-]+", "_", origin.name)[:_MOST_FILE_NAME].strip("._-") or "report"
    out = f"{stem}.html" if arguments.out is None else arguments.out
    refuse_to_overwrite([out], [arguments.target, *options.given_draws(arguments), *arguments.invariants])
    write_from(origin, found, out)
    summaries = [with_option(found.summary, found, "--")] if isinstance(found, Report) and found.stopped_after else []
    for line in (*origin.notices, *summaries, f"{found.outcome}: wrote {out}"):
        say(printable(line))
    return EXIT_CODES[found.outcome]


def _saved(arguments: argparse.Namespace) -> tuple[Report | Run, Origin]:
    declared = declared_in(arguments.invariants)
    with SqliteStore(arguments.target, read_only=True) as store:
        store.check_file()
        world = saved_run(store, declared)
    return world, Origin(name=os.path.splitext(os.path.basename(arguments.target))[0], is_saved=True)


def _world(arguments: argparse.Namespace) -> tuple[Report | Run, Origin]:
    target = options.target_of(arguments, arguments.out)
    draws, keywords = options.draws_and_keywords(arguments, target)
    with muted():
        return replay(target.subject, draws, **keywords), output.origin(arguments, target, keywords)


def _search(arguments: argparse.Namespace) -> tuple[Report | Run, Origin]:
    target = options.target_of(arguments, arguments.out)
    report = running.search_target(arguments, target)
    return report, output.origin(arguments, target, options.world_keywords(arguments, target))


def _recorded(arguments: argparse.Namespace, record: SearchRecord) -> tuple[Report, Origin]:
    options.refuse_options(arguments, ("seed", "max_steps", *options.SEARCH_OPTIONS), "a search record")
    if not options.given_draws(arguments):
        if not os.path.isfile(file_of(record.target)):
            advice = "run this where the search ran, or name it, as in: elsewhen report TARGET RECORD"
            raise InputError(f"its target, {record.target}, is not found from here; {advice}", arguments.target)
        arguments.target = record.target
    target = options.target_of(arguments, arguments.out)
    if (name := subject_name(target.subject)) != record.subject:
        raise InputError(f"the record is of a search of {record.subject}, not of {name}", target.file)
    keywords = options.world_keywords(arguments, target) | {"max_steps": record.bounds.max_steps}
    with muted():
        report, notices = replayed(record, target.subject, keywords)
    return report, attrs.evolve(output.origin(arguments, target, keywords), notices=tuple(notices))


def _record(arguments: argparse.Namespace) -> SearchRecord | None:
    """A record may stand alone, or in the place of draws."""
    path, *others = options.given_draws(arguments) or [arguments.target]
    if others or not path.lower().endswith(".json") or not os.path.isfile(path):
        return None
    root = load_document(path).root
    return read_record(root) if is_record(root) else None
