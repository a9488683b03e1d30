"""`elsewhen verify-report`: check the digest of a verification report or a search record."""

from __future__ import annotations

import argparse

from elsewhen.postconditions import is_sealed
from elsewhen.postconditions.spec.reports import SEAL_KEY
from elsewhen_files.documents import load_document
from elsewhen_files.hints import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", metavar="FILE", help="a JSON report of `verify` or of a search")


def run(arguments: argparse.Namespace) -> int:
    report = load_document(arguments.report, syntax="json").value
    intact = is_sealed(report)
    if intact:
        finding = "intact: its digest matches"
    elif isinstance(report, dict) and SEAL_KEY in report:
        finding = "changed: its digest does not match its contents"
    else:
        finding = f"not sealed: it has no {SEAL_KEY}"
    print(printable(f"{arguments.report} is {finding}"))
    return 0 if intact else 1
