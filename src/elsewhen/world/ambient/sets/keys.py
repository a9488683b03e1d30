"""Sort keys for the elements of sets that are the same in every interpreter, and whether their hashes are."""

from __future__ import annotations

import contextlib
import datetime as dt
import gc
import itertools
import weakref
from collections.abc import Iterable
from decimal import Decimal
from numbers import Number
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, TypeAlias

from elsewhen.world.compat.set_layout import original

Key: TypeAlias = tuple[Any, ...]
"""A kind, then plain values of the types that go with that kind, so any two keys can be compared."""

_NONE, _NUMBER, _TEXT, _BYTES, _TIME, _TUPLE, _SET, _PATH, _OBJECT, _UNKNOWN = range(10)
_LARGE = 2**24
"""A number beyond this that a `__hash__` brings from nowhere may be an address, or a string's hash."""
_NESTING = 40
_BREADTH = 50
_WRITTEN_IN_C = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_iterate_set, _iterate_frozenset = original(set, "__iter__"), original(frozenset, "__iter__")
_EPOCH = dt.datetime.min


def natural(items: Any) -> Any:
    """Return the interpreter's own iterator over a set."""
    return _iterate_set(items) if issubclass(type(items), set) else _iterate_frozenset(items)


class Keys:
    """One world's keys."""

    __slots__ = ("_details", "hashed", "varies")

    def __init__(self) -> None:
        self.varies = False
        """Set when `of` meets something whose hash differs between interpreters."""
        self.hashed: list[object] | None = None
        """While a `__hash__` is being watched, what it has passed to `hash`."""
        self._details: dict[tuple[int, int], tuple[Any, Key]] = {}

    def hash_varies(self, item: object) -> bool:
        self.varies = False
        self.of(item)
        return self.varies

    def of(self, item: Any, room: int = _NESTING) -> Key:
        """Return a key made of what the item's hash is made of. An address adds nothing to it."""
        cls = type(item)
        hasher: Any = cls.__hash__
        if (plain := _plain(item, hasher)) is not None:
            self.varies |= plain[1]
            return plain[0]
        if room and hasher is tuple.__hash__:
            return _TUPLE, *[self.of(part, room - 1) for part in tuple.__iter__(item)]
        if room and hasher is frozenset.__hash__:
            return _SET, *sorted([self.of(part, room - 1) for part in natural(item)])
        if room and hasher is weakref.ref.__hash__:
            target = weakref.ref.__call__(item)
            return (_NONE,) if target is None else self.of(target, room - 1)
        if room and hasher is not None and not isinstance(hasher, WrapperDescriptorType):
            return _OBJECT, cls.__qualname__, *self._watch(item, room - 1)
        self.varies = True
        return _OBJECT, _name(item)

    def _watch(self, item: object, room: int) -> list[Key]:
        outer, varied = self.hashed, self.varies
        passed: list[Any] = []
        self.hashed = passed
        try:
            result = type(item).__hash__(item)
            self.hashed = None
            explained = abs(result) < _LARGE or (bool(passed) and result == hash(passed[-1]))
        except Exception:  # it could be hashed when it went in
            explained, passed = False, []
        finally:
            self.hashed = outer
        self.varies = varied or not explained
        if not passed and explained:
            return [(_NUMBER, int(result))]
        parts = [part for value in passed for part in (value if type(value) is tuple else (value,))]
        if any(map(_is_large, parts)):
            values = _attributes(item)
            own = {id(part) for value in values for part in (value if type(value) is tuple else (value,))}
            kept = [part for part in parts if not _is_large(part) or (id(part) in own and part != id(item))]
            self.varies |= len(kept) < len(parts)
            parts = kept
        return [self.of(part, room) for part in parts]

    def detail(self, item: Any, depth: int) -> Key:
        """Tell apart items with one key by their attributes, as first seen: an unchanged set keeps its order."""
        hasher: Any = type(item).__hash__
        if hasher is tuple.__hash__ or hasher is frozenset.__hash__:
            if issubclass(type(item), tuple):
                return _TUPLE, *[self.detail(part, depth) for part in tuple.__iter__(item)]
            return _SET, *sorted([self.detail(part, depth) for part in natural(item)])
        if issubclass(type(item), weakref.ref):
            item = weakref.ref.__call__(item)
        holder, key = self._details.get((id(item), depth), (None, ()))
        if holder is None or holder() is not item:
            key = _describe(item, depth)
            self._details[id(item), depth] = weakref.ref(item) if type(item).__weakrefoffset__ else lambda: item, key
        return key


def is_dead(item: Any) -> bool:
    return issubclass(type(item), weakref.ref) and weakref.ref.__call__(item) is None


def _is_large(value: Any) -> bool:
    return type(value) is int and abs(value) >= _LARGE


