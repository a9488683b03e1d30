"""Which values can be put into words without changing the world.

A model's `__str__` may run a query. A searched world, whose logs nobody formats, would not, so a told one must not.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import Any

_ATOMS = frozenset({str, bytes, bytearray, int, float, complex, bool, type(None), type, range})
_COLLECTIONS = frozenset({tuple, list, set, frozenset})
_VALUE_MODULES = frozenset({"datetime", "decimal", "fractions", "uuid", "pathlib", "ipaddress"})
_MOST_PARTS = 2_000


class _Unshown(str):
    def __repr__(self) -> str:
        return str.__str__(self)


def is_inert(value: object) -> bool:
    waiting, seen = [value], set[int]()
    while waiting:
        each = waiting.pop()
        if id(each) in seen or type(each) in _ATOMS:
            continue
        seen.add(id(each))
        if (parts := _parts(each)) is None or len(seen) > _MOST_PARTS:
            return False
        waiting += parts
    return True


def stand_in(value: Any, depth: int = 3) -> Any:
    """Return the value, with the name of its class in place of each part that is not inert."""
    if is_inert(value):
        return value
    if depth and type(value) is dict:
        return {stand_in(key, 0): stand_in(each, depth - 1) for key, each in value.items()}
    if depth and type(value) in (tuple, list):
        return type(value)(stand_in(each, depth - 1) for each in value)
    return _Unshown(f"<{type(value).__name__}>")


def _parts(value: Any) -> Iterable[object] | None:
    """What a value's words are made from, or None if its class may do anything."""
    cls = type(value)
    if cls in _COLLECTIONS:
        return list(value)
    if cls is dict:
        return [*value, *value.values()]
    if cls.__module__.partition(".")[0] in _VALUE_MODULES:
        return ()
    wording = {_definer(cls, "__str__").__module__, _definer(cls, "__repr__").__module__}
    if issubclass(cls, BaseException):
        return value.args if wording == {"builtins"} else [*value.args, *vars(value).values()]
    if issubclass(cls, enum.Enum) and wording <= {"builtins", "enum"}:
        return [value._value_]
    return () if wording == {"builtins"} and issubclass(cls, str | int | float) else None


def _definer(cls: type, name: str) -> type:
    return next(base for base in cls.__mro__ if name in vars(base))
