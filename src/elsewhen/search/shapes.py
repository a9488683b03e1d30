"""What stays the same about a point from one order, job or user to the next."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple, TypeAlias, TypeVar

from elsewhen_stores.faults.points import Point

Item = TypeVar("Item")

_SERIAL = re.compile(r"[0-9a-fA-F-]{8,}(?<=\d)[a-fA-F]*|\d+")
_AFTER_STEM = re.compile(r"(?<=[^-:/])([-:/]).+", re.DOTALL)


class Shape(NamedTuple):
    process: str
    op: str
    target: str
    detail: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


Step: TypeAlias = tuple[str, Shape]
"""A kind of fault at a shape of point."""


def shape_of(point: Point) -> Shape:
    process, op, target, event, _, operation, _, row = point
    detail = row[5] if row is not None else event if operation.event_is_shape else None
    return _shape(process, op, target, detail, operation.target_is_shape)


@functools.lru_cache(maxsize=32768)
def _shape(process: str | None, op: str, target: str | None, detail: str | None, target_is_shape: bool) -> Shape:
    if target and not target_is_shape:
        target = _AFTER_STEM.sub(r"\1#", target)
    return Shape(_unnumbered(process), op, _unnumbered(target), _unnumbered(detail))


def _unnumbered(name: str | None) -> str:
    return _SERIAL.sub("#", name or "")


def in_turns(groups: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """Yield the first of each group, then the second of each, and so on."""
    return (item for turn in zip_longest(*groups) for item in turn if item is not None)
