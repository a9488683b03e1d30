"""Checking where a command is to write, before it does any work."""

from __future__ import annotations

import os
from collections.abc import Sequence

from elsewhen_spi import InputError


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
