"""Invariants declared in YAML, of the built-in kinds and of those that packages add."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from elsewhen_files.documents import load_document
from elsewhen_files.hints import shown, unknown
from elsewhen_files.nodes import Node
from elsewhen_invariants.contract import NamedInvariant, invariant
from elsewhen_invariants.library import KINDS
from elsewhen_invariants.parameters import BadParameter, read_name, read_parameters
from elsewhen_invariants.verdicts import Invariant
from elsewhen_spi import InputError

ENTRY_POINT_GROUP = "elsewhen.invariants"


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
    factory: Callable[..., Any] = KINDS.get(name) or _installed(kind)
    if isinstance(factory, NamedInvariant):
        params.as_fields([])
        return factory
    try:
        built = factory(**read_parameters(factory, params))
    except BadParameter as error:
        raise params.find(error.parameter).error(error.cause) from None
    except InputError as error:
        raise (error if error.path is not None else params.error(error.cause)) from None
    except ValueError as error:
        raise params.error(str(error)) from None
    except Exception as error:
        raise kind.error(f"the kind {shown(name)} broke: {type(error).__name__}: {error}") from error
    if not callable(built):
        raise kind.error(f"the kind {shown(name)} broke: it returned {built!r}, not an invariant")
    check: Invariant = built
    return invariant(check)


def _installed(kind: Node) -> Any:
    """Import only the package that offers this kind, so that a broken one harms no other."""
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    name, offered = kind.as_text(), entry_points(group=ENTRY_POINT_GROUP)
    points = {point.value: point for point in offered if point.name == name}
    if not points:
        raise kind.error(unknown("kind", name, {*KINDS, *offered.names}))
    if len(points) > 1:
        raise kind.error(f"the kind {shown(name)} is offered by both {' and '.join(sorted(points))}; uninstall one")
    ((source, point),) = points.items()
    try:
        return point.load()
    except Exception as error:
        cause = f"the kind {shown(name)} cannot be loaded from {source}: {type(error).__name__}: {error}"
        raise kind.error(cause) from error
