"""What a world tells the search and the reports, beyond its journal."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import attrs

from elsewhen.world.core.details import Details
from elsewhen.world.core.sightings import HASH_WORDS, Sighting
from elsewhen.world.core.sites import Site, calling_site
from elsewhen_spi import Record, Row
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.points import Point, Trail, Visit


class Firing(NamedTuple):
    """A draw that fired."""

    draw: FaultDraw
    point: Point
    place: int
    """The point's index in the trace."""
    site: Site | None
    thread: str | None = None
    """The thread that a pause held, if not the main one."""


class Turn(NamedTuple):
    """One stretch in which a strand ran."""

    process: str
    strand: str | None
    time_ns: int
    until: Site | None
    """Where it stopped; None if it came to its end."""
    faults: int
    """How many had fired by then."""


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
    settled_visits: list[Visit] = attrs.Factory(list)
    """Those that come after `world.settle`. No fault can strike them, so they are not in the trail."""
    firings: list[Firing] = attrs.Factory(list)
    timers: list[tuple[int, int]] = attrs.Factory(list)
    """When each sleep, timeout, restart and timed run began, and when it was due."""
    turns: list[Turn] | None = None
    """Kept only in a world that is looked at closely."""
    details: Details | None = None
    """So are these."""
    decisions: list[Decision] = attrs.Factory(list)
    sometimes: dict[str, bool] = attrs.Factory(dict)
    first_held: dict[str, int] = attrs.Factory(dict)
    """How many points had been passed when each `sometimes` label first held."""
    entropy: dict[str, Site | None] = attrs.Factory(dict)
    """Sources of real randomness that were read. They matter only if a rerun differs."""
    sightings: dict[object, Sighting] = attrs.Factory(dict)
    """What the world did not control. Once it has ended, those that the subject allowed are gone."""
    allowed: set[str] = attrs.Factory(set)
    crashed: set[str] = attrs.Factory(set)
    """The processes that died and were to start again, and as "signal SIGTERM", the signals that were handled."""
    doubted: str | None = None
    """What broke, in a world whose escapes make that UNKNOWN."""
    set_order: int = 0
    set_sites: dict[Site, None] = attrs.Factory(dict)
    """Lines that saw the order of a set which another interpreter would have in another."""
    own_sets_from: int | None = None
    """How many points had been passed when the user's own code first did; -1 if it did in a process."""
    end_ns: int = 0
    steps: int = 0
    pending: int = 0
    """Pauses, delays and restarts that were not over when the world stopped."""

    def see(self, sighting: Sighting, *, locate: bool = True) -> None:
        """Record the first sighting of a thing, at the line that is running."""
        key = sighting.what, sighting.escape, sighting.if_crashed
        if key not in self.sightings:
            self.sightings[key] = sighting._replace(site=calling_site()) if locate else sighting

    @property
    def has_escaped(self) -> bool:
        return any(each.escape for each in list(self.sightings.values()))

    @property
    def has_escaped_by_thread(self) -> bool:
        return any(each.escape and each.is_allowed(["thread"]) for each in list(self.sightings.values()))

    @property
    def follows_set_order(self) -> bool:
        """Whether the user's own code saw a set's order, other than in the subject's closing checks."""
        since = self.own_sets_from
        return since is not None and since < len(self.trail.visits) and "order" not in self.allowed

    @property
    def uses_hashes(self) -> bool:
        """Whether it took a `hash` that is another in each interpreter."""
        return any(each.words == HASH_WORDS for each in self.sightings.values())

    @cached_property
    def points(self) -> list[Point]:
        """Every point that was passed, once the world has ended."""
        return self.trail.points()

    @cached_property
    def history(self) -> list[Point]:
        """The same, and then what was done once the world had settled."""
        whole = Trail()
        whole.visits = self.trail.visits + self.settled_visits
        return whole.points()
