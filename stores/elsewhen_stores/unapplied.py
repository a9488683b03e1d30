"""Warning of the faults that a `FaultyStore` was asked for and does not inject."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable

from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.injector import Faults

_NEEDS_WORLD = {"pause": "a pause needs a clock and other processes", "skew": "skew needs a clock"}
_STORE_OPS = (None, "append", "read", "deliver")


class Watch:
    """What the stores that share one `Faults` have met, and which of its draws were warned of."""

    def __init__(self, faults: Faults) -> None:
        named = sorted({draw.process for draw, _ in faults.listed if draw.process is not None and _in_reach(draw)})
        self.process = named[0] if len(named) == 1 else None
        """A store has one caller, who stands for the process that a world's draws name."""
        self.possible: set[frozenset[str]] = set()
        self._faults = faults
        self._named = named
        self._stores = 0
        self._warned: set[FaultDraw] = set()

    def begin(self) -> None:
        """A store starts to use the faults."""
        faults = self._faults
        faults.asked = False
        causes = [f"{kind}: {_NEEDS_WORLD[kind]}" for kind in faults.explored if kind in _NEEDS_WORLD]
        for draw, fired in faults.listed:
            if cause := self._obstacle(draw, fired):
                causes.append(f"{draw!r}: {cause}")
                self._warned.add(draw)
        _warn("cannot inject", causes)
        self._stores += 1

    def end(self) -> None:
        """A store was settled, closed or dropped. The last one speaks for all."""
        faults = self._faults
        self._stores -= 1
        if self._stores:
            return
        left = [draw for draw, fired in faults.listed if not fired]
        causes = [
            f"{draw!r}: no operation matched it, or another draw took its place"
            for draw in left
            if draw not in self._warned and not faults.asked
        ]
        self._warned.update(left)
        kinds = [kind for kind in faults.explored if kind not in _NEEDS_WORLD]
        if kinds and all(possible.isdisjoint(kinds) for possible in self.possible):
            causes.append(f"{', '.join(kinds)}: no operation was of a sort that this strikes")
        _warn("never injected", causes)

    def _obstacle(self, draw: FaultDraw, fired: bool) -> str | None:
        if draw.kind in _NEEDS_WORLD:
            return f"{_NEEDS_WORLD[draw.kind]}, so replay it in a world"
        if draw.op not in _STORE_OPS:
            return f"a store has no {draw.op}, so replay it in a world"
        if draw.process not in (None, self.process):
            return f"the draws name the processes {', '.join(self._named)}, and a store has one; pass the draws of one"
        if fired:
            return "it has already fired in another store; make a new Faults.replay(...) for each run"
        return None


def _in_reach(draw: FaultDraw) -> bool:
    return draw.op in _STORE_OPS and draw.kind not in _NEEDS_WORLD


def _warn(what: str, causes: Iterable[str]) -> None:
    if text := "\n  ".join(causes):
        warnings.warn(f"FaultyStore {what}\n  {text}", RuntimeWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """Python shows a warning once for each line, so it must point at the user's."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("elsewhen_", "weakref")):
        level, frame = level + 1, frame.f_back
    return level
