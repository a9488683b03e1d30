"""Scans and searches the latest releases of packages against their own promises: `python -m bench.hunt`.

A case with a file in `draws` is a finding. Its draws are replayed, and its script in `confirm` is run. The exit code is
1 unless each finding shows in both, and every other case passes. It needs pip, redis-server and PostgreSQL.
"""

import argparse
import contextlib
import io
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import elsewhen as ew
from bench.hunt.cases import CASES, draws_of
from bench.pinned.releases import ROOT, environment_with
from elsewhen.report.story import tell

HERE = Path(__file__).parent
STEPS = "replay", "scan", "search", "confirm"


def hunt(name: str, steps: Sequence[str], *, record: bool) -> bool:
    """Take one case through these steps, under whichever releases are installed. Return whether all is as recorded."""
    case, draws = CASES[name], draws_of(name)
    subject = case.load()
    is_finding, is_clean = draws.exists(), True
    if "replay" in steps and is_finding:
        run = ew.replay(subject, *ew.load_draws(draws))
        print(tell(run), flush=True)
        if run.outcome != "FAIL":
            return False
    if "scan" in steps:
        faults = case.faults or ["default"]
        scan = ew.scan(subject, faults=faults, budget=case.scan_budget, max_singles=40 * case.scan_budget)
        print(scan, flush=True)
        is_clean &= scan.outcome != "FAIL"  # on so small a budget it may not be able to tell
    if "search" in steps:
        report = ew.explore(subject, case.faults, budget=case.budget, max_failures=1)
        print(ew.explain(report), flush=True)
        is_clean &= report.ok
        if record and report.failures:
            ew.save_draws(draws, report.failures[0].draws, seed=report.failures[0].seed)
    return is_finding or is_clean


def hunt_apart(name: str, steps: Sequence[str], folder: Path, *, record: bool) -> bool:
    requirements = CASES[name].requirements
    print(f"== {name} with {', '.join(requirements)}", flush=True)
    environment = environment_with(requirements, folder)
    commands = [["-m", "bench.hunt", name, "--here", "--steps", *steps, *["--record"] * record]]
    if "confirm" in steps and draws_of(name).exists():
        commands.append([str(HERE / f"confirm/{name.replace('-', '_')}.py")])
    codes = [subprocess.call([sys.executable, *command], cwd=ROOT, env=environment) for command in commands]
    return not any(codes)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.hunt", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS, help="(default: all)")
    parser.add_argument("--record", action="store_true", help="save the draws of each failure that a search finds")
    parser.add_argument("--keep", type=Path, help="install the releases in this folder, or find them there")
    parser.add_argument("--here", action="store_true", help="use whichever releases are installed, and confirm nothing")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no such case: {', '.join(unknown)}")
    names, steps, record = arguments.cases or list(CASES), arguments.steps, arguments.record
    if arguments.here:
        logging.disable()
        with contextlib.redirect_stderr(io.StringIO()):  # workers tell of every error that they meet
            results = [hunt(name, steps, record=record) for name in names]
        print(f"{time.process_time():.0f} s of CPU\n")
        return 0 if all(results) else 1
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        wrong = [name for name in names if not hunt_apart(name, steps, folder, record=record)]
    print(f"not as recorded: {', '.join(wrong)}" if wrong else "all as recorded")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
