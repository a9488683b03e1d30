"""Memory that a real restart would lose, but that a process keeps here because all lives share one interpreter.

Closures and arguments are left alone: they are how a subject models a disk (ADR 4).
"""

from __future__ import annotations

import functools
import gc
import inspect
import itertools
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from queue import Queue
from types import CellType, FrameType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from elsewhen.world.compat.heap import attributes_of, differ
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import callers, is_ours, is_stdlib, is_users

_Cache: Any = type(functools.cache(int))
_CONTAINERS: tuple[Any, ...] = (dict, list, set, deque, CellType)
_ATOMS = frozenset({str, bytes, int, float, bool, type(None), ModuleType})
_MOST_PARTS = 300
_LONGEST_OPENED = 1000
"""A longer container is watched by its length alone."""

_IN_THE_PROCESS = "build it inside the process's function"
_ON_EXIT = 'spawn the process from "package.module:function", or have it reset this with world.on_exit'


class _Root:
    """One named thing and all that is mutable within it."""

    def __init__(self, what: str, name: str, advice: str, value: object, *, libraries: bool = False) -> None:
        self.what, self.name, self.advice, self.value = what, name, advice, value
        self._libraries = libraries
        self.look()

    def look(self) -> None:
        self.parts: list[Any] = []
        self.gauges: list[Callable[[], object]] = []
        waiting, seen = deque([self.value]), set[int]()
        while waiting and len(seen) < _MOST_PARTS:
            value = waiting.popleft()
            if type(value) not in _ATOMS and id(value) not in seen:
                seen.add(id(value))
                waiting.extend(self._open(value))
        self.state = _state(self.parts, self.gauges)

    def has_changed(self) -> bool:
        return _differ(self.state, _state(self.parts, self.gauges))

    def _open(self, value: Any) -> Iterable[object]:
        """Watch a value if it can change, and return what it holds. None of the user's code is run."""
        cls = type(value)
        if cls is _Cache:
            self.gauges.append(value.cache_info)  # a hit on an entry from an earlier world counts too
            return ()
        if cls is itertools.count or cls is bytearray:
            self.gauges.append(value.__repr__)
            return ()
        if cls is FunctionType:
            if is_ours(value.__code__.co_filename):
                return ()
            own = is_users(value.__code__.co_filename)
            kept = [*(value.__defaults__ or ()), *(value.__closure__ or ()), value.__kwdefaults__] if own else []
            return [*kept, *value.__dict__.values()]
        if cls in (tuple, frozenset, MethodType, functools.partial, staticmethod, classmethod):
            return gc.get_referents(value)[:_LONGEST_OPENED]
        if issubclass(cls, type):
            return self._open_class(value) if _is_users_class(value) else ()
        for container in _CONTAINERS[:-1]:
            if issubclass(cls, container) and container.__len__(value) > _LONGEST_OPENED:
                self.gauges.append(functools.partial(container.__len__, value))
                return ()
            if issubclass(cls, container) and _is_librarys_class(cls):
                return [*self._open_items(value, container), *self._open_public(value)]
        if issubclass(cls, threading.local):
            return ()  # it dies with its thread
        if _is_namespace(cls) and issubclass(cls, Collection) and not self._libraries:
            return self._open_namespace(value)  # a lazy proxy, which gains an attribute at each first reading
        if not (issubclass(cls, _CONTAINERS) or self._holds_state(cls)):
            return self._open_public(value) if value is self.value else ()
        self.parts.append(value)
        return [each for each in gc.get_referents(value) if each is not cls]

    def _open_class(self, cls: type) -> Iterable[object]:
        names = [name for name in vars(cls) if not name.startswith(("__", "_abc_"))]
        data = [name for name in names if type(vars(cls)[name]) in _ATOMS]
        if data:
            self.gauges.append(lambda: [vars(cls).get(name) for name in data if type(vars(cls).get(name)) in _ATOMS])
        return [vars(cls)[name] for name in names]

    def _open_items(self, value: Any, container: Any) -> Iterable[object]:
        """A library's subclass of a container has private attributes too, which are the library's own concern."""

        def items() -> list[object]:
            return [*container.__iter__(value), *(dict.values(value) if container is dict else ())]

        earlier = items()
        self.gauges.append(lambda: differ(earlier, items()))
        return earlier

    def _open_public(self, value: object) -> Iterable[object]:
        """Of a library's object that a global names, watch what the library shows to its users."""
        attributes = attributes_of(value)
        if attributes is None or not _is_librarys_class(type(value)):
            return ()
        public = {name: each for name, each in attributes.items() if not name.startswith("_")}
        self.gauges.append(lambda: [_is_as_it_was(each, attributes.get(name)) for name, each in public.items()])
        stored = (self._open_namespace(each) for each in public.values() if _is_namespace(type(each)))
        return [*public.values(), *itertools.chain.from_iterable(stored)]

    def _open_namespace(self, value: object) -> Iterable[object]:
        """Watch what is in it now. New objects come from start-up code or a first reading, and keep nothing."""
        attributes = attributes_of(value) or {}
        spaces = [attributes, *(each for each in attributes.values() if type(each) is dict)]
        data = [(space, name) for space in spaces for name, each in space.items() if type(each) in _ATOMS]
        self.gauges.append(lambda: [space.get(name) for space, name in data if type(space.get(name)) in _ATOMS])
        return [each for space in spaces for each in space.values() if not any(each is other for other in spaces)]

    def _holds_state(self, cls: type) -> bool:
        """Most objects of libraries, such as loggers and engines, change in ways that are no concern of the user's."""
        file = _file_of(cls)
        if is_ours(file):
            return False
        if self._libraries and not is_stdlib(file):
            return True
        return is_users(file) or issubclass(cls, Collection | Queue | SimpleNamespace)


