"""How a command's outcome reaches the terminal and the shell. It loads nothing of the simulator."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from elsewhen_invariants import Outcome
from elsewhen_spi import InputError

EXIT_CODES = {Outcome.PASS: 0, Outcome.FAIL: 1, Outcome.UNKNOWN: 2}

_COLOURS = {"PASS": 32, "FAIL": 31, "UNKNOWN": 33}


def say(text: str) -> None:
    """Print a story, with each outcome in colour on a terminal."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in text.split("\n"):
        word, colon, rest = line.partition(":")
        print(f"\x1b[1;{_COLOURS[word]}m{word}\x1b[0m{colon}{rest}" if coloured and word in _COLOURS else line)


def refuse_to_overwrite(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse an output that would replace a file that the command reads, or another of its outputs."""
    taken = {os.path.realpath(path): "a file that this command reads" for path in inputs if path is not None}
    for path in outputs:
        if path is None:
            continue
        if path.strip() in ("", "-"):
            raise InputError(f"{path!r} is not a file's name; to print the output, give /dev/stdout")
        if clash := taken.get(os.path.realpath(path)):
            raise InputError(f"writing this would replace {clash}", path)
        taken[os.path.realpath(path)] = "another output of this command"
