"""A situation is a point's shape together with the calls that led to it.

A leader and a follower may save their logs with one shape. They get there by different calls.
"""

from __future__ import annotations

import functools
import sys
import zlib
from types import FrameType
from typing import TypeAlias

from elsewhen.search.mechanisms import shape_named
from elsewhen.world.core.sites import is_ours, is_stdlib
from elsewhen.world.events.subscriptions import Subscriptions
from elsewhen.world.runner import run_world
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faults.points import Name, Visit

Situation: TypeAlias = int
"""A hash that is the same in every process."""

_MOST_CALLS = 40
_BOTTOM, _DELIVERING = run_world.__code__, Subscriptions._drain.__code__


class Situations(list[Situation]):
    """The situation of each point of one world, in the order of its trail."""

    def watch(self, faults: Faults) -> None:
        """Before the world starts. A point's situation is then known before anything strikes there."""
        faults.trail.visits = _WatchedVisits(self)


class _WatchedVisits(list[Visit]):
    __slots__ = ("_processes", "_situations")

    def __init__(self, situations: Situations) -> None:
        self._situations = situations
        self._processes: set[str | None] = set()

    def append(self, visit: Visit) -> None:
        list.append(self, visit)
        name, operation, _, row = visit
        process, _, target, event = name
        self._processes.add(process)
        detail = row[5] if row is not None else event if operation.event_is_shape else None
        # Peers run the same calls, and aim them at each other. So neither who acts counts, nor at whom.
        calls: tuple[int, ...] = _hash_of_shape(name, detail, operation.target_is_shape, target in self._processes)
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and (code := frame.f_code) is not _DELIVERING and code is not _BOTTOM:
            if file := _file_hashes[code.co_filename]:
                calls += (file + (frame.f_lineno or 0),)
                if len(calls) == _MOST_CALLS:
                    break
            frame = frame.f_back
        self._situations.append(calls.__hash__())  # in a world, `hash` itself is watched


@functools.lru_cache(maxsize=32768)
def _hash_of_shape(name: Name, detail: str | None, target_is_shape: bool, at_a_peer: bool) -> tuple[int]:
    shape = shape_named(name[0], name[1], None if at_a_peer else name[2], detail, target_is_shape)
    return (zlib.crc32(ascii(shape[1:]).encode()),)


class _FileHashes(dict[str, int]):
    """0 stands for a file whose lines say nothing about the subject."""

    def __missing__(self, file: str) -> int:
        self[file] = 0 if is_ours(file) or is_stdlib(file) else zlib.crc32(ascii(file).encode()) + 1 << 20
        return self[file]


_file_hashes = _FileHashes()
