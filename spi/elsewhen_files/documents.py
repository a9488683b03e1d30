"""The one reader for YAML and JSON files."""

from __future__ import annotations

import os
from typing import Any, Literal, NamedTuple, TypeAlias

from elsewhen_files.json_syntax import NotJson, parse_json
from elsewhen_files.nodes import Node
from elsewhen_files.text import MAX_FILE_BYTES, PathLike, read_text
from elsewhen_spi.errors import InputError

__all__ = ["Document", "Node", "load_document", "parse_document"]

Syntax: TypeAlias = Literal["json", "yaml"]


class Document(NamedTuple):
    """A file's one value. Read `root` strictly with its `as_` methods or `structure`, or take the plain `value`."""

    path: str | None
    root: Node

    @property
    def value(self) -> Any:
        """A fresh copy, as plain JSON values."""
        return self.root.as_json()


def load_document(
    path: PathLike, *, limit: int = MAX_FILE_BYTES, syntax: Syntax | None = None, json_only: bool = False
) -> Document:
    """Read a file of at most `limit` bytes. See `parse_document` for the rest."""
    return parse_document(read_text(path, limit=limit), path, syntax=syntax, json_only=json_only)


def parse_document(
    text: str, path: PathLike | None = None, *, syntax: Syntax | None = None, json_only: bool = False
) -> Document:
    """Parse decoded text.

    Unless `syntax` says which, it is JSON if `path` ends in `.json` or the text is valid JSON, and otherwise YAML 1.1.
    `json_only` refuses what only YAML can say: merge keys, keys that are not text, unquoted dates, NaN and infinity.
    """
    name = None if path is None else os.fspath(path)
    if syntax is None and name is not None and name.lower().endswith(".json"):
        syntax = "json"
    if text.startswith("```"):
        raise InputError("this is a Markdown code fence; delete the lines that begin with ```", name, 1)
    root = _parse(text, name, syntax, json_only) if text.strip() else None
    if root is None:
        raise InputError("the document is empty", name, 1)
    return Document(name, root)


def _parse(text: str, path: str | None, syntax: Syntax | None, json_only: bool) -> Node | None:
    if syntax != "yaml":
        try:
            return parse_json(text, path)
        except NotJson:
            if syntax == "json":
                raise
    from elsewhen_files.yaml_syntax import parse_yaml  # JSON files do not pay for PyYAML's import

    return parse_yaml(text, path, json_only=json_only)
