"""The SOURCE of `report` and `export`: a saved run, a target with draws, or a target to search."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Literal

from elsewhen.cli import options
from elsewhen.cli.console import refuse_to_overwrite
from elsewhen.cli.targets import Target, load_target
from elsewhen_spi import InputError

SEARCH_OPTIONS = ("faults", *options.SEARCH_KEYWORDS, "scheduler")

# Told by name, since peeking into a live store with Python would drop SQLite's locks on it.
_NOT_A_STORE = re.compile(r"\.(py(::?[^/\\]*)?|ya?ml|json)\Z", re.IGNORECASE)


def add_source(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("target", metavar="SOURCE", help=meaning)
    options.add_draws(parser)
    options.add_search_options(parser)


def form_of(arguments: argparse.Namespace) -> Literal["saved", "world", "search"]:
    """Say what was asked for, and refuse an option that does not go with it."""
    draws = options.given_draws(arguments)
    guard_inputs(arguments, arguments.out)
    if not _NOT_A_STORE.search(arguments.target):
        if draws:
            raise InputError("only a scenario file or file.py:function takes draws; name the output with --out")
        refuse_options(arguments, ("seed", "store", "max_steps", *SEARCH_OPTIONS), "a saved run")
        return "saved"
    if draws:
        refuse_options(arguments, SEARCH_OPTIONS, "one list of draws")
    return "world" if draws else "search"


def guard_inputs(arguments: argparse.Namespace, out: str | None) -> None:
    refuse_to_overwrite([out], [arguments.target, *options.given_draws(arguments), *arguments.invariants])


def target_of(arguments: argparse.Namespace) -> Target:
    target = load_target(arguments.target, arguments.invariants)
    refuse_to_overwrite([arguments.out], [target.file])
    return target


def refuse_options(arguments: argparse.Namespace, names: Sequence[str], what: str) -> None:
    for name in names:
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {what}")
