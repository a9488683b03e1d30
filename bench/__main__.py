"""Measures elsewhen beside its peers: `python -m bench`.

The peers are the dependency group `bench`, and some need Python 3.12. Every figure is a cost, so lower is better: the
median over the rounds, then the range. The exit code is 1 if a row could not be run; a missed target is only printed.
"""

import argparse
import sys
import traceback
from collections.abc import Sequence

from bench.speed.machine import describe_machine
from bench.speed.measuring import Absent, describe, measure
from bench.speed.rows import ROWS


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7, help="samples of each contender (default: 7)")
    parser.add_argument("--effort", type=float, default=1, help="scales the work in each sample (default: 1)")
    parser.add_argument("--judged-only", action="store_true", help="leave out contenders that no target names")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"no such row: {', '.join(unknown)}")
    if arguments.rounds < 1 or not 0 < arguments.effort <= 1000:
        parser.error("--rounds must be at least 1, and --effort above 0 and at most 1000")

    print(*describe_machine(), f"Medians of up to {arguments.rounds} interleaved rounds; lower is better", sep="\n")
    broken = False
    for name in arguments.rows or ROWS:
        print(f"\n{name}: ", end="", flush=True)
        try:
            row = ROWS[name](arguments.effort)
            if arguments.judged_only:
                row = row.judged_only()
            print(*describe(row, measure(row, arguments.rounds)), sep="\n", flush=True)
        except Absent as reason:
            print(f"skipped: {reason}")
        except Exception:
            # One broken row should not cost the figures of the rest.
            print("could not be run", flush=True)
            traceback.print_exc()
            broken = True
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
