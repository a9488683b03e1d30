"""`elsewhen genome`: extract a failure's mechanism, try it on other systems, or try the known ones."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

import attrs

from elsewhen.cli import options, output, running
from elsewhen.cli.console import EXIT_CODES, refuse_to_overwrite, say
from elsewhen.cli.targets import Target, load_target
from elsewhen.genome.catalogue import entry_json, known_failures
from elsewhen.genome.challenges.api import BUDGET, challenge
from elsewhen.genome.challenges.results import Challenge, Reproduction, challenge_json
from elsewhen.genome.diagnosis.api import diagnose
from elsewhen.genome.extraction import extract
from elsewhen.genome.formats import as_text, genome_json, load_genome, save_genome
from elsewhen.genome.model import Genome
from elsewhen.genome.scanning import SCAN_BUDGET, scan, scan_json
from elsewhen.report.muting import muted
from elsewhen.report.runners import with_option
from elsewhen.search.results.reports import Failure
from elsewhen.world.draw_files import save_draws
from elsewhen_files.hints import nearest, printable
from elsewhen_spi import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for name, summary, add, act in (
        ("extract", "say a failure's cause as structure; with no DRAWS, search for one", _add_extract, _extract),
        ("challenge", "try a genome; exit 0 if TARGET reproduces it and no control does", _add_challenge, _challenge),
        ("scan", "say which known failures a target has; exit 1 if it has any", _add_scan, _scan),
        ("list", "print the catalogue of known failures", options.add_json, _list),
    ):
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add(action)
        action.set_defaults(act=act)


def run(arguments: argparse.Namespace) -> int:
    code: int = arguments.act(arguments)
    return code


def _add_extract(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_draws(parser)
    parser.add_argument("--out", metavar="FILE", help="save the genome")
    options.add_json(parser)
    options.add_search_options(parser)


def _add_challenge(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("genome", metavar="GENOME", help="a genome file, or a name or id from the catalogue")
    options.add_target(parser)
    add("--immune", action="extend", nargs="+", default=[], metavar="TARGET", help="controls that must not reproduce")
    add("--out", metavar="FILE", help="save the draws that reproduce it")
    _add_trying(parser, BUDGET, "subject")


def _add_scan(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    parser.add_argument("--faults", action="append", metavar="KINDS", help="skip genomes that need other kinds")
    parser.add_argument("--max-singles", type=int, metavar="N", help="try no more single faults (default: all)")
    _add_trying(parser, SCAN_BUDGET, "genome")


def _add_trying(parser: argparse.ArgumentParser, budget: int, each: str) -> None:
    meaning = f"the most worlds for each {each} (default: {budget})"
    parser.add_argument("--budget", type=int, default=budget, metavar="N", help=meaning)
    options.add_json(parser)
    options.add_world_options(parser)


def _extract(arguments: argparse.Namespace) -> int:
    with output.subject_speaking(arguments):
        target = options.target_of(arguments, arguments.out)
        failure, keywords = _failure(arguments, target)
        with muted():
            genome = extract(target.subject, failure, **{key: keywords[key] for key in keywords.keys() - {"seed"}})
            known = diagnose(failure)
    if arguments.out is not None:
        save_genome(arguments.out, genome)
    saved = "Keep it with --out FILE." if arguments.out is None else f"Saved as {arguments.out}."
    lines = [f"{genome.id}: {genome}", f"  preconditions: {', '.join(genome.preconditions)}"]
    lines += [] if known is None else [f"  known as {known.lines()[0]}", *known.lines()[1:]]
    _show(arguments, genome_json(genome), "\n".join([*lines, f"It reproduces on {genome.origin.subject}. {saved}"]))
    return 0


def _failure(arguments: argparse.Namespace, target: Target) -> tuple[Failure, dict[str, Any]]:
    """Return the failure to extract from, and the keywords of its world."""
    if not options.given_draws(arguments):
        keywords = options.world_keywords(arguments, target)
        with options.search_keywords(arguments, target) as searching:
            report = running.search(target.subject, searching)
    else:
        draws, keywords = options.draws_and_keywords(arguments, target)
        report = running.shrink(target.subject, draws, keywords)
    if not report.failures:
        raise InputError(
            printable(f"there is no failure to extract from ({with_option(report.summary, report, '--')})")
        )
    return next((each for each in report.failures if each.draws), report.failures[0]), keywords


def _challenge(arguments: argparse.Namespace) -> int:
    genome = _genome(arguments.genome)
    with output.subject_speaking(arguments):
        names = [arguments.target, *arguments.immune]
        targets = [load_target(name, arguments.invariants) for name in names]
        inputs = [arguments.genome, *(target.file for target in targets), *arguments.invariants]
        refuse_to_overwrite([arguments.out], inputs)
        with muted():  # each target may have keywords of its own, so each is challenged alone
            first, *controls = (
                challenge(genome, target.subject, budget=arguments.budget, **options.world_keywords(arguments, target))
                for target in targets
            )
    result = attrs.evolve(first, controls=tuple(controls))
    _show(arguments, challenge_json(result), str(result))
    if arguments.out is not None and result.failure is not None:
        save_draws(arguments.out, result.draws, seed=result.failure.seed)
    elif arguments.out is not None:
        print("elsewhen: it did not reproduce, so --out was not written", file=sys.stderr)
    return _exit_code(result)


def _exit_code(result: Challenge) -> int:
    if result.outcome is Reproduction.PRECONDITIONS_UNMET and not result.failed_controls:
        return 2
    return 0 if result.ok else 1


def _genome(name: str) -> Genome:
    known = {key: entry.genome for entry in known_failures() for key in (entry.name, entry.genome.id)}
    if os.path.isfile(name) or (name not in known and os.path.exists(name)):
        return load_genome(name)
    if name not in known:
        advice = f"did you mean {near!r}?" if (near := nearest(name, known)) else "see `elsewhen genome list`"
        raise InputError(f"there is no such file, and no such genome in the catalogue; {advice}", name)
    return known[name]


def _scan(arguments: argparse.Namespace) -> int:
    with output.subject_speaking(arguments):
        target = load_target(arguments.target, arguments.invariants)
        faults = target.keywords.get("faults") if arguments.faults is None else options.parse_faults(arguments.faults)
        with muted():
            keywords = options.world_keywords(arguments, target)
            bounds = {"budget": arguments.budget, "max_singles": arguments.max_singles}
            result = scan(target.subject, faults=faults, **bounds, **keywords)
    _show(arguments, scan_json(result), str(result).replace("max_singles ended", "--max-singles ended"))
    return EXIT_CODES[result.outcome]


def _list(arguments: argparse.Namespace) -> int:
    entries = known_failures()
    paragraphs = []
    for entry in entries:
        said = dict.fromkeys([entry.meaning, str(entry.genome), f"usual fix: {entry.fix}"])
        paragraphs.append("\n  ".join([f"{entry.name} ({entry.genome.id})", *said]))
    _show(arguments, list(map(entry_json, entries)), "\n\n".join(paragraphs))
    return 0


def _show(arguments: argparse.Namespace, fields: object, text: str) -> None:
    if arguments.json:
        sys.stdout.write(as_text(fields))
    else:
        say("\n".join(map(printable, text.split("\n"))))
