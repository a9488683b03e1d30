"""What a world tells the search and the reports, beyond its journal."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import attrs

from elsewhen.world.sites import Site
from elsewhen_spi import Record, Row
from elsewhen_stores.draws import FaultDraw
from elsewhen_stores.points import Point, Trail


class Firing(NamedTuple):
    """A draw that fired."""

    draw: FaultDraw
    point: Point
    place: int
    """The point's index in the trace."""
    site: Site | None


@attrs.frozen
class Decision:
    """A decision with its rule, which is pure and so can be asked again about other views."""

    process: str
    name: str
    time_ns: int
    option: Any
    rule: Callable[[list[Record]], Any]
    received: list[tuple[Row, Row, int]]
    """The life's deliveries, of which the first `known` had arrived."""
    known: int


@attrs.define
class Trace:
    trail: Trail = attrs.Factory(Trail)
    firings: list[Firing] = attrs.Factory(list)
    timers: list[tuple[int, int]] = attrs.Factory(list)
    """When each sleep, timeout, restart and timed run began, and when it was due."""
    decisions: list[Decision] = attrs.Factory(list)
    sometimes: dict[str, bool] = attrs.Factory(dict)
    entropy: dict[str, Site | None] = attrs.Factory(dict)
    """Sources of real randomness that were read. They matter only if a rerun differs."""
    uncontrolled: dict[str, Site | None] = attrs.Factory(dict)
    """What ran outside the world's control, such as a real thread. It keeps a search from passing."""
    notes: dict[str, Site | None] = attrs.Factory(dict)
    """What the user should know, though it changes no verdict."""
    set_orders: dict[Site, int] = attrs.Factory(dict)
    """Lines that saw an order or a hash that varies between interpreters, and how many points had been passed."""
    end_ns: int = 0
    pending: int = 0
    """Pauses, delays and restarts that were not over when the world stopped."""

    @cached_property
    def points(self) -> list[Point]:
        """Every point that was passed, once the world has ended."""
        return self.trail.points()
