"""Reversible changes to other modules. Each stand-in acts as the original does outside a world."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from elsewhen.world.core.kernel import here

Undo: TypeAlias = Callable[[], object]
Patch: TypeAlias = Callable[[], Undo]
"""Makes a change, and returns what takes it back. It is built once and applied in every session."""

_ABSENT: Any = object()


def require(owner: object, *names: str, of: str | None = None) -> None:
    """Refuse to load where something private that we rely on has gone, before it can be taken for the subject's bug."""
    for name in names:
        if not (name in owner if isinstance(owner, Mapping) else hasattr(owner, name)):
            where = of or getattr(owner, "__name__", type(owner).__name__)
            raise ImportError(
                f"elsewhen relies on {name} in {where}, which is not there on Python {sys.version.split()[0]} "
                "with these packages; use a newer elsewhen, or an older version of the other"
            )


def attribute(owner: object, name: str, value: object) -> Patch:
    def apply() -> Undo:
        original = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        return (lambda: delattr(owner, name)) if original is _ABSENT else (lambda: setattr(owner, name, original))

    return apply


def stored_attribute(cls: type, name: str, get: Callable[[Any], object]) -> Patch:
    """Read an attribute of a class's instances through `get`. It is still stored in each instance."""
    return attribute(cls, name, property(get, lambda self, value: vars(self).__setitem__(name, value), _deleter(name)))


def _deleter(name: str) -> Callable[[Any], None]:
    return lambda self: vars(self).__delitem__(name)


def wrapped(owner: object, name: str, wrap: Callable[[Any], Callable[..., Any]]) -> Patch:
    """Replace an attribute by `wrap` of whatever it is when the session begins, which may be the user's mock."""
    require(owner, name)
    last: list[Any] = [_ABSENT, None]

    def apply() -> Undo:
        real = getattr(owner, name)
        if real is not last[0]:
            last[:] = real, attribute(owner, name, functools.wraps(real, updated=())(wrap(real)))
        undo: Undo = last[1]()
        return undo

    return apply


def in_world(owner: object, name: str, virtual: Callable[..., Any]) -> Patch:
    """Inside a world, call `virtual` in a function's place, with the kernel as its first argument."""
    return wrapped(owner, name, functools.partial(either, virtual))


def either(virtual: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        kernel = here.kernel
        return real(*args, **kwargs) if kernel is None else virtual(kernel, *args, **kwargs)

    return stand_in
