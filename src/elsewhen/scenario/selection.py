"""Finding the invariants that a scenario lists."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from elsewhen_files.hints import shown, unknown
from elsewhen_files.nodes import Node
from elsewhen_files.text import PathLike
from elsewhen_invariants import BUILT_IN, Invariant, load_invariants
from elsewhen_invariants.verdicts import name_of
from elsewhen_spi import InputError

Sources: TypeAlias = PathLike | Iterable[PathLike | Invariant]

FOLDER = "invariants"

_UNDECLARED = f" (or declare it in a folder {FOLDER}/ beside this file or its folder, or pass --invariants)"
_REPLACED = f" (--invariants replaces the folder {FOLDER}/, so name every file that declares a listed id)"


def select_invariants(listed: Sequence[Node], path: PathLike, sources: Sources | None) -> tuple[Invariant, ...]:
    """Return what the scenario at `path` is held to, by id. A declaration replaces a built-in of the same id."""
    ids = [node.as_text() for node in listed]
    groups = [] if sources is None else list(map(_read_source, _as_list(sources)))
    declared = _from_nearby(path, ids) if sources is None else _by_name(groups)
    known: dict[str, Invariant] = {**BUILT_IN, **declared}
    for node, name in zip(listed, ids, strict=True):
        if name not in known:
            advice = _REPLACED if groups else "" if declared else _UNDECLARED
            raise node.error(unknown("invariant", name, known) + advice)
    picked = set(ids or BUILT_IN)
    # A source is a library to choose from. If nothing in it is chosen, it was handed over to be run whole.
    whole = [name for group in groups if picked.isdisjoint(map(name_of, group)) for name in map(name_of, group)]
    return tuple(known[name] for name in sorted({*picked, *whole}))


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


def _read_source(source: PathLike | Invariant) -> Sequence[Invariant]:
    if callable(source):
        return [source]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"invariants takes files, folders and functions, not {source!r}")
    return load_invariants(source)


def _by_name(groups: Iterable[Sequence[Invariant]]) -> dict[str, Invariant]:
    declared: dict[str, Invariant] = {}
    for invariant in chain.from_iterable(groups):
        if (name := name_of(invariant)) in declared:
            raise InputError(f"two invariants are both named {shown(name)}")
        declared[name] = invariant
    return declared
