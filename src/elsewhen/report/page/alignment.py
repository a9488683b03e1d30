"""Setting two worlds side by side, so that what both do shares a row."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from elsewhen.report.timeline import Moment


class Row(NamedTuple):
    left: int | None
    right: int | None
    alike: bool


def aligned(left: Sequence[Moment], right: Sequence[Moment]) -> Iterator[Row]:
    """Yield each place of both worlds once, in order.

    What happens at the same time in both is matched first; then, between those rows, what happens at another time.
    """

    def rows(ours: range, theirs: range, keys: Sequence[Callable[[Moment], Hashable]]) -> Iterator[Row]:
        if not (ours and theirs and keys):
            yield from (Row(one, other, False) for one, other in zip_longest(ours, theirs))
            return
        # The nth of a thing matches only the other side's nth, which shows a repeat as the later of the two
        # and costs n log n, where a general diff is quadratic.
        places = dict(zip(_numbered(keys[0](left[at]) for at in ours), ours, strict=True))
        others = zip(_numbered(keys[0](right[at]) for at in theirs), theirs, strict=True)
        next_left, next_right = ours.start, theirs.start
        for one, other in _longest_rising([(places[key], at) for key, at in others if key in places]):
            yield from rows(range(next_left, one), range(next_right, other), keys[1:])
            yield Row(one, other, left[one].deed == right[other].deed)
            next_left, next_right = one + 1, other + 1
        yield from rows(range(next_left, ours.stop), range(next_right, theirs.stop), keys[1:])

    return rows(range(len(left)), range(len(right)), (_what_and_when, _what))


def _what(moment: Moment) -> Hashable:
    """A decision shares a row with its counterpart, whatever each chose."""
    return moment.sort, moment.process, moment.record.id if moment.sort == "decide" else moment.deed


def _what_and_when(moment: Moment) -> Hashable:
    return _what(moment), moment.record.time_ns


def _numbered(things: Iterable[Hashable]) -> Iterator[tuple[Hashable, int]]:
    seen: Counter[Hashable] = Counter()
    for thing in things:
        seen[thing] += 1
        yield thing, seen[thing]


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Patience sorting: the most pairs, in the order given, whose first numbers rise."""
    tops: list[tuple[int, int]] = []
    before: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        pile = bisect_left(tops, pair)
        before[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    chain, link = [], tops[-1] if tops else None
    while link is not None:
        chain.append(link)
        link = before[link]
    return chain[::-1]
