"""The arguments that several commands share, and the keywords that they stand for."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, Literal

from elsewhen.cli.console import refuse_to_overwrite
from elsewhen.cli.targets import Target, load_target
from elsewhen.report.record import read_draw_source
from elsewhen.search.planning.settings import STRATEGIES
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.rates import PLAIN_RATE, FaultChoice

_WORLD_KEYWORDS = ("seed", "invariants", "store", "max_steps")
SEARCH_KEYWORDS = ("budget", "strategy", "max_faults", "max_failures", "workers", "time_limit", "stop_after")
_CONNECT_SECONDS = 10
SEARCH_OPTIONS = ("faults", *SEARCH_KEYWORDS, "scheduler")

# Told by name, since peeking into a live store with Python would drop SQLite's locks on it.
_NOT_A_STORE = re.compile(r"\.(py(::?[^/\\]*)?|ya?ml|json)\Z", re.IGNORECASE)


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help="a scenario file, or file.py:function")


def add_draws(parser: argparse.ArgumentParser) -> None:
    meaning = "a draw list or a search record: a file, the JSON itself, or a pin"
    parser.add_argument("draws", nargs="?", metavar="DRAWS", help=meaning)
    parser.add_argument("--draws", dest="named_draws", metavar="DRAWS", help="the same, as an option")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_debug(parser: argparse.ArgumentParser, world: str) -> None:
    parser.add_argument("--debug", action="store_true", help=f"stop in the debugger at each fault of {world}")


def add_world_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that shape each world. One that is left out keeps the target's own value."""
    add = parser.add_argument_group("each world").add_argument
    add("--seed", type=int, metavar="N", help="the seed (default: 0)")
    add("--store", metavar="NAME", help="the backend: memory (the default), sqlite, or an installed one")
    add("--invariants", action="append", default=[], metavar="PATH", help="a file or folder of them (repeatable)")
    add("--max-steps", type=int, metavar="N", help="stop a world that takes more steps (default: 100000)")


def add_search_options(parser: argparse.ArgumentParser) -> None:
    """Add the world's options and those of the search."""
    add_world_options(parser)
    add = parser.add_argument_group("the search").add_argument
    add("--faults", action="append", metavar="KINDS", help="such as crash,delay or crash=0.1,delay=0.3")
    add("--budget", type=int, metavar="N", help="the most worlds to search (default: 1000)")
    add("--strategy", choices=STRATEGIES, help="how to choose them (default: auto)")
    add("--max-faults", type=int, metavar="N", help="the most faults in one world (default: 40)")
    add("--max-failures", type=int, metavar="N", help="stop after this many mechanisms (default: 5)")
    add("--time-limit", type=float, metavar="SECONDS", help="search no further world after this much real time")
    add("--stop-after", type=int, metavar="N", help="repeat a search that a time limit ended after N worlds")
    add("--workers", type=int, metavar="N", help="search on this many processes (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="search on the Dask cluster at this address")


def target_of(arguments: argparse.Namespace, *outputs: str | None) -> Target:
    """Load the target, and refuse an output that would overwrite it, its draws or its invariants."""
    target = load_target(arguments.target, arguments.invariants)
    refuse_to_overwrite(outputs, [target.file, *given_draws(arguments), *arguments.invariants])
    return target


def world_keywords(arguments: argparse.Namespace, target: Target) -> dict[str, Any]:
    """Return the keywords for `replay` or `minimize`: the options that were given, over the target's own."""
    own = {name: target.keywords[name] for name in _WORLD_KEYWORDS if name in target.keywords}
    return own | _given(arguments, ("seed", "store", "max_steps"))


@contextmanager
def search_keywords(arguments: argparse.Namespace, target: Target) -> Iterator[dict[str, Any]]:
    """Yield the keywords for `explore`. A connection to a cluster lasts as long as the block."""
    keywords = {**target.keywords, **world_keywords(arguments, target), **_given(arguments, SEARCH_KEYWORDS)}
    if arguments.stop_after is not None:  # on a slower machine, the limit would end the repeat too soon
        keywords["time_limit"] = None
    if arguments.faults is not None:
        keywords["faults"] = parse_faults(arguments.faults)
    if arguments.scheduler is None:
        yield keywords
    else:
        with _cluster(arguments.scheduler) as executor:
            yield keywords | {"executor": executor}


def given_draws(arguments: argparse.Namespace) -> list[str]:
    """Return the operand and the option, as far as they were given."""
    return [source for name in ("draws", "named_draws") if (source := getattr(arguments, name, None)) is not None]


def draws_and_keywords(arguments: argparse.Namespace, target: Target) -> tuple[tuple[FaultDraw, ...], dict[str, Any]]:
    """Return the draws and the world's keywords. An option outranks the draw list, which outranks the target."""
    sources = given_draws(arguments)
    if len(sources) != 1:
        raise InputError("give the draws once: a file, or JSON such as '[]', which is the calm world")
    draws, saved = read_draw_source(sources[0], target.subject)
    return draws, world_keywords(arguments, target) | saved | _given(arguments, list(saved))


def parse_faults(texts: Sequence[str]) -> FaultChoice:
    """Read `crash,delay=0.3`. Beside kinds with rates, one with none gets the plain rate."""
    rates: dict[str, float | None] = {}
    for item in filter(None, (item.strip() for text in texts for item in text.split(","))):
        kind, has_rate, rate = (part.strip() for part in item.replace(":", "=").partition("="))
        if kind in rates or kind.isdigit():
            raise InputError(f"--faults names each kind once, with a rate such as 0.25 if any, but has {item!r}")
        try:
            rates[kind] = float(rate.removesuffix("%")) / (100 if rate.endswith("%") else 1) if has_rate else None
        except ValueError:
            raise InputError(f"the rate of {kind} must be a number from 0 to 1, not {rate!r}") from None
    if not rates:
        raise InputError("--faults names no kind of fault")
    if all(rate is None for rate in rates.values()):
        return list(rates)
    return {kind: PLAIN_RATE if rate is None else rate for kind, rate in rates.items()}


def _given(arguments: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask, which is elsewhen's dask extra: pip install distributed") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None
        yield client.get_executor(pure=False)


def add_source(parser: argparse.ArgumentParser, meaning: str) -> None:
    """Add the SOURCE of `report` and `export`: a saved run, a target with draws, or a target to search."""
    parser.add_argument("target", metavar="SOURCE", help=meaning)
    add_draws(parser)
    add_search_options(parser)


def form_of(arguments: argparse.Namespace) -> Literal["saved", "world", "search"]:
    """Say what was asked for, and refuse an option that does not go with it."""
    draws = given_draws(arguments)
    refuse_to_overwrite([arguments.out], [arguments.target, *draws, *arguments.invariants])
    if not _NOT_A_STORE.search(arguments.target):
        if draws:
            raise InputError("only a scenario file or file.py:function takes draws; name the output with --out")
        refuse_options(arguments, ("seed", "store", "max_steps", *SEARCH_OPTIONS), "a saved run")
        return "saved"
    if draws:
        refuse_options(arguments, SEARCH_OPTIONS, "one list of draws")
    return "world" if draws else "search"


def refuse_options(arguments: argparse.Namespace, names: Sequence[str], what: str) -> None:
    for name in names:
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {what}")
