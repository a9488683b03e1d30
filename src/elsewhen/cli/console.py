"""How a command's outcome reaches the terminal and the shell. It loads nothing of the simulator."""

from __future__ import annotations

import os
import sys

from elsewhen_invariants import Outcome

EXIT_CODES = {Outcome.PASS: 0, Outcome.FAIL: 1, Outcome.UNKNOWN: 2}

_COLOURS = {"PASS": 32, "FAIL": 31, "UNKNOWN": 33}


def say(text: str) -> None:
    """Print a story, with each outcome in colour on a terminal."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in text.split("\n"):
        word, colon, rest = line.partition(":")
        print(f"\x1b[1;{_COLOURS[word]}m{word}\x1b[0m{colon}{rest}" if coloured and word in _COLOURS else line)
