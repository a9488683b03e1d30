"""Noticing that a module is not as a worker would import it, since a fixture or a `conftest.py` has changed it."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

from elsewhen.world.core.sites import is_users

_DEPTH, _MOST_ITEMS = 4, 200
_VALUE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "pathlib._local")


class Differs(Exception):
    pass


class SameModules:
    """Unpickling it raises `Differs` if a module of the user's, which `needed` imports, is otherwise there."""

    def __init__(self, needed: object) -> None:
        self._needed = needed

    def __reduce__(self) -> tuple[Callable[..., None], tuple[object, ...]]:
        return _compare, (self._needed, {name: _state(module) for name, module in _users_modules().items()})


def _compare(needed: object, states: dict[str, dict[str, object]]) -> None:
    for module, imported in _users_modules().items():
        here = _state(imported)
        there = states.get(module, here)
        for name in sorted(here.keys() | there.keys()):
            if here.get(name) != there.get(name):
                raise Differs(f"{module}.{name} has another value in a worker, which imports it afresh")


def _users_modules() -> dict[str, ModuleType]:
    modules = ((name, module) for name, module in list(sys.modules.items()) if type(module) is ModuleType)
    return {name: module for name, module in modules if _is_users(module) and name != "__main__"}


def _is_users(module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and is_users(file)


def _state(owner: object, depth: int = _DEPTH) -> dict[str, object]:
    """Leave out what importing and pytest add: submodules, and names such as `__cached__` and `@pytest_ar`."""
    named = ((name, value) for name, value in _attributes(owner) if not str(name).startswith(("__", "@")))
    return {name: _outline(value, depth) for name, value in named if type(value) is not ModuleType}


def _attributes(owner: object) -> Iterator[tuple[str, object]]:
    if type(owner).__dictoffset__:
        yield from vars(owner).items()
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
