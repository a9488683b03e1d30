"""The SQLite store's durability trials at full size: `python -m bench.durability [TRIAL ...]`."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import apsw

from bench.durability_disk import break_disk, lose_power
from bench.durability_processes import kill_writers, race
from bench.durability_size import peak_megabytes

_ANY = {"read", "write", "sync", "truncate"}

TRIALS: dict[str, Callable[[Path], str]] = {
    "kill": lambda folder: f"{kill_writers(folder, 250)} SIGKILLs, 250 of them inside a commit",
    "power": lambda folder: f"{lose_power(folder, 1000)} power losses",
    "full": lambda folder: f"{break_disk(folder, apsw.FullError, {'write'})} full disks",
    "errors": lambda folder: f"{break_disk(folder, apsw.IOError, _ANY)} I/O errors",
    "race": lambda folder: f"10,000 commits from four processes, past {race(folder, 10_000)} conflicts",
    "create": lambda folder: f"200 files created by four processes at once, {race(folder, 4, files=200)} conflicts",
    "size": lambda folder: f"a million events, peak MB {peak_megabytes(folder, 1_000_000)}",
}


def main() -> None:
    """Run the trials. Any loss ends the run with a traceback."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"any of {', '.join(TRIALS)}; all by default")
    names = parser.parse_args().trials or list(TRIALS)
    if unknown := set(names) - set(TRIALS):
        parser.error(f"unknown trial {', '.join(sorted(unknown))}")
    for name in names:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: held over {TRIALS[name](Path(folder))} ({time.perf_counter() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
