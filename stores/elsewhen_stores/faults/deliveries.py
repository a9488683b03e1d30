"""What the draws at a delivery mean, in a world and out of one."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from elsewhen_spi import Row
from elsewhen_stores.faults.corruption import corrupted
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import CORRUPT, DELAY, DROP, DUPLICATE, KINDS, REVOKE, Action


@attrs.define
class Fate:
    """What becomes of one delivery, in the order of the fields."""

    pause_ns: int = 0
    crash: FaultDraw | None = None
    revoked: bool = False
    delay_ns: int | None = None
    copy_after_ns: int | None = None
    received: Row | None = None
    """The record as it arrives, or None if it never does."""


def fate_of(row: Row, draws: Sequence[FaultDraw]) -> Fate:
    fate = Fate(received=row)
    for draw in draws:
        kind = KINDS[draw.kind]
        if kind.action is Action.HOLD:
            fate.pause_ns = draw.by_ns
        elif kind.action is Action.KILL:
            fate.crash = draw
        elif kind is REVOKE:
            fate.revoked = True
        elif kind is DELAY:
            fate.delay_ns = draw.by_ns
        elif kind is DUPLICATE:
            fate.copy_after_ns = draw.by_ns
        elif kind is CORRUPT:
            fate.received = corrupted(row, draw.params)
        elif kind is DROP:
            fate.received = None
    return fate
