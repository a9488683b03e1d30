"""Draw lists as files: a JSON array of draws, or a versioned object that can also carry the seed."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from elsewhen_files.documents import Node
from elsewhen_files.output import write_atomically
from elsewhen_files.text import PathLike
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import check_draws

FORMAT = 1

_OPTIONAL = tuple(name for name in attrs.fields_dict(FaultDraw) if name != "kind")


class DrawList(NamedTuple):
    """What `replay` needs besides the subject. `seed` is None if the file gives none."""

    draws: tuple[FaultDraw, ...]
    seed: int | None = None


def read_draws(root: Node) -> DrawList:
    """Read a draw list from a document's root, as in `read_draws(load_document(path).root)`."""
    if isinstance(root.content, list):
        return DrawList(tuple(map(read_draw, root.content)))
    if not isinstance(root.content, dict) or "kind" in root.content:
        raise root.error("a draw list is an [array] of draws, or an object with 'version' and 'draws'")
    # The version comes first, since a newer file may have keys that mean nothing yet.
    version = root.content.get("version")
    if version is not None and version.as_int() != FORMAT:
        advice = "; upgrade elsewhen" if version.as_int() > FORMAT else ""
        raise version.error(f"this is draw list format {version.text}, and this release reads format {FORMAT}{advice}")
    fields = root.as_fields(["draws"], ["version", "seed", "$schema"], ignore_prefix="x-")
    draws = tuple(map(read_draw, fields["draws"].as_list()))
    return DrawList(draws, fields["seed"].as_int() if "seed" in fields else None)


def read_draw(node: Node) -> FaultDraw:
    """Read one draw."""
    fields = node.as_fields(["kind"], _OPTIONAL)
    values = {key: value.as_json() if key in ("nth", "params") else value.as_text() for key, value in fields.items()}
    try:
        return FaultDraw.from_json(values)
    except InputError as error:
        raise node.error(error.cause) from None


def save_draws(path: PathLike, draws: Iterable[FaultDraw], *, seed: int = 0) -> None:
    """Write a draw list atomically, one draw to a line so that it reads well in a diff."""
    if isinstance(seed, bool) or not isinstance(seed, int):
        raise InputError(f"a seed must be an integer, not {seed!r}")
    lines = [f"\n    {json.dumps(draw.to_json(), ensure_ascii=False)}" for draw in check_draws(draws)]
    listed = ",".join(lines) + ("\n  " if lines else "")
    write_atomically(path, f'{{\n  "version": {FORMAT},\n  "seed": {seed},\n  "draws": [{listed}]\n}}\n')
