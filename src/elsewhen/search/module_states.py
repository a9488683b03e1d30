"""What a module holds, as plain data that is the same in any process which holds the same."""

from __future__ import annotations

import ast
import linecache
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

from elsewhen.world.core.sites import is_ours, is_stdlib, is_users

State: TypeAlias = dict[str, object]

_DEPTH, _MOST_ITEMS = 4, 200
_VALUE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "pathlib._local")
_PLAIN = frozenset((bool, int, float, str, bytes))
_OF_THE_RUNNER = ("__main__", "__mp_main__", "sys", "_pytest", "pytest", "hypothesis", "time_machine")
"""These note whether pytest is running, or how else a process was started."""


def loaded_modules() -> dict[str, ModuleType]:
    modules = ((name, module) for name, module in list(sys.modules.items()) if type(module) is ModuleType)
    return {name: module for name, module in modules if name.partition(".")[0] not in _OF_THE_RUNNER}


def is_pythons(module: ModuleType) -> bool:
    return not isinstance(file := vars(module).get("__file__"), str) or is_stdlib(file)


def state_of(module: ModuleType) -> State:
    """A library's own workings differ with use. So only its plain public values count, and stand-ins for its code."""
    if _is_users(module):
        return _state(module)
    has_settings = not is_pythons(module) and not is_ours(vars(module)["__file__"])
    state: State = {}
    for name, value in list(vars(module).items()):
        if type(value) in _PLAIN:
            if has_settings and not str(name).startswith("_"):
                state[name] = repr(value) if type(value) is float else value
        elif _is_stand_in(value):
            state[name] = [_outline(value, 0)]
        elif issubclass(type(value), type) and vars(value).get("__module__") == vars(module).get("__name__"):
            members = list(vars(value).items())
            state |= {f"{name}.{key}": [_outline(each, 0)] for key, each in members if _is_stand_in(each)}
    return state


def may_vary(module: ModuleType, name: str, values: Iterable[object]) -> bool:
    """Whether these are a library's plain values for a name that it does not spell out, as with `ROOT = id(None)`."""
    if _is_users(module) or any(type(value) is list for value in values):
        return False
    try:
        statements = ast.parse("".join(linecache.getlines(vars(module)["__file__"]))).body
    except (SyntaxError, ValueError):
        return True
    given = list(_assigned(statements, name))
    return not given or any(isinstance(part, ast.Name) for value in given for part in ast.walk(value))


def _assigned(nodes: Iterable[ast.AST], name: str) -> Iterator[ast.expr]:
    """Yield each expression that importing may assign to a global."""
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                yield node.value
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _assigned(ast.iter_child_nodes(node), name)


def _is_stand_in(value: Any) -> bool:
    """Whether it is a mock, or something of the user's that can be called."""
    cls = type(value)
    if cls is staticmethod or cls is classmethod:
        return _is_stand_in(value.__func__)
    if cls is FunctionType:
        return is_users(value.__code__.co_filename) or "_mock_children" in vars(value)
    home = vars(value if issubclass(cls, type) else cls).get("__module__")
    if home == "unittest.mock":
        return "_mock_return_value" in dir(cls)
    return type(home) is str and callable(value) and _is_users(sys.modules.get(home))


def _is_users(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and is_users(file)


def _state(owner: object, depth: int = _DEPTH) -> State:
    """Leave out what importing and pytest add: submodules, and names such as `__cached__` and `@pytest_ar`."""
    named = ((name, value) for name, value in _attributes(owner) if not str(name).startswith(("__", "@")))
    return {name: _outline(value, depth) for name, value in named if type(value) is not ModuleType}


def _attributes(owner: object) -> Iterator[tuple[str, object]]:
    if type(owner).__dictoffset__:
        yield from list(vars(owner).items())
    for cls in () if issubclass(type(owner), type | ModuleType) else type(owner).__mro__:
        for name, slot in vars(cls).items():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):  # it has no value
                    yield name, slot.__get__(owner)


def _outline(value: Any, depth: int) -> object:
    """Plain data that is the same in any process. It calls only built-in methods, so that no lazy object is woken."""
    cls = type(value)
    if value is None or cls in (bool, int, str, bytes):
        return cls.__name__, value
    if cls is float or cls.__module__ in _VALUE_MODULES:
        return repr(value)
    if cls is FunctionType:
        return value.__module__, value.__qualname__
    if issubclass(cls, Enum):
        return cls.__qualname__, value._name_
    is_class = issubclass(cls, type)
    own = value if is_class else cls
    if not depth:
        return own.__qualname__
    is_open = cls is SimpleNamespace or _is_users(sys.modules.get(own.__module__))
    return own.__qualname__, _items(value, depth), _state(value, depth - 1) if is_open else None


def _items(value: Any, depth: int) -> object:
    base: Any = next(
        (each for each in (dict, list, tuple, deque, set, frozenset) if issubclass(type(value), each)), None
    )
    if base is None:
        return None
    size = base.__len__(value)
    if base is dict:
        items = islice(dict.items(value), _MOST_ITEMS)
        return size, [(_outline(key, depth - 1), _outline(each, depth - 1)) for key, each in items]
    outlines = [_outline(item, depth - 1) for item in islice(base.__iter__(value), _MOST_ITEMS)]
    if base in (set, frozenset):
        return sorted(map(repr, outlines)) if size <= _MOST_ITEMS else size
    return size, outlines
