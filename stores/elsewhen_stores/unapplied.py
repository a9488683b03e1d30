"""Warning of the faults that a `FaultyStore` was asked for and does not inject."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Protocol

from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import APPEND, DELIVER, KINDS, READ, Action, Duration

_STORE_OPS = (None, APPEND.name, READ.name, DELIVER.name)


class Watched(Protocol):
    """What a `Watch` needs of a `Faults`."""

    explored: Sequence[str]
    asked: bool

    @property
    def listed(self) -> list[tuple[FaultDraw, bool]]: ...


class Watch:
    """What the stores that share one `Faults` have met, and which of its draws were warned of."""

    def __init__(self, faults: Watched) -> None:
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
        causes = [f"{kind}: {need}" for kind in faults.explored if (need := _need_of(kind))]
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
        kinds = [kind for kind in faults.explored if not _need_of(kind)]
        if kinds and all(possible.isdisjoint(kinds) for possible in self.possible):
            causes.append(f"{', '.join(kinds)}: no operation was of a sort that this strikes")
        _warn("never injected", causes)

    def _obstacle(self, draw: FaultDraw, fired: bool) -> str | None:
        if need := _need_of(draw.kind):
            return f"{need}, so replay it in a world"
        if draw.op not in _STORE_OPS:
            return f"a store has no {draw.op}, so replay it in a world"
        if draw.process not in (None, self.process):
            return f"the draws name the processes {', '.join(self._named)}, and a store has one; pass the draws of one"
        if fired:
            return "it has already fired in another store; make a new Faults.replay(...) for each run"
        return None


def _in_reach(draw: FaultDraw) -> bool:
    return draw.op in _STORE_OPS and not _need_of(draw.kind)


def _need_of(kind: str) -> str | None:
    """Say what a kind needs that only a world has."""
    if KINDS[kind].action is Action.HOLD:
        return f"a {kind} needs a clock and other processes"
    return f"{kind} needs a clock" if KINDS[kind].duration is Duration.JUMP else None


def _warn(what: str, causes: Iterable[str]) -> None:
    if text := "\n  ".join(causes):
        warnings.warn(f"FaultyStore {what}\n  {text}", RuntimeWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """Python shows a warning once for each line, so it must point at the user's."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("elsewhen_", "weakref")):
        level, frame = level + 1, frame.f_back
    return level
