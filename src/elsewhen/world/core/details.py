"""What a story shows that the journal leaves out. None of it is in a digest, and no invariant sees it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import attrs

from elsewhen.world.core.sites import Site
from elsewhen_spi import Row

_MOST_ROWS, _MOST_CELLS, _MOST_CHARACTERS = 3, 40, 2_000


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


class Cell(NamedTuple):
    name: str
    """Blank if the server gives none."""
    value: object
    labels: Sequence[str] = ()
    """Other names that it goes by, any of which may mark it as a credential."""


@attrs.define
class Answer:
    """What a server sent back for a statement, secrets and all."""

    asked: object
    """Equal for the same request with the same parameters. None if that is not known."""
    size: int | None = None
    """How many rows it has. None until it has come, and for a statement that returns none."""
    rows: list[list[Cell]] = attrs.Factory(list)
    """The first few."""
    is_table: bool = True

    def add(self, row: Iterable[Cell]) -> None:
        self.size = (self.size or 0) + 1
        if len(self.rows) < _MOST_ROWS:
            self.rows.append([cell._replace(value=_plain(cell.value)) for cell in islice(row, _MOST_CELLS)])


def _plain(value: object) -> object:
    """Hold nothing that is large, or that has code of its own."""
    if type(value) is bytes:
        try:
            value = value.decode()
        except UnicodeDecodeError:
            return f"<{len(value):,} bytes>"
    if type(value) is str:
        return value[:_MOST_CHARACTERS]
    return value if value is None or type(value) in (bool, int, float) else f"<{type(value).__name__}>"


@attrs.define
class Details:
    answers: dict[int, Answer] = attrs.Factory(dict)
    """By how many records come before the statement's."""
    noted: list[Logged | StoreRead | FileRead] = attrs.Factory(list)
    left_out: int = 0
    """Reads and log records past the limit."""
    switches: list[Place] = attrs.Factory(list)
    """Each time that another strand began to run."""
    lines: dict[int, Site] = attrs.Factory(dict)
    """By a fault's place in the trail, the user's line, if its own site is a library's. A search goes by the site."""
