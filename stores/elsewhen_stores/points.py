"""A place where a fault could strike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from elsewhen_spi import Row
from elsewhen_stores.draws import FaultDraw, unchecked_draw


class Point(NamedTuple):
    """One visit to a fault point. The first five fields name it."""

    process: str | None
    op: str
    target: str | None
    event: str | None
    nth: int
    kinds: frozenset[str]
    time_ns: int
    row: Row | None
    """For a delivery, the record."""

    def draw(self, kind: str, params: Mapping[str, Any]) -> FaultDraw:
        """Return the draw that strikes here and nowhere else."""
        return unchecked_draw(kind, self.process, self.op, self.target, self.event, self.nth, params)
