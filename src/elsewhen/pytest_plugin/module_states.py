"""Noticing that a module is not as a worker would import it, since a fixture or a `conftest.py` has changed it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from elsewhen.world.core.sites import is_users

_DEPTH, _MOST_ITEMS = 4, 200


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
    named = ((name, value) for name, value in vars(owner).items() if not str(name).startswith(("__", "@")))
    return {name: _outline(value, depth) for name, value in named if type(value) is not ModuleType}


def _outline(value: Any, depth: int) -> object:
    """Plain data that is the same in any process. It goes by exact types, so that no lazy object is woken."""
    cls = type(value)
    if value is None or cls in (bool, int, str, bytes):
        return cls.__name__, value
    if cls is float:
        return value.hex()
    if cls is FunctionType:
        return value.__module__, value.__qualname__
    if depth and cls is dict:
        return [_outline(item, depth) for item in islice(value.items(), _MOST_ITEMS)]
    if depth and cls in (list, tuple):
        return len(value), [_outline(item, depth - 1) for item in value[:_MOST_ITEMS]]
    if depth and cls in (set, frozenset):
        return sorted(repr(_outline(item, depth - 1)) for item in value) if len(value) < _MOST_ITEMS else len(value)
    is_class = issubclass(cls, type)
    own = value if is_class else cls
    if depth and _is_users(sys.modules.get(own.__module__)) and (is_class or cls.__dictoffset__):
        return own.__qualname__, _state(value, depth - 1)
    return own.__qualname__
