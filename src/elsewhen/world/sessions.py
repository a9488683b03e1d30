"""Patching once for a whole search, and putting everything back."""

from __future__ import annotations

import functools
import gc
import importlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from elsewhen.world.compat.patching import Patch, Undo
from elsewhen.world.core.collector import collector
from elsewhen.world.uncontrolled import clients

# A module of the user's world, and the functions of ours that list its patches. None is imported for our sake.
_PATCHES = {
    "sys": "elsewhen.world.cleanup:patches elsewhen.world.debugging.stops:hook_patches",
    "bdb": "elsewhen.world.debugging.stops:bdb_patches",
    "gc": "elsewhen.world.garbage:patches",
    "builtins": "elsewhen.world.ambient.sets.order:patches",
    "time": "elsewhen.world.ambient.clocks:patches",
    "random": "elsewhen.world.ambient.randomness:patches",
    "logging": "elsewhen.world.details.logs:patches",
    "threading": "elsewhen.world.threads.patches:patches",
    "queue": "elsewhen.world.threads.queues:patches",
    "concurrent.futures.thread": "elsewhen.world.threads.pools:patches",
    "os": "elsewhen.world.uncontrolled.subprocesses:patches",
    "subprocess": "elsewhen.world.uncontrolled.subprocesses:popen_patches",
    "multiprocessing.process": "elsewhen.world.uncontrolled.subprocesses:multiprocessing_patches",
    "multiprocessing.connection": "elsewhen.world.uncontrolled.subprocesses:connection_patches",
    "concurrent.futures.process": "elsewhen.world.uncontrolled.subprocesses:executor_patches",
    "socket": "elsewhen.world.uncontrolled.sockets:patches",
    "ssl": "elsewhen.world.uncontrolled.sockets:tls_patches",
    "psycopg": "elsewhen.world.uncontrolled.clients:psycopg_patches",
    "psycopg2": "elsewhen.world.uncontrolled.clients:psycopg2_patches",
    "io": "elsewhen.world.uncontrolled.files:patches",
    "fcntl": "elsewhen.world.ambient.file_locks:patches",
    "sqlite3": "elsewhen.world.uncontrolled.databases:sqlite3_patches",
    "apsw": "elsewhen.world.uncontrolled.databases:apsw_patches",
    "atexit": "elsewhen.world.ambient.exits:patches",
    "signal": "elsewhen.world.ambient.signals:patches",
    "asyncio": "elsewhen.world.aio.patches:patches",
    "anyio._backends._asyncio": "elsewhen.world.aio.anyio_patches:patches",
}


@functools.cache
def _patches_for(name: str, module: ModuleType) -> list[Patch]:
    if name not in _PATCHES:
        return clients.request_patches(name) if name in clients.REQUESTS else clients.driver_patches(name)
    listers = (each.split(":") for each in _PATCHES[name].split())
    return [patch for ours, function in listers for patch in getattr(importlib.import_module(ours), function)()]


@functools.lru_cache(maxsize=1)
def _watched_modules(modules: int) -> tuple[str, ...]:
    """Drivers are looked for again only when the count of modules has changed."""
    drivers = [name for name, module in list(sys.modules.items()) if clients.is_database_driver(module)]
    return *_PATCHES, *clients.REQUESTS, *drivers


@functools.cache
def _made_once(patches: Callable[[], Iterable[Patch]]) -> list[Patch]:
    return list(patches())


def _withdraw(hooks: list[Any], hook: object) -> None:
    if hook in hooks:
        hooks.remove(hook)


class _Sessions:
    """Patches are process-wide, so they stay while any thread has a session open."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open = 0
        self._undos: list[Undo] = []
        self._awaited: set[str] = set()
        self._extensions: set[object] = set()
        self._on_import: dict[Callable[[], Iterable[Patch]], str] = {}

    def open(self) -> None:
        with self._lock:
            self._open += 1
            if self._open == 1:
                names = _watched_modules(len(sys.modules))
                self._awaited, self._extensions, self._on_import = set(names), set(), {}
                self._hook(gc.callbacks, 0, collector.before_others)
                self._hook(gc.callbacks, len(gc.callbacks), collector.after_others)
                self._hook(sys.meta_path, 0, self)
                for name in names:
                    if sys.modules.get(name) is not None:
                        self._patch(name)

    def close(self) -> None:
        with self._lock:
            self._open -= 1
            while self._undos and not self._open:
                self._undos.pop()()

    def extend(self, patches: Callable[[], Iterable[Patch]]) -> None:
        if patches not in self._extensions:
            made = _made_once(patches)  # first, since it may import a module that is then patched
            with self._lock:
                if self._open and patches not in self._extensions:
                    self._extensions.add(patches)
                    self._undos.extend(patch() for patch in made)

    def extend_for(self, module: str, patches: Callable[[], Iterable[Patch]]) -> None:
        if module in self._awaited:
            self._on_import[patches] = module
        else:
            self.extend(patches)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Patch a module that is first imported during the session."""
        if name not in self._awaited:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec is not None:
            spec.loader = _ThenPatch(spec.loader, self._patch)  # type: ignore[assignment]
        return spec

    def _hook(self, hooks: list[Any], at: int, hook: object) -> None:
        hooks.insert(at, hook)
        self._undos.append(functools.partial(_withdraw, hooks, hook))

    def _patch(self, name: str) -> None:
        with self._lock:
            if self._open and name in self._awaited:
                self._awaited.remove(name)
                for patch in _patches_for(name, sys.modules[name]):
                    self._undos.append(patch())
                for patches in [each for each, module in self._on_import.items() if module == name]:
                    self.extend(patches)


class _ThenPatch:
    def __init__(self, loader: Any, patch: Callable[[str], None]) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module.__name__)


_sessions = _Sessions()
extend_session, extend_session_for = _sessions.extend, _sessions.extend_for


@contextmanager
def patched() -> Iterator[None]:
    try:
        _sessions.open()
        yield
    finally:
        _sessions.close()
