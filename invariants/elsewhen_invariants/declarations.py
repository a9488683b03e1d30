"""Invariants declared in YAML, of the built-in kinds and of those that packages add."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from elsewhen_files.documents import load_document
from elsewhen_files.hints import shown
from elsewhen_files.nodes import Node
from elsewhen_invariants.contract import NamedInvariant, invariant
from elsewhen_invariants.installed import hidden_by_built_in, installed_kind, raised, wrong_result, wrong_shape
from elsewhen_invariants.library import KINDS
from elsewhen_invariants.parameters import BadParameter, read_name, read_parameters
from elsewhen_invariants.verdicts import Invariant
from elsewhen_spi import InputError


def load_invariants(path: str | os.PathLike[str]) -> list[NamedInvariant]:
    """Return the invariants of one file, or of a folder's `.yaml` and `.yml` files, sorted by id."""
    declared: dict[str, tuple[NamedInvariant, Node]] = {}
    for file in _files(Path(path)):
        for entry in _entries(load_document(file).root):
            loaded, place = _read_declaration(entry), entry.find("id")
            if loaded.id in declared:
                first = declared[loaded.id][1]
                raise place.error(f"the id {shown(loaded.id)} is repeated; it is first at {first.path}:{first.line}")
            declared[loaded.id] = loaded, place
    if not declared:
        raise InputError("no invariant is declared here", path)
    return [declared[id][0] for id in sorted(declared)]


def _files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    try:
        children = sorted(path.iterdir())
    except OSError as error:
        raise InputError(f"the folder cannot be read: {error.strerror}", path) from None
    # Editors and macOS leave hidden companions, such as ._core.yaml, beside the real files.
    return [file for file in children if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith(".")]


def _entries(root: Node) -> list[Node]:
    if isinstance(root.content, dict):
        root = root.as_fields(["invariants"], ignore_prefix="x-")["invariants"]
    return [] if root.is_empty else root.as_list()


def _read_declaration(entry: Node) -> NamedInvariant:
    fields = entry.as_fields(["id", "version", "kind"], ["description", "params", "required_signals"])
    id, version = read_name(fields["id"]), read_name(fields["version"])
    signals = fields["required_signals"].as_list() if "required_signals" in fields else []
    built = _build(fields["kind"], fields.get("params") or Node({}, None, entry.path, entry.line, "params"))
    return attrs.evolve(
        built.requiring(*map(read_name, signals)),
        id=id,
        kind=fields["kind"].as_text(),
        version=version,
        description=fields["description"].as_text().strip() if "description" in fields else built.description,
    )


def _build(kind: Node, params: Node) -> NamedInvariant:
    name = kind.as_text()
    if name not in KINDS:
        return _configure(installed_kind(kind), kind, params)
    try:
        return _configure(KINDS[name], kind, params)
    except InputError as error:
        if hidden := hidden_by_built_in(name):
            raise InputError(error.cause + hidden, error.path, error.line) from None
        raise


def _configure(factory: Callable[..., Any], kind: Node, params: Node) -> NamedInvariant:
    if isinstance(factory, NamedInvariant):
        params.as_fields([])
        return factory
    broke = f"the kind {shown(kind.as_text())} broke"
    try:
        if problem := wrong_shape(factory, params):
            raise kind.error(f"the kind {shown(kind.as_text())} cannot be used: {problem}")
        built = factory(**read_parameters(factory, params))
    except BadParameter as error:
        raise params.find(error.parameter).error(error.cause) from None
    except InputError as error:
        raise (error if error.path is not None else params.error(error.cause)) from None
    except ValueError as error:
        raise params.error(f"the kind {shown(kind.as_text())} refuses its params: {raised(error)}") from None
    except (Exception, SystemExit) as error:
        raise kind.error(f"{broke}: {raised(error)}") from error
    if problem := wrong_result(built):
        raise kind.error(f"{broke}: {problem}")
    check: Invariant = built
    return invariant(check)