def _plain(item: Any, hasher: object) -> tuple[Key, bool] | None:
    """Return the key of a value that has no parts, and whether its hash varies."""
    if hasher is str.__hash__:
        text = str.__str__(item)
        return (_TEXT, text), bool(text)
    if hasher is int.__hash__:
        return (_NUMBER, int.__int__(item)), False
    if item is None:
        return (_NONE,), True  # on Python 3.11; the others follow, so that all give one order
    if hasher is object.__hash__ or hasher is tuple.__hash__:
        return None
    if hasher is bytes.__hash__:
        data = bytes.__bytes__(item)
        return (_BYTES, data), bool(data)
    if hasher is dt.datetime.__hash__:
        offset = dt.datetime.utcoffset(item)
        since = dt.datetime.combine(dt.datetime.date(item), dt.datetime.time(item)) - _EPOCH
        return (_TIME, (since - (offset or dt.timedelta())) // dt.timedelta.resolution), offset is None
    if hasher is dt.date.__hash__:
        return (_TIME, (item.toordinal() - 1) * 86_400_000_000), True
    if hasher is dt.time.__hash__:
        return _plain(dt.datetime.combine(_EPOCH, item), dt.datetime.__hash__)
    if hasher is dt.timedelta.__hash__ or hasher is dt.timezone.__hash__:
        span = item if hasher is dt.timedelta.__hash__ else item.utcoffset(None)
        return (_TIME, dt.timedelta.__floordiv__(span, dt.timedelta.resolution)), False
    if hasher is PurePath.__hash__:
        return (_PATH, *item.parts), True
    if hasher is range.__hash__:
        return (_TUPLE, (_NUMBER, item.start), (_NUMBER, item.stop), (_NUMBER, item.step)), not item[1:]
    module = getattr(hasher, "__module__", None)
    if (isinstance(hasher, WrapperDescriptorType) or module == "fractions") and issubclass(type(item), Number):
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):
            number = complex(item)
            if number != number:  # NaN hashes by address
                return (_UNKNOWN,), True
            exact = (str(item),) if type(item) is Decimal else ()
            return (_NUMBER, number.real, number.imag, *exact), False
    return None


def _name(item: Any) -> str:
    """A module's name is left out of others', because `__main__` has another in a worker."""
    cls = type(item)
    if cls is MethodType:
        return _name(item.__func__)
    if cls is FunctionType or cls is BuiltinFunctionType or issubclass(cls, type):
        return str(item.__qualname__)
    return cls.__qualname__


def _describe(item: Any, depth: int) -> Key:
    """Return a key from what an object holds, down to some depth."""
    cls = type(item)
    if (plain := _plain(item, cls.__hash__)) is not None:
        return plain[0]
    if issubclass(cls, type | ModuleType):
        name = item.__module__ if issubclass(cls, type) else vars(item).get("__name__")
        return _OBJECT, _name(item), (_TEXT, str(name).replace("__mp_main__", "__main__"))
    if not depth:
        return _OBJECT, _name(item)
    if issubclass(cls, set | frozenset):
        members = [*itertools.islice(natural(item), _BREADTH + 1)]
        return _SET, *sorted([_describe(member, depth - 1) for member in members if len(members) <= _BREADTH])
    parts = [_describe(part, depth - 1) for part in itertools.islice(_contents(item), _BREADTH)]
    return _OBJECT, _name(item), *parts


def _contents(item: Any) -> Iterable[object]:
    cls = type(item)
    if cls is FunctionType:
        cells = [value for cell in item.__closure__ or () for value in gc.get_referents(cell)]
        return [item.__code__.co_firstlineno, *(item.__defaults__ or ()), *cells, item.__code__.co_filename]
    if cls is MethodType or cls is BuiltinFunctionType:
        return [item.__self__]
    if issubclass(cls, dict):
        return itertools.chain.from_iterable([*itertools.islice(dict.items(item), _BREADTH)])
    for sequence in (list, tuple):
        if issubclass(cls, sequence):
            return sequence.__iter__(item)
    values = _attributes(item)
    if not values and not cls.__dictoffset__:  # written in C
        return gc.get_referents(item)
    large = [value for value in values if issubclass(type(value), int) and abs(value) >= _LARGE]
    if large:  # its address or its hash, which it may have kept
        varying = {id(item)}
        with contextlib.suppress(Exception):
            varying.add(hash(item))
        dropped = {id(value) for value in large if int(value) in varying}
        return [value for value in values if id(value) not in dropped]
    return values


def _attributes(item: object) -> list[Any]:
    """Return what an object stores, without running its properties."""
    found: list[object] = []
    for cls in reversed(type(item).__mro__[:-1]):
        if vars(cls).get("__slots__") or cls.__flags__ & _WRITTEN_IN_C:
            for name, member in [*vars(cls).items()]:
                if type(member) is MemberDescriptorType and not name.startswith("__"):
                    with contextlib.suppress(AttributeError):
                        found.append(member.__get__(item))
    with contextlib.suppress(Exception):
        found += object.__getattribute__(item, "__dict__").values()
    return found
