"""`threading.local` for each thread of each life, instances that are older than the world included."""

from __future__ import annotations

import sys
import threading
import weakref
from collections import deque
from copy import deepcopy
from enum import Enum
from typing import Any

from elsewhen.world.compat.cpython import slots
from elsewhen.world.compat.patching import Patch
from elsewhen.world.compat.threading_internals import arguments_of
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.sites import callers
from elsewhen.world.fresh_imports import is_imported_once
from elsewhen.world.threads.identities import Identity, running_identity

_DEEPEST = 8
_ABSENT: Any = object()
_real_attribute = threading.local.__getattribute__
_TEST_RUNNERS = frozenset({"_pytest", "coverage", "hypothesis"})
"""Their state is the test's, and no process's."""


def patches() -> list[Patch]:
    return [slots(threading.local, {"__getattribute__": _get, "__setattr__": _set, "__delattr__": _delete})]


def share_local(local: threading.local) -> None:
    """Let all threads of the running world see the real thread's values."""
    if here.kernel is not None:
        here.kernel.state[_shared][id(local)] = local


def _shared(kernel: Kernel) -> dict[int, object]:
    return {}


def _attributes(local: Any) -> dict[str, Any]:
    kernel = here.kernel
    if kernel is not None and (me := running_identity(kernel)) is not None:
        if id(local) in me.locals:
            return me.locals[id(local)][1]
        caller = sys._getframe(2)
        is_runners = caller.f_globals.get("__name__", "").partition(".")[0] in _TEST_RUNNERS
        if not (is_runners or id(local) in kernel.state[_shared] or is_imported_once(kernel, caller)):
            return _first_use(kernel, me, local)
    attributes: dict[str, Any] = _real_attribute(local, "__dict__")
    return attributes


def _first_use(kernel: Kernel, me: Identity, local: Any) -> dict[str, Any]:
    key, known, initialise = id(local), me.locals, type(local).__init__
    known[key] = reference, attributes = weakref.ref(local, lambda _: known.pop(key, None)), dict[str, Any]()
    if initialise is object.__init__ and me.is_main:
        # A real main thread has what its imports set. An object may be the test's own connection, and is left out.
        attributes.update(
            deepcopy({name: each for name, each in _real_attribute(local, "__dict__").items() if _is_data(each)})
        )
    elif initialise is not object.__init__:
        code = getattr(initialise, "__code__", None)
        if any(
            each.f_code is code and any(one is local for one in each.f_locals.values())
            for each in callers(sys._getframe())
        ):
            kernel.resources.callback(_initialise, reference)  # it is being made, and the real thread counts as done
        else:
            try:
                _initialise(reference)
            except BaseException:
                del known[key]
                raise
    return attributes


def _is_data(value: Any, depth: int = 0) -> bool:
    if type(value) in (dict, list, set, tuple, deque):
        items = value.items() if type(value) is dict else value
        return depth < _DEEPEST and all(_is_data(each, depth + 1) for each in items)
    return isinstance(value, str | bytes | int | float | Enum | None)


def _initialise(reference: weakref.ref[Any]) -> None:
    if (local := reference()) is not None:
        args, keywords = arguments_of(local)
        type(local).__init__(local, *args, **keywords)


def _in_class(local: object, name: str) -> Any:
    for cls in type(local).__mro__:
        if name in cls.__dict__:
            return cls.__dict__[name]
    return _ABSENT


def _get(local: Any, name: str) -> Any:
    attributes, found = _attributes(local), _in_class(local, name)
    if name == "__dict__":
        return attributes
    if name in attributes and not hasattr(type(found), "__set__"):
        return attributes[name]
    if found is _ABSENT:
        raise _missing(local, name)
    return type(found).__get__(found, local, type(local)) if hasattr(type(found), "__get__") else found


def _set(local: Any, name: str, value: object) -> None:
    attributes, found = _attributes(local), _writable(local, name)
    if hasattr(type(found), "__set__"):
        found.__set__(local, value)
    else:
        attributes[name] = value


def _delete(local: Any, name: str) -> None:
    attributes, found = _attributes(local), _writable(local, name)
    if hasattr(type(found), "__delete__"):
        found.__delete__(local)
    elif attributes.pop(name, _ABSENT) is _ABSENT:
        raise _missing(local, name)


def _writable(local: object, name: str) -> Any:
    if name == "__dict__":
        raise AttributeError(f"{type(local).__name__!r} object attribute '__dict__' is read-only")
    return _in_class(local, name)


def _missing(local: object, name: str) -> AttributeError:
    return AttributeError(f"{type(local).__name__!r} object has no attribute {name!r}")