class MemoryWatch:
    """Tells which of the things that outlive a crash have changed since it last looked."""

    def __init__(self, subject: object) -> None:
        self.size = 0
        """Roughly what a look costs."""
        self._roots: dict[object, _Root] = {}
        self._modules: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        """By name, the globals and a copy of them."""
        self._idle: dict[int, _Root] = {}
        """Objects in closures and arguments. Each counts once the process is seen to run in one of its methods."""
        self._changed_idle: dict[int, str] = {}
        self._told: set[object] = set()
        for module in list(sys.modules.values()):
            names = vars(module) if type(module) is ModuleType else {}
            # Other test modules are many, and are no part of the system under test.
            if is_users(names.get("__file__") or "<none>") and "@pytest_ar" not in names:
                self._add_module(names)
        self._add_home_of(subject)
        self._gather()

    def add_process(self, function: object, args: Iterable[object]) -> None:
        waiting, seen = [function, *args], set[int]()
        while waiting and len(seen) < _MOST_PARTS:
            value: Any = waiting.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            cls = type(value)
            if cls is FunctionType and not is_ours(value.__code__.co_filename):
                self._add_home_of(value)
                waiting += gc.get_referents(*(value.__closure__ or ()))
            elif cls is functools.partial:
                waiting += [value.func, *value.args, *value.keywords.values()]
            elif cls is _Cache:
                name = getattr(value, "__name__", "partial")  # the cache of a partial has none
                self._add(id(value), _Root(f"the cache of {name}", name, _IN_THE_PROCESS, value))
            elif cls is MethodType or (value is function and cls is not FunctionType):
                self._add_object(value.__self__ if cls is MethodType else value, idle=False)
            elif _is_users_class(cls):
                self._add_object(value, idle=True)
        self._gather()

    def changes(self, process: str | None) -> Iterator[Sighting]:
        """Look again, and put what has changed down to a process, or with None to the outside world."""
        if not _differ(self._state, _state(self._parts, self._gauges)):
            return
        changed = [(key, root) for key, root in self._roots.items() if root.has_changed()]
        for _, root in changed:
            root.look()
        for module, (names, copy) in self._modules.items():
            for name in [name for name, value in names.items() if copy.get(name, copy) is not value]:
                copy[name] = names[name]
                if (bound := self._add_global(module, name, names[name])) and not _is_code(names[name]):
                    changed.append(((module, name), bound))
        self._gather()
        for key, root in changed if process is not None else ():
            if isinstance(key, int) and key in self._idle:
                self._changed_idle[key] = process or ""
            else:
                yield _sighting(root, process or "")

    def running_in(self, frame: FrameType | None) -> Iterator[Sighting]:
        """At a fault point of a process: see in which objects' methods it is."""
        for each in callers(frame) if self._idle else ():
            code = each.f_code
            if code.co_argcount and is_users(code.co_filename):
                first = each.f_locals.get(code.co_varnames[0])
                method = inspect.getattr_static(type(first), code.co_name, None)
                if id(first) in self._idle and method is not None:
                    root = self._idle.pop(id(first))
                    if id(first) in self._changed_idle:
                        yield _sighting(root, self._changed_idle[id(first)])

    def _add(self, key: object, root: _Root) -> None:
        if root.parts or root.gauges:
            self._roots.setdefault(key, root)

    def _add_object(self, value: object, *, idle: bool) -> None:
        cls = value if isinstance(value, type) else type(value)
        if not idle:
            self._idle.pop(id(value), None)
        if id(value) not in self._roots and not is_ours(file := _file_of(cls)) and not is_stdlib(file):
            name = cls.__name__
            root = _Root(f"the {name} object", name, _IN_THE_PROCESS, value, libraries=not is_users(file))
            self._add(id(value), root)
            if idle:
                self._idle[id(value)] = root
            self._add_module(getattr(sys.modules.get(cls.__module__), "__dict__", {}), only_users=True)

    def _add_home_of(self, function: Any) -> None:
        self._add_module(getattr(inspect.unwrap(function), "__globals__", {}), only_users=True)

    def _add_module(self, names: dict[str, Any], *, only_users: bool = False) -> None:
        module, file = names.get("__name__"), names.get("__file__") or "script"
        if module is not None and module not in self._modules and (is_users(file) or not only_users):
            if any(names is other for other, _ in self._modules.values()) and module == "__mp_main__":
                return
            self._modules[module] = names, dict(names)
            for name, value in list(names.items()):
                if type(value) not in _ATOMS and not _is_imported(value, module):
                    self._add_global(module, name, value)

    def _add_global(self, module: str, name: str, value: object) -> _Root | None:
        if name.startswith(("__", "@")):
            return None
        is_cache = type(value) is _Cache
        root = _Root(f"the {'cache of' if is_cache else 'global'} {module}.{name}", name, _ON_EXIT, value)
        self._roots.pop((module, name), None)
        self._add((module, name), root)
        return root

    def _gather(self) -> None:
        roots = self._roots.values()
        self._parts = [*(names for names, _ in self._modules.values()), *(p for root in roots for p in root.parts)]
        self._gauges = [gauge for root in roots for gauge in root.gauges]
        self._state = _state(self._parts, self._gauges)
        self.size = len(self._state[0]) + 10 * len(self._gauges)


