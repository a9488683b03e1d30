"""`elsewhen verify`: check postconditions on the outside world."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from elsewhen.cli.console import EXIT_CODES, refuse_to_overwrite
from elsewhen.postconditions import Spec, Verification, load_spec, report_text, verify
from elsewhen.postconditions.access.sandbox import open_saved_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("spec", metavar="SPEC", help="a postcondition file")
    add("--root", metavar="FOLDER", help="where its paths start and must stay (default: the file's folder)")
    add("--allow-outside-root", action="store_true", help="let paths leave the root")
    add("--allow-command", action="store_true", help="let it run commands")
    add("--allow-network", action="store_true", help="let it make HTTP and TCP connections")
    add("--wait", type=float, default=0, metavar="SECONDS", help="keep trying this long (default: 0)")
    add("--poll-interval", type=float, default=0.5, metavar="SECONDS", help="the pause between tries (default: 0.5)")
    add("--report", metavar="PATH", help="write a sealed JSON report")
    add("--json", action="store_true", help="print that report instead of text")
    stores = parser.add_mutually_exclusive_group()
    stores.add_argument("--record", metavar="STORE", help="append the observations to a SQLite store")
    stores.add_argument("--recorded", metavar="STORE", help="judge a store's last observations; look at nothing")


def run(arguments: argparse.Namespace) -> int:
    spec = load_spec(
        arguments.spec,
        root=arguments.root,
        allow_outside_root=arguments.allow_outside_root,
        allow_command=arguments.allow_command,
        allow_network=arguments.allow_network,
        wait=arguments.wait,
        poll_interval=arguments.poll_interval,
    )
    refuse_to_overwrite([arguments.report], [arguments.spec, arguments.record, arguments.recorded])
    verification = _verification(spec, arguments)
    try:
        if arguments.report is not None:
            from elsewhen_files.output import write_atomically

            write_atomically(arguments.report, report_text(verification.to_json()))
    finally:  # a long wait is not wasted on a report that cannot be written
        code = present(verification, as_json=arguments.json)
    return code


def present(verification: Verification, *, as_json: bool = False) -> int:
    """Print a verification and return its exit code."""
    sys.stdout.write(report_text(verification.to_json()) if as_json else f"{verification}\n")
    return EXIT_CODES[verification.outcome]


def _verification(spec: Spec, arguments: argparse.Namespace) -> Verification:
    if arguments.recorded is not None:
        with open_saved_store(Path(arguments.recorded)) as saved:
            return spec.report(saved)
    if arguments.record is None:
        return verify(spec)
    from elsewhen_stores.sqlite import SqliteStore

    with SqliteStore(arguments.record) as store:
        return verify(spec, store=store)
