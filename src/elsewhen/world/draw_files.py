"""Draw lists as files: a JSON array of draws, or a versioned object that can also carry the seed."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeGuard, cast

import attrs

from elsewhen_files.documents import Node
from elsewhen_files.hints import shown, unknown
from elsewhen_files.output import write_atomically
from elsewhen_files.text import PathLike
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import check_draws

FORMAT = 1

_WRITTEN = 'ew.FaultDraw("crash", process="worker")'
_OPTIONAL = tuple(name for name in attrs.fields_dict(FaultDraw) if name != "kind")


class DrawList(NamedTuple):
    """What `replay` needs besides the subject. `seed` is None if the file gives none."""

    draws: tuple[FaultDraw, ...]
    """The draws, in order."""
    seed: int | None = None
    """Their seed."""


def with_seed(draws: Iterable[FaultDraw] | DrawList, seed: int | None) -> tuple[tuple[FaultDraw, ...], int]:
    """Check a caller's draws, which may be a file's. A seed that was given outranks the file's."""
    listed, saved = draws if isinstance(draws, DrawList) else (draws, None)
    return tuple(check_draws(listed)), (saved or 0) if seed is None else seed


def read_written(text: str) -> DrawList:
    """Read draws that are written in Python, as in a pin. Nothing in the text is run."""
    try:
        body = ast.parse(f"[\n{text.strip().removeprefix('@')}\n]", mode="eval").body
        items, seed = _items(body), None
        if len(items) == 1 and _is_call(pin := items[0], "pin"):
            items, seed = pin.args, _seed_of(pin)
        elif len(items) == 1 and isinstance(items[0], ast.List):
            items = items[0].elts
        return DrawList(tuple(map(_written_draw, items)), seed)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise InputError(f"expected draws such as {_WRITTEN}, with commas between them, not {shown(text)}") from None


def _items(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.List):
        raise ValueError
    return node.elts


def _seed_of(pin: ast.Call) -> int | None:
    keywords = _keywords(pin)
    seed = keywords.pop("seed", None)
    if keywords:
        raise InputError(unknown("keyword", next(iter(keywords)), ["seed"]))
    if seed is not None:
        _check_seed(seed)
    return cast("int | None", seed)


def _check_seed(seed: object) -> None:
    if isinstance(seed, bool) or not isinstance(seed, int):
        raise InputError(f"a seed must be an integer, not {seed!r}")


def _written_draw(node: ast.expr) -> FaultDraw:
    if not _is_call(node, "FaultDraw"):
        raise ValueError
    kind = dict(zip(["kind"] * bool(node.args), map(ast.literal_eval, node.args), strict=True))
    return FaultDraw.from_json(dict(**kind, **_keywords(node)))


def _is_call(node: ast.expr, name: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name


def _keywords(call: ast.Call) -> dict[str, Any]:
    if any(each.arg is None for each in call.keywords):
        raise ValueError
    return {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}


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
    """Write draws and their seed to a JSON file, which `load_draws` and the commands read.

    The file is written atomically, one draw to a line so that it reads well in a diff.
    """
    _check_seed(seed)
    lines = [f"\n    {json.dumps(draw.to_json(), ensure_ascii=False)}" for draw in check_draws(draws)]
    listed = ",".join(lines) + ("\n  " if lines else "")
    write_atomically(path, f'{{\n  "version": {FORMAT},\n  "seed": {seed},\n  "draws": [{listed}]\n}}\n')
