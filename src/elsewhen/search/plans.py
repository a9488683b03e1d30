"""A plan says which world to run, and a result what came of it. Both cross to workers, so both are small."""

from __future__ import annotations

import enum
from array import array
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, Protocol, TypeAlias

from elsewhen.search.learning.novelty import Reached
from elsewhen.search.mechanisms import Cause, Identity, Shape, Step
from elsewhen.search.planning.sizes import Sizes
from elsewhen_spi import Record
from elsewhen_stores.faults.draws import Draws, FaultDraw
from elsewhen_stores.faults.injector import Chooser
from elsewhen_stores.faults.points import Point

_BUCKETS = 256
OPENING_DRAWS = 4
KEYED_DRAWS = 12
"""The longest opening. Beginnings of lists are remembered up to this length, so that an opening can be new."""


Fact: TypeAlias = tuple[Any, ...]
"""Something that a world showed, as a tag and its details. `Evidence` reads them."""


def prefix_keys(draws: Iterable[FaultDraw]) -> list[int]:
    """Return a key for the first draw, for the first two, and so on. Keys are the same in every process."""
    running, keys = blake2b(digest_size=8), []
    for draw in draws:
        running.update(
            repr((draw.kind, draw.process, draw.op, draw.target, draw.event, draw.nth, draw.params)).encode()
        )
        keys.append(int.from_bytes(running.digest()))
    return keys


def list_key(draws: Iterable[FaultDraw]) -> int:
    return (prefix_keys(draws) or [0])[-1]


class KeySet:
    """A set of keys at an eighth of the size of a `set`."""

    def __init__(self) -> None:
        self._buckets: dict[int, array[int]] = {}

    def __contains__(self, key: int) -> bool:
        bucket = self._buckets.get(key % _BUCKETS)
        return bucket is not None and (at := bisect_left(bucket, key)) < len(bucket) and bucket[at] == key

    def add(self, key: int) -> None:
        if key not in self:
            bucket = self._buckets.setdefault(key % _BUCKETS, array("Q"))
            bucket.insert(bisect_left(bucket, key), key)


class Baseline(NamedTuple):
    """What every world of one search knows of the calm world."""

    rates: Mapping[str, float | None]
    sizes: Sizes
    shapes: frozenset[Shape]
    points: int
    steps: int


class Calm(NamedTuple):
    """The calm world, watched closely."""

    points: Sequence[Point]
    reached: Reached
    instructions: int
    """How many of the user's it ran."""


class Rest(Protocol):
    """How a world goes on after its listed draws."""

    @property
    def most(self) -> int:
        """How many draws the world may have."""

    def chooser(self, baseline: Baseline, opening: Draws, situations: Sequence[int]) -> Chooser:
        """`situations` grows as the world runs."""


class Watch(enum.IntEnum):
    """What to learn from a world. Each costs more than the last."""

    NOTHING = 0
    POINTS = 1
    BRANCHES = 2


class Plan(NamedTuple):
    listed: Draws = ()
    rest: Rest | int | None = None
    """What follows the listed draws: swarm faults, plain random faults from this seed, or nothing."""
    audited: bool = False
    """Whether to keep the records, to compare with a second run."""
    branches: bool = False
    """Whether to keep the points that follow each of the first few draws."""
    watch: Watch = Watch.NOTHING

    @property
    def is_swarmed(self) -> bool:
        return not isinstance(self.rest, int | None)


class Branch(NamedTuple):
    """Draws that have been seen to fire, and the points that come next."""

    draws: Draws
    points: Sequence[Point]


class Result(NamedTuple):
    failures: tuple[Identity, ...] = ()
    undecided: bool = False
    """It ran out of steps during a pause or delay, so it proves nothing."""
    applied: bool = True
    openings: Sequence[int] = ()
    """For a swarm world, the keys of its first few prefixes."""
    key: int | None = None
    """For a swarm world, the key of its whole list."""
    facts: Sequence[Fact] = ()
    draws: Draws = ()
    """Kept only if the world failed, is audited or watched, or showed a new fact."""
    steps: tuple[Step, ...] = ()
    """These and `causes` are kept only if it failed."""
    causes: tuple[Cause, ...] = ()
    firsts: Sequence[Hashable] = ()
    """With a new fact: its steps, and the shapes that it reached and the calm world does not."""
    records: Sequence[Record] = ()
    """Kept if it passed, and is audited or may be the first on some path."""
    digest: str | None = None
    """Kept if it passed, and may be the first with some step."""
    branches: Sequence[Branch] = ()
    reached: Reached | None = None
    unjudged: Sequence[str] = ()
    """The invariants that were UNKNOWN."""
    doubted: str | None = None
    """What broke, if an escape keeps that from being a failure."""
    reordered: Draws | None = None
    """If it passed, those of its draws that fail with its sets in reverse."""
