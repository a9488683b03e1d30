"""Draws as a user hands them to a command: a file or the JSON itself, of a draw list or of a search record."""

from __future__ import annotations

import os

from elsewhen.report.record import is_record, read_failures
from elsewhen.scenario.schedules import load_draws, parse_draws
from elsewhen_files.documents import parse_document
from elsewhen_files.text import MAX_FILE_BYTES, read_text
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw

_INLINE = "the inline draws"


def read_draw_source(source: str, subject: object = None) -> tuple[tuple[FaultDraw, ...], dict[str, int]]:
    """Return the draws, and the keywords of `replay` that were saved with them. A record gives its first failure."""
    if not source.strip():
        raise InputError("the draws are blank; give a file, or JSON such as '[]'")
    if source.lstrip().startswith(("@ew.pin", "ew.FaultDraw")):
        raise InputError("a pin goes above a test; here, give a file or the JSON that its replay command shows")
    is_inline = source.lstrip().startswith(("[", "{")) and not os.path.exists(source)
    name = _INLINE if is_inline else os.path.expanduser(source)  # a shell leaves the tilde in --option=~/x alone
    text = source if is_inline else read_text(name, limit=MAX_FILE_BYTES)
    root = parse_document(text, name, syntax="json" if is_inline else None).root
    if not is_record(root):
        # Only a file may be YAML, and only a file can be read again.
        draws, seed = load_draws(name, subject) if os.path.isfile(name) else parse_draws(text, subject, name=name)
        return draws, {} if seed is None else {"seed": seed}
    failures = read_failures(root)
    if not failures:
        raise root.error("this search found no failure, so its record has no draws")
    saved = {"seed": failures[0].seed}
    if (max_steps := root.find("bounds", "max_steps")).name == "max_steps":
        saved["max_steps"] = max_steps.as_int()
    return failures[0].draws, saved