def _sighting(root: _Root, process: str) -> Sighting:
    problem = f"is memory of process {process} that outlives its crash: {root.advice}"
    return Sighting(root.what, f"memory {root.name}", False, problem=problem, if_crashed=process)


def _state(parts: list[Any], gauges: list[Callable[[], object]]) -> tuple[list[Any], list[object]]:
    return gc.get_referents(*parts), [gauge() for gauge in gauges]


def _differ(one: tuple[list[Any], list[object]], other: tuple[list[Any], list[object]]) -> bool:
    return differ(one[0], other[0]) or one[1] != other[1]


def _file_of(cls: type) -> str:
    module = sys.modules.get(getattr(cls, "__module__", None) or "")
    if module is None or cls.__module__ == "__main__":
        return "script"  # pytest does not register every test module, and a notebook has no file
    return getattr(module, "__file__", None) or "<built in>"


def _is_users_class(cls: type) -> bool:
    return is_users(_file_of(cls))


def _is_librarys_class(cls: type) -> bool:
    file = _file_of(cls)
    return not (is_users(file) or is_ours(file) or is_stdlib(file) or file.startswith("<"))


def _is_namespace(cls: type) -> bool:
    """A library's place for any attribute that its user likes, such as an app's `state`."""
    return _is_librarys_class(cls) and "__getattr__" in vars(cls) and "__setattr__" in vars(cls)


def _is_as_it_was(earlier: object, now: object) -> bool:
    """A part of itself that a library builds on first use, such as an app's middleware, is no memory of the user's."""
    return now is earlier or (earlier is None and _is_librarys_class(type(now)))


def _is_code(value: object) -> bool:
    """A late `import` or `def` binds a global, but keeps nothing."""
    return issubclass(type(value), ModuleType | FunctionType | type)


def _is_imported(value: Any, module: str) -> bool:
    return issubclass(type(value), FunctionType | type | _Cache) and getattr(value, "__module__", None) != module
