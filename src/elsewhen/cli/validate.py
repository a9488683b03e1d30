"""`elsewhen validate`: check files without running them. A file's content says what kind it is."""

from __future__ import annotations

import argparse
import os
import sys

from elsewhen.cli.postcondition_forms import is_spec, validate_spec
from elsewhen.cli.targets import load_target
from elsewhen.genome.formats import is_genome, load_genome
from elsewhen.report.record import is_record, read_failures
from elsewhen.scenario.schedules import load_draws
from elsewhen.scenario.subject import Scenario
from elsewhen.search.results.reports import counted
from elsewhen_files.documents import Node, load_document
from elsewhen_files.hints import printable
from elsewhen_invariants import load_invariants
from elsewhen_spi import InputError

_SCENARIO_KEYS = {"id", "clock", "roles", "actors", "injects", "transitions"}
_DECLARATION_KEYS = {"id", "version", "description", "required_signals"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a file of any kind that elsewhen reads, or a folder of invariants")
    add("--invariants", action="append", default=[], metavar="PATH", help="where a scenario's are declared")


def run(arguments: argparse.Namespace) -> int:
    code = 0
    for path in arguments.paths:
        try:
            print(printable(f"{path} is valid: {_validate(path, arguments.invariants)}"), flush=True)
        except InputError as error:
            print(printable(f"elsewhen: {'' if error.path else f'{path}: '}{error}"), file=sys.stderr)
            code = 2
    return code


def _validate(path: str, invariants: list[str]) -> str:
    """Return a few words on a valid file, or raise `InputError`."""
    if os.path.isdir(path):
        return counted(len(load_invariants(path)), "invariant")
    document = load_document(path)
    root = document.root
    if is_record(root):
        return f"the record of a search, {counted(len(read_failures(root)), 'failure')}"
    if is_genome(root):
        genome = load_genome(path)
        return f"genome {genome.id}, {counted(len(genome.mechanism), 'step')}"
    if is_spec(document):
        return validate_spec(path)
    if _keys(root) & _SCENARIO_KEYS:
        scenario = load_target(path, invariants).subject
        assert isinstance(scenario, Scenario)
        sizes = {"role": scenario.spec.roles, "event": scenario.truth, "invariant": scenario.default_invariants}
        return ", ".join([f"scenario {scenario.name}", *(counted(len(each), noun) for noun, each in sizes.items())])
    if "invariants" in _keys(root) or (isinstance(root.content, list) and _keys(root.find(0)) & _DECLARATION_KEYS):
        return counted(len(load_invariants(path)), "invariant")
    if isinstance(root.content, list) or _keys(root) & {"draws", "kind"}:
        return f"a list of {counted(len(load_draws(path).draws), 'draw')}"
    raise root.error(
        "cannot tell what this is: a scenario has 'id' and 'clock', postconditions have 'checks',"
        " an invariant file has 'invariants', a genome has 'mechanism', and a draw list has 'draws'"
    )


def _keys(node: Node) -> set[str]:
    return set(node.content) if isinstance(node.content, dict) else set()
