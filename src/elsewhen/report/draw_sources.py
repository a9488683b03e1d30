"""Draws as a user hands them to a command: a file or the JSON itself, of a draw list or of a search record."""

from __future__ import annotations

import os
from functools import partial

from elsewhen.report.record import is_record, read_failures
from elsewhen.scenario.schedules import load_draws, parse_draws
from elsewhen_spi import InputError
from elsewhen_spi.files.documents import load_document, parse_document
from elsewhen_stores.draws import FaultDraw

_INLINE = "the inline draws"


def read_draw_source(source: str, subject: object = None) -> tuple[tuple[FaultDraw, ...], dict[str, int]]:
    """Return the draws, and the keywords of `replay` that were saved with them. A record gives its first failure."""
    if not source.strip():
        raise InputError("the draws are blank; give a file, or JSON such as '[]'")
    if source.lstrip().startswith(("[", "{")) and not os.path.exists(source):
        root = parse_document(source, _INLINE, syntax="json").root
        load = partial(parse_draws, name=_INLINE)
    else:
        root, load = load_document(source).root, partial(load_draws)
    if not is_record(root):
        draws, seed = load(source, subject)
        return draws, {} if seed is None else {"seed": seed}
    failures = read_failures(root)
    if not failures:
        raise root.error("this search found no failure, so its record has no draws")
    saved = {"seed": failures[0].seed}
    if (max_steps := root.find("bounds", "max_steps")).name == "max_steps":
        saved["max_steps"] = max_steps.as_int()
    return failures[0].draws, saved
