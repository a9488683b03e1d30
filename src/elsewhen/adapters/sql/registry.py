"""The files, connections and engines that are under one world."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import Any

from elsewhen.adapters.lending import free_places_at_exit
from elsewhen.adapters.sql.connection import Connection, managed_of
from elsewhen.adapters.sql.managed import Home, ManagedConnection
from elsewhen.adapters.sql.opening import claiming, file_of
from elsewhen.inner_seam import ManagedFiles, Seam
from elsewhen_spi import InputError

_NEVER_FORWARDED = ("execute", "executemany", "executescript", "__enter__", "__exit__")


class Registry:
    def __init__(self, seam: Seam) -> None:
        self._seam = seam
        self._names = seam.state(ManagedFiles).names
        self._stand_ins: dict[object, Connection] = {}
        self.engines: set[object] = set()
        self.fresh_paths: dict[str, str] = {}
        """By name."""
        self.find: Callable[[str], Home | None] = lambda file: None
        """Says whether a file is on one of the world's disks."""
        seam.enter(claiming(self._claim))
        free_places_at_exit(seam)

    def watch(self, path: Any, name: str) -> None:
        """From now on, adopt each connection that is opened to this file."""
        self._names[file_of(path)] = name

    def adopt(self, real: Any, name: str) -> Connection:
        """Return the stand-in for a connection, which may be one already."""
        if type(real) is not Connection and real not in self._stand_ins:
            for method in _NEVER_FORWARDED:
                if getattr(type(real), method) is not getattr(sqlite3.Connection, method):
                    raise InputError(f"{type(real).__name__} overrides {method}, so it cannot run in a world")
            self._stand_ins[real] = Connection(ManagedConnection(self._seam, name, real))
        stand_in = self._stand_ins.get(real, real)
        managed_of(stand_in).name = name
        return stand_in

    def _claim(self, file: str, real: Any, is_bound: bool) -> Connection | None:
        if (home := self.find(file)) is not None:
            self._names.setdefault(file, home.name)
        if file not in self._names:
            return None
        stand_in = self.adopt(real, self._names[file])
        managed_of(stand_in).home = home
        if is_bound:
            managed_of(stand_in).bind_to_this_thread()
        return stand_in
