"""Recording a sighting in the running world. Whether it is an escape, a note or nothing depends on who did it."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import Any

from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.core.collector import collector
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.processes import IN_EFFECT
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import callers, is_ours, is_stdlib, is_users


class Started:
    """The real things that one world has set going."""

    def __init__(self, kernel: Kernel) -> None:
        self.threads = False
        self.subprocesses: set[int] = set()
        """By the id of their objects."""


def watching() -> Kernel | None:
    """Return the world that answers for the running code. Finalisers and cleanup change no verdict."""
    kernel = here.kernel or here.served
    return None if kernel is None or kernel.scheduler.closed or collector.running else kernel


def in_bare_process() -> Kernel | None:
    """Return the world if one of its processes is running, and not behind an effect or a store backend."""
    kernel = here.kernel
    return None if kernel is None or kernel.strands.life is None or IN_EFFECT.get() else watching()


def see_start(what: str, words: str, *, if_repeated: bool = False) -> None:
    """A thread, subprocess or connection was started. Behind a seam that is a note, and otherwise an escape."""
    if kernel := watching():
        escape = here.kernel is not None and not IN_EFFECT.get()
        kernel.trace.see(Sighting(what, words, escape, if_repeated=if_repeated))


def see_use(what: str, words: str) -> None:
    """One that was there already was used. The subject's body may do that, to set things up and to check them."""
    if kernel := watching():
        kernel.trace.see(Sighting(what, words, in_bare_process() is not None))


def see_unfaulted(what: str, words: str, problem: str) -> None:
    """Note work of a process that passes no fault point."""
    if kernel := in_bare_process():
        kernel.trace.see(Sighting(what, words, False, problem=problem))


def noticed(owner: object, name: str, notice: Callable[..., object]) -> Patch:
    """Call `notice` with a function's arguments before the function itself."""
    return wrapped(owner, name, lambda real: noticing(notice, real))


def noticing(notice: Callable[..., object], real: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if here.kernel is not None or here.served is not None:
            notice(*args, **kwargs)
        return real(*args, **kwargs)

    return stand_in


class unwatched:
    """Run the parts of something that has been reported whole. Its waits are real."""

    __slots__ = ("_inside", "_served")  # a class, since a generator would cost more than most of what it wraps

    def __enter__(self) -> None:
        self._inside, self._served = here.kernel, here.served
        here.kernel = here.served = None

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        here.kernel, here.served = self._inside, self._served


def asker(frame: FrameType | None) -> str | None:
    """Return the file of the innermost code that is neither ours nor the standard library's."""
    files = (each.f_code.co_filename for each in callers(frame))
    return next((file for file in files if not is_ours(file) and not is_stdlib(file)), None)


def is_importing(frame: FrameType | None) -> bool:
    """Whether the import system, or a library that it is loading, is at work."""
    for each in callers(frame):
        if is_users(each.f_code.co_filename):
            return False
        if each.f_code.co_filename.startswith("<frozen importlib"):
            return True
    return False
