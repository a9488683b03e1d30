"""Detecting that a cell is a sum, average or other aggregate of the cells above it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

_WIDE_SPREAD = 20  # in units of the last digit; when values are closer, a reading often equals their mean by chance


class Figure(NamedTuple):
    value: float
    step: float
    """What one in its last written digit is worth."""


def beyond_chance(figure: Figure, above: Sequence[Figure], group: int) -> str | None:
    """Name the aggregate that `figure` equals, if chance is unlikely. It may cover only the last `group` rows."""
    values = [other.value for other in above]
    if len(values) < 2 or len({round(b - a, 9) for a, b in pairwise([*values, figure.value])}) == 1:
        return None  # an arithmetic series, such as 10, 20, 30
    for block in _blocks(values, group):
        if len(block) - block.count(0) < 2:
            continue
        if _is_sum(figure, sum(block), len(block)):
            return "sum"
        mean, step = sum(block) / len(block), min(other.step for other in above)
        if figure.step < step and _rounds_to(mean, figure) and max(block) > min(block):
            return "average"
        if math.isclose(mean, figure.value) and max(block) - min(block) >= _WIDE_SPREAD * step:
            return "average"
    return None


def any_aggregate(figure: Figure, above: Sequence[Figure], group: int, *, extremes: bool) -> str | None:
    """Name an aggregate that `figure` could be. It may be chance, so it only supports other evidence."""
    values = [other.value for other in above]
    if any(_is_sum(figure, total, count) for count, total in enumerate(accumulate(reversed(values)), 1) if count > 1):
        return "sum"
    for block in filter(None, _blocks(values, group)):
        found = {"sum": sum(block), "average": sum(block) / len(block)}
        if extremes:
            found |= {"median": median(block), "least": min(block), "greatest": max(block), "count": len(block)}
        for name, value in found.items():
            if _rounds_to(value, figure):
                return name
    return None


def _blocks(values: list[float], group: int) -> Iterator[list[float]]:
    """Yield each run of rows that a summary below `values` might cover."""
    yield values
    if len(values) > 2 and math.isclose(values[0], sum(values[1:])):  # the total is given at the top too
        yield values[1:]
    if 1 < group < len(values):
        yield values[-group:]
    plain: list[float] = []
    start, running = 0, 0.0
    for value in values:
        if len(plain) - start > 1 and running and math.isclose(value, running):
            start, running = len(plain), 0.0
        else:
            plain.append(value)
            running += value
    if start:  # there were subtotals
        yield plain
        yield plain[start:]


def _is_sum(figure: Figure, total: float, count: int) -> bool:
    # A spreadsheet sums the exact values but saves them rounded.
    slack = figure.step * math.sqrt(count + 1) / 2 if figure.step < 1 else 0
    return math.isclose(total, figure.value, rel_tol=1e-12, abs_tol=min(slack * 1.2, abs(total) / 200))


def _rounds_to(value: float, figure: Figure) -> bool:
    return math.isclose(value, figure.value, abs_tol=figure.step * 0.500001)
