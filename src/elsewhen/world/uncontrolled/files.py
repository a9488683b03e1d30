"""Files. They are real, so no fault strikes them."""

from __future__ import annotations

import functools
import io
import os
import sys
from typing import Any

from elsewhen.world.compat.cpython import redirected
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import callers, is_users
from elsewhen.world.uncontrolled.seeing import asker, in_bare_process, is_importing, noticing, see_unfaulted

_CHANGES = ("link", "mkdir", "remove", "rename", "replace", "rmdir", "symlink", "truncate", "unlink")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_UNFAULTED = "is outside the world's control: no fault strikes it, and a crash loses none of it"
_DIAGNOSTICS = frozenset({"linecache", "logging", "logging.handlers", "bdb", "pdb"})

WRITTEN = Sighting("a file that is written", "file", False, problem=_UNFAULTED)


def patches() -> list[Patch]:
    return [
        redirected(io, "open", functools.partial(noticing, _opening)),
        redirected(os, "open", functools.partial(noticing, _opening_descriptor)),
        *(redirected(os, name, functools.partial(noticing, _changing)) for name in _CHANGES),
    ]


def _opening(file: object = None, mode: object = "r", *_: object, **__: object) -> None:
    if not isinstance(file, int) and file != os.devnull:
        _see(writes=not set(str(mode)).isdisjoint("wax+"))


def _opening_descriptor(path: object = None, flags: Any = 0, *_: object, **__: object) -> None:
    if path != os.devnull and isinstance(flags, int):
        _see(writes=bool(flags & _WRITING))


def _changing(*_: object, **__: object) -> None:
    _see(writes=True)


def _see(*, writes: bool) -> None:
    """Libraries read their own data files. A file's name is left out, since a temporary one differs in each world."""
    if in_bare_process() is None:
        return
    frame = sys._getframe()
    if is_importing(frame) or not (writes or is_users(asker(frame) or "<none>")):
        return
    if not any(each.f_globals.get("__name__") in _DIAGNOSTICS for each in callers(frame)):
        see_unfaulted(WRITTEN.what if writes else "a file that is read", "file", _UNFAULTED)
