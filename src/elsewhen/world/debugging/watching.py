"""Which worlds a debugger may stop in."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.real_thread import RealLocal
from elsewhen.world.core.trace import Firing
from elsewhen.world.debugging.places import place_of
from elsewhen.world.debugging.stops import Debuggers, outside, stop_at
from elsewhen_files.hints import printable

Announce: TypeAlias = Callable[[Firing], object]
"""Tells the user which fault is about to strike."""


class _Replays(RealLocal):
    are_unseen = False


_replays = _Replays()


@contextmanager
def unseen_replays() -> Iterator[None]:
    """Pass over breakpoints in the replays of this block, as a search does in its worlds."""
    outer, _replays.are_unseen = _replays.are_unseen, True
    try:
        yield
    finally:
        _replays.are_unseen = outer


def watch(announce: Announce | None, kernel: Kernel) -> None:
    """Let a replay stop at the user's breakpoints, and with `announce` at each fault too."""

    def stop(firing: Firing, site: object) -> None:
        assert announce is not None
        place = place_of(kernel, firing, site)
        with outside(kernel):
            announce(firing)
        stop_at(kernel, place)

    if not _replays.are_unseen:
        kernel.state[Debuggers]
        if announce is not None:
            kernel.points.on_fault = stop


def announce_draw(firing: Firing) -> None:
    print(printable(f"About to strike: {firing.draw!r}"), file=sys.stderr, flush=True)
