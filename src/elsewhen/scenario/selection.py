"""Finding the invariants that a scenario lists."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from elsewhen_invariants import BUILT_IN, Invariant, load_invariants
from elsewhen_invariants.verdicts import name_of
from elsewhen_spi import InputError
from elsewhen_spi.files.hints import shown, unknown
from elsewhen_spi.files.nodes import Node
from elsewhen_spi.files.text import PathLike

Sources: TypeAlias = PathLike | Iterable[PathLike | Invariant]

FOLDER = "invariants"


def select_invariants(listed: Sequence[Node], path: PathLike, sources: Sources | None) -> tuple[Invariant, ...]:
    """Return what the scenario at `path` is held to, by id. A declaration replaces a built-in of the same id."""
    ids = [node.as_text() for node in listed]
    given = None if sources is None else _as_list(sources)
    declared = _from_nearby(path, ids) if given is None else _from_given(given)
    known: dict[str, Invariant] = {**BUILT_IN, **declared}
    for node, name in zip(listed, ids, strict=True):
        if name not in known:
            advice = f"declare it in a folder {FOLDER}/ beside this file or its folder, or pass --invariants"
            raise node.error(unknown("invariant", name, known) + ("" if declared else f" (or {advice})"))
    # A file is a library to choose from, but a function that was handed over is meant to run.
    functions = [name_of(source) for source in given or () if callable(source)]
    return tuple(known[name] for name in sorted({*(ids or BUILT_IN), *functions}))


def _as_list(sources: Sources) -> list[PathLike | Invariant]:
    return list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]


def _from_nearby(path: PathLike, ids: Sequence[str]) -> dict[str, Invariant]:
    """The nearer folder wins, and the farther one is read only if it is needed."""
    declared: dict[str, Invariant] = {}
    for folder in (Path(path).parent / FOLDER, Path(os.path.abspath(path)).parent.parent / FOLDER):
        if ids and os.path.isdir(folder) and any(folder.glob("[!.]*.y*ml")):
            declared = {invariant.id: invariant for invariant in load_invariants(folder)} | declared
            if all(name in declared or name in BUILT_IN for name in ids):
                break
    return declared


def _from_given(sources: Iterable[PathLike | Invariant]) -> dict[str, Invariant]:
    declared: dict[str, Invariant] = {}
    for source in sources:
        if not isinstance(source, str | os.PathLike) and not callable(source):
            raise InputError(f"invariants takes files, folders and functions, not {source!r}")
        for invariant in [source] if callable(source) else load_invariants(source):
            if (name := name_of(invariant)) in declared:
                raise InputError(f"two invariants are both named {shown(name)}")
            declared[name] = invariant
    return declared
