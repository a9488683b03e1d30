"""Generate docs/reference.md from the docstrings. Run `python -m tools.reference` after changing a public name.

The text above the page's marker is written by hand, and is kept.
"""

from __future__ import annotations

import ast
import enum
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from elsewhen.adapters.net.api import Net
from elsewhen.adapters.recorder import Recorder
from elsewhen.adapters.services.deployments import Deployment
from elsewhen.genome.catalogue import KnownFailure
from elsewhen.postconditions.spec.reports import CheckResult
from elsewhen.search.results.reports import Bounds, Coverage
from elsewhen.world.draw_files import DrawList
from elsewhen.world.events.operations import OpenOperation
from tests.promises.surface import INTERNAL, MODULES, PROMISED, constructor

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
MARKER = "<!-- `python -m tools.reference` writes the rest of this page. -->\n"
RETURNED = (Bounds, CheckResult, Coverage, Deployment, DrawList, KnownFailure, Net, OpenOperation)
WIDTH = 110


@attrs.frozen
class Entry:
    """One public name. A field has a type and no signature."""

    name: str
    doc: str
    signature: str = ""
    type: str = ""
    members: tuple[Entry, ...] = ()


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("elsewhen")


@cache
def assignments(home: ModuleType | type) -> dict[str, Entry]:
    """Return what a module's or a class's body assigns. Python drops the string after each, so it is read here."""
    tree: Any = ast.parse(inspect.getsource(home))
    body = tree.body[0].body if inspect.isclass(home) else tree.body
    found = {}
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            text = getattr(following.value, "value", "") if isinstance(following, ast.Expr) else ""
            written = ast.unparse(node.annotation) if isinstance(node, ast.AnnAssign) else ""
            found[name] = Entry(name, inspect.cleandoc(text) if isinstance(text, str) else "", type=written)
    return found


def signature(name: str, function: Callable[..., Any], only: set[str] | None = None) -> str:
    """Write it as the source does. A generated constructor gets no types, since its fields have them."""
    whole = inspect.signature(function)
    is_written = not inspect.unwrap(function).__code__.co_filename.startswith("<")
    parts, last = [], None
    for each in whole.parameters.values():
        if each.name in ("self", "cls", "_cls") or (only and each.name not in only):
            continue
        if last is each.POSITIONAL_ONLY and each.kind is not last:
            parts.append("/")
        if each.kind is each.KEYWORD_ONLY and last not in (each.KEYWORD_ONLY, each.VAR_POSITIONAL):
            parts.append("*")
        last = each.kind
        text = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "") + each.name
        is_typed = is_written and isinstance(each.annotation, str)
        text += f": {each.annotation}" * is_typed
        if each.default is not each.empty:
            text += (" = " if is_typed else "=") + shown(each.default)
        parts.append(text)
    parts += ["/"] * (last is inspect.Parameter.POSITIONAL_ONLY)
    returns = whole.return_annotation
    has_result = isinstance(returns, str) and function.__name__ not in ("__init__", "__new__")
    start = f"{'async ' * inspect.iscoroutinefunction(function)}{name}("
    end = ")" + f" -> {returns}" * has_result
    line = start + ", ".join(parts) + end
    return line if len(line) <= WIDTH else start + "".join(f"\n    {part}," for part in parts) + f"\n{end}"


def shown(default: object) -> str:
    if isinstance(default, enum.Enum):
        return f"{type(default).__name__}.{default.name}"
    if inspect.isclass(default):
        return default.__name__
    return repr(default) if isinstance(default, int | float | str | tuple | dict | None) else "..."


def members_of(cls: type, listed: set[type]) -> Iterator[Entry]:
    """Yield a class's fields and methods, without those that a base in the reference already has."""
    ours = [each for each in reversed(cls.__mro__) if is_ours(each)]
    inherited = {name for base in cls.__mro__[1:] if base in listed for name in dir(base)}
    found: dict[str, Entry] = {}
    for each in ours:
        found |= assignments(each)
        for name, member in vars(each).items():
            if isinstance(member, property | cached_property):
                getter: Any = member.fget if isinstance(member, property) else member.func
                found[name] = Entry(name, inspect.getdoc(getter) or "", type=getter.__annotations__.get("return", ""))
            elif not name.startswith("_") and inspect.isfunction(function := getattr(member, "__func__", member)):
                found[name] = Entry(name, inspect.getdoc(function) or "", signature(name, function))
    public = PROMISED.get(cls.__name__) or set(found) - INTERNAL - inherited
    yield from (entry for name, entry in found.items() if name in public and not name.startswith("_"))


def entry_of(name: str, value: Any, listed: set[type]) -> Entry:
    if inspect.isclass(value) and is_ours(value):
        builder = None if value in RETURNED else constructor(value)
        call = signature(name, builder, PROMISED.get(name)) if builder else ""
        written = ast.get_docstring(ast.parse(inspect.getsource(value)).body[0])  # `__doc__` may be generated
        return Entry(name, written or "", call, members=tuple(members_of(value, listed)))
    if inspect.ismodule(value):
        return Entry(name, f"The module [`{value.__name__}`](#{value.__name__}).")
    if inspect.isfunction(function := inspect.unwrap(value) if callable(value) else value):
        return Entry(
            name, inspect.getdoc(value) or "", signature(name, value if inspect.isfunction(value) else function)
        )
    homes = [module for path, module in sorted(sys.modules.items()) if path.startswith("elsewhen")]
    found = (assignments(home).get(name) for home in homes if vars(home).get(name) is value)
    return next(filter(None, found), Entry(name, ""))


def sections() -> Iterator[tuple[str, str, list[Entry]]]:
    """Yield each heading, the text under it, and the names that no earlier section has."""
    groups = [
        (module.__name__, inspect.getdoc(module), {name: getattr(module, name) for name in module.__all__})
        for module in map(import_module, MODULES)
    ]
    groups.append((Recorder.__module__, inspect.getdoc(inspect.getmodule(Recorder)), {"Recorder": Recorder}))
    groups.append(("Returned objects", "Calls return these. Do not import them.", {c.__name__: c for c in RETURNED}))
    listed = {value for _, _, names in groups for value in names.values() if inspect.isclass(value)}
    seen: set[int] = set()
    for heading, text, names in groups:
        new = sorted((name for name in names if id(names[name]) not in seen), key=lambda name: (name.lower(), name))
        seen |= set(map(id, names.values()))
        if again := ", ".join(f"`{name}`" for name in sorted(names) if name not in new):
            text = f"{text}\n\nIt also has these, which are described above: {again}."
        yield heading, text or "", [entry_of(name, names[name], listed) for name in new]


def as_markdown(entry: Entry, heading: str) -> Iterator[str]:
    yield heading
    if entry.signature:
        yield f"```signature\n{entry.signature}\n```"
    yield entry.doc
    if fields := [member for member in entry.members if not member.signature]:
        rows = [[f"`{field.name}`", f"`{field.type}`" * bool(field.type), field.doc] for field in fields]
        lines = (" | ".join(re.sub(r"\s+", " ", cell).replace("|", r"\|") for cell in row) for row in rows)
        yield "| Field | Type | Meaning |\n|---|---|---|\n" + "\n".join(f"| {line} |" for line in lines)
    for method in entry.members:
        if method.signature:
            yield from as_markdown(method, f"#### `{entry.name}.{method.name}`")


def page() -> str:
    parts = [PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER.rstrip()]
    for heading, text, entries in sections():
        parts += [f"## {heading}", text]
        parts += [part for entry in entries for part in as_markdown(entry, f"### `{entry.name}`")]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
