"""The kinds of invariant that packages add, and what is wrong with one that cannot be used."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from elsewhen_files.hints import nearest, shown, unknown
from elsewhen_files.nodes import Node
from elsewhen_invariants.library import KINDS
from elsewhen_invariants.signatures import signature_of

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint, EntryPoints

ENTRY_POINT_GROUP = "elsewhen.invariants"

_REGISTER = f'list it under [project.entry-points."{ENTRY_POINT_GROUP}"] in its package, and install that again'
_SHAPE = "a kind takes its params as keywords, and returns a function of the store"


def installed_kind(kind: Node) -> Callable[..., Any]:
    """Import only the package that offers this kind, so that a broken one harms no other."""
    name = kind.as_text()
    points = {point.value: point for point in _entry_points(group=ENTRY_POINT_GROUP, name=name)}
    if not points:
        raise kind.error(_not_offered(name))
    if len(points) > 1:
        raise kind.error(f"the kind {shown(name)} is offered by both {' and '.join(sorted(points))}; uninstall one")
    ((source, point),) = points.items()
    start = f"the kind {shown(name)} cannot be loaded from {source}"
    try:
        factory: Callable[..., Any] = point.load()
    except (Exception, SystemExit) as error:
        raise kind.error(f"{start}: {_why_not_loaded(point, error)}") from error
    if inspect.ismodule(factory):
        raise kind.error(f"{start}: that is a module; name a function in it, as in {source}:{name}")
    if not callable(factory):
        raise kind.error(f"{start}: that is {factory!r}, not a function; {_SHAPE}")
    return factory


def hidden_by_built_in(name: str) -> str:
    """Return words to add to an error about a built-in kind's params, if a package has a kind of that name too."""
    sources = sorted(point.value for point in _entry_points(group=ENTRY_POINT_GROUP, name=name))
    return f" (this is the built-in kind, which hides {sources[0]}; give that another name)" if sources else ""


def wrong_shape(factory: Callable[..., Any], params: Node) -> str | None:
    """Say why a kind cannot be called with keywords from a file, if it cannot."""
    if inspect.iscoroutinefunction(factory):
        return f"it is async; {_SHAPE}"
    given = params.content if isinstance(params.content, dict) else {}
    for place, parameter in enumerate(signature_of(factory).parameters.values()):
        is_missing = parameter.default is parameter.empty and parameter.name not in given
        is_store = parameter.name == "store" or str(parameter.annotation).rstrip("'>").endswith("EventStore")
        if place == 0 and is_missing and is_store:
            return f"it takes the store itself; {_SHAPE}. One with no params can be put under @ew.invariant instead"
        if parameter.kind is parameter.POSITIONAL_ONLY and (is_missing or parameter.name in given):
            return f"its parameter {shown(parameter.name)} is positional-only; {_SHAPE}"
        if parameter.kind is parameter.VAR_KEYWORD and given.keys() - signature_of(factory).parameters.keys():
            return f"params are never passed as **{parameter.name}; name each in its signature, so that it is checked"
    return None


def wrong_result(built: object) -> str | None:
    """Say why what a kind returned is no invariant, if it is not."""
    if not callable(built):
        return f"it returned {built!r}, not an invariant; {_SHAPE}"
    if inspect.iscoroutinefunction(built):
        return "it returned an async function, and an invariant is a plain one"
    try:
        signature_of(built).bind(None)
    except TypeError as error:
        return f"the function that it returned must take the store and nothing else ({error})"
    except ValueError:  # it has no signature to read
        pass
    return None


def raised(error: BaseException) -> str:
    """Word an error with the innermost line behind it, outside Python's own library."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):  # whose text has its place
        return text
    pythons, ours = os.path.dirname(os.__file__), os.path.dirname(__file__)
    for entry in reversed(traceback.extract_tb(error.__traceback__)):
        is_pythons = entry.filename.startswith(pythons) and "site-packages" not in entry.filename
        if not is_pythons and not entry.filename.startswith(("<", ours)):
            return f"{text} (at {os.path.basename(entry.filename)}:{entry.lineno})"
    return text


def _entry_points(**selection: str) -> EntryPoints:
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    return cast("EntryPoints", entry_points(**selection))  # Python 3.11 types a call with no keywords otherwise


def _not_offered(name: str) -> str:
    for point in _entry_points(name=name):
        if nearest(point.group, [ENTRY_POINT_GROUP]):
            where = f"the entry point group {shown(point.group)}"
            return f"unknown kind {shown(name)}: {point.value} is in {where}, and must be in {ENTRY_POINT_GROUP!r}"
    if ":" in name or "." in name:
        return f"unknown kind {shown(name)}: a kind is given by name, not by import path; {_REGISTER}"
    cause = unknown("kind", name, {*KINDS, *_entry_points(group=ENTRY_POINT_GROUP).names})
    return f"{cause}{'' if cause.endswith(('?', '.')) else '.'} If it is your own, {_REGISTER}"


def _why_not_loaded(point: EntryPoint, error: BaseException) -> str:
    if not point.pattern.match(point.value):
        return "that is not of the form module:function"
    if isinstance(error, ModuleNotFoundError) and f"{point.module}.".startswith(f"{error.name}."):
        return f"there is no module {shown(str(error.name))}; correct the entry point, or add the module to its package"
    is_lookup = not any(frame.f_code.co_name == "<module>" for frame, _ in traceback.walk_tb(error.__traceback__))
    if isinstance(error, AttributeError) and is_lookup:
        names = [name for name in dir(error.obj) if not name.startswith("_") and callable(getattr(error.obj, name))]
        return unknown("function", str(error.name), names)
    return f"{raised(error)}, while importing {point.module}"
