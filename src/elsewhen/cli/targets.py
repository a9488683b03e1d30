"""From a TARGET on the command line to a subject."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from elsewhen.marks import Pin, marks_of
from elsewhen.scenario.loading import load_scenario
from elsewhen.world.core.sites import raising_site
from elsewhen.world.setup import ASSERTS_ARE_OFF, Subject
from elsewhen_files.hints import unknown
from elsewhen_invariants import Invariant, load_invariants
from elsewhen_invariants.signatures import signature_of
from elsewhen_spi import InputError

_PYTHON_TARGET = re.compile(r"(?P<file>.*\.py)(?:::?(?P<name>[^/\\]*))?", re.DOTALL)
_MODULE_TARGET = re.compile(r"(?P<module>[\w./]+)::?(?P<name>\w+)")


class Target(NamedTuple):
    subject: Subject
    keywords: Mapping[str, Any]
    """Keywords for `explore`: those of its `@ew.test`, and the invariants that were asked for."""
    file: str
    is_scenario: bool
    pins: tuple[Pin, ...] = ()


def load_target(text: str, invariants: Sequence[str] = ()) -> Target:
    """Load a scenario file or `file.py:function`. `invariants` are files or folders of declarations."""
    python = _PYTHON_TARGET.fullmatch(text)
    if python is None:
        if not os.path.exists(text) and (dotted := _MODULE_TARGET.fullmatch(text)):
            meant = f"{dotted['module'].replace('.', '/')}.py:{dotted['name']}"
            raise InputError(f"there is no such file; a function is named by its file, as in {meant}", text)
        return Target(load_scenario(text, invariants=invariants or None), {}, text, True)
    if sys.flags.optimize:
        raise InputError(ASSERTS_ARE_OFF, python["file"])
    subject, keywords, pins = _function(python["file"], python["name"])
    if invariants:
        own = keywords.get("invariants")
        own = getattr(subject, "default_invariants", ()) if own is None else own
        keywords["invariants"] = [*own, *declared_in(invariants)]
    return Target(subject, keywords, python["file"], False, pins)


def declared_in(paths: Sequence[str]) -> list[Invariant]:
    """Load the invariants of each file or folder."""
    return [invariant for path in paths for invariant in load_invariants(path)]


def file_of(text: str) -> str:
    """Return a target without its function."""
    python = _PYTHON_TARGET.fullmatch(text)
    return text if python is None else python["file"]


def relative(text: str) -> str:
    """Return a target as it was typed, but with no trace of where this machine keeps the project."""
    with suppress(ValueError):  # it is on another drive
        return os.path.relpath(text) if os.path.isabs(text) else text
    return text


def _function(file: str, name: str | None) -> tuple[Subject, dict[str, Any], tuple[Pin, ...]]:
    module = _import(file)
    subjects = [key for key, value in vars(module).items() if _looks_like_a_subject(value)]
    if not name:
        raise InputError(f"name a function too, as in {file}:{subjects[0] if subjects else 'my_subject'}", file)
    if not name.isidentifier():
        raise InputError(f"{name!r} is not a function's name; run methods and parametrized tests with pytest", file)
    if not hasattr(module, name):
        raise InputError(unknown("function", name, subjects), file)
    function = getattr(module, name)
    if not callable(function):
        raise InputError(f"{name} is not a function that takes a World", file)
    marks = marks_of(function)
    if marks is None:
        if problem := _refusal(function, None):
            raise InputError(f"{name} must take a World and nothing else: {problem}", file)
        return function, {}, ()
    if problem := _refusal(function):
        raise InputError(f"{name} needs fixtures ({problem}), so run it with pytest", file)
    if marks.wrapper is not function:
        raise InputError(f"{name} has other decorators above @ew.test, so run it with pytest", file)
    return marks.subject((), {}), dict(marks.keywords), marks.pins


def _looks_like_a_subject(value: object) -> bool:
    return inspect.isfunction(value) and (marks_of(value) is not None or "world" in signature_of(value).parameters)


def _refusal(function: Any, *args: object) -> str | None:
    try:
        signature_of(function).bind(*args)
    except (TypeError, ValueError) as error:
        return str(error)
    return None


def _import(file: str) -> ModuleType:
    if not os.path.isfile(file):
        raise InputError("this is a folder, not a file" if os.path.isdir(file) else "there is no such file", file)
    path = Path(os.path.abspath(file))
    try:
        return _execute(path, _make_importable(path))
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg}", error.filename or file, error.lineno) from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a sys.exit(0) at import must not read as a pass
        site = raising_site(error)
        place = "" if site is None or site.file.startswith("<") else f" at {site}"
        cause = f"importing it raised {type(error).__name__}{place}: {error}"
        raise InputError(cause.removesuffix(": "), file) from None


def _make_importable(path: Path) -> str:
    """Let the file import its siblings, its package and what is in . and ./src. Return its module's name."""
    root, parts = path.parent, [path.stem.replace(".", "_")]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [folder for folder in dict.fromkeys([str(root), os.getcwd()]) if folder not in sys.path]
    sys.path += [str(each) for each in (path.parent, Path.cwd() / "src") if each.is_dir() and str(each) not in sys.path]
    return ".".join(parts)


def _execute(path: Path, name: str) -> ModuleType:
    if "." in name:
        return importlib.import_module(name.removesuffix(".__init__"))
    while name in sys.modules or name in sys.stdlib_module_names:  # a file named queue.py must not replace queue
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
