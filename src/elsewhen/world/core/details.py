"""What a story shows that the journal leaves out. None of it is in a digest, and no invariant sees it."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from elsewhen.world.core.sites import Site
from elsewhen_spi import Row


class Place(NamedTuple):
    """When something happened, and in whose code."""

    records: int
    """How many the world's store held by then."""
    visits: int
    """How many points had been passed."""
    time_ns: int
    process: str | None
    strand: str | None


@attrs.define
class Logged:
    place: Place
    logger: str
    level: int
    level_name: str
    file: str
    line: int
    text: str = ""
    """As it was logged, secrets and all."""
    error: str = ""
    """The exception that came with it."""


class Rows(NamedTuple):
    """As much of a list of records as a story needs."""

    size: int
    newest: Row | None


class StoreRead(NamedTuple):
    place: Place
    stream: str | None
    """None for `read_all`."""
    after: int
    returned: Rows
    missed: Rows
    """What the same read would have returned as well, but for a fault."""


class FileRead(NamedTuple):
    place: Place
    path: str


@attrs.define
class Details:
    noted: list[Logged | StoreRead | FileRead] = attrs.Factory(list)
    left_out: int = 0
    """Reads and log records past the limit."""
    switches: list[Place] = attrs.Factory(list)
    """Each time that another strand began to run."""
    lines: dict[int, Site] = attrs.Factory(dict)
    """By a fault's place in the trail, the user's line, if its own site is a library's. A search goes by the site."""
