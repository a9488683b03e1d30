"""Setting two worlds side by side, so that what both do shares a row."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from elsewhen.report.answers import answer_fields
from elsewhen.report.timeline import Moment


class Row(NamedTuple):
    left: int | None
    right: int | None
    alike: bool


def aligned(
    left: Sequence[Moment], right: Sequence[Moment], changes: Mapping[Moment, Moment] | None = None
) -> Iterator[Row]:
    """Yield each place of both worlds once, in order. `changes` leads from a step on the right to what it was.

    What happens at the same time in both is matched first; then, between those rows, what happens at another time.
    Reads and log records come last, so that a flood of them cannot pull the steps apart.
    """
    was = changes or {}

    def what(of_details: bool, is_timed: bool, moment: Moment) -> Hashable:
        if of_details == (moment.detail is None):
            return moment  # which nothing on the other side equals
        # A decision or a read shares a row with its counterpart, whatever came of each.
        is_open = moment.sort in ("decide", "read") and moment.shape is not None
        return (moment.process, moment.shape) if is_open else was.get(
            moment, moment
        ).step, is_timed and moment.record.time_ns

    def rows(ours: range, theirs: range, keys: Sequence[Callable[[Moment], Hashable]]) -> Iterator[Row]:
        if not (ours and theirs and keys):
            yield from _unmatched(ours, theirs, left, right)
            return
        # The nth of a thing matches only the other side's nth, which shows a repeat as the later of the two
        # and costs n log n, where a general diff is quadratic.
        places = dict(zip(_numbered(keys[0](left[at]) for at in ours), ours, strict=True))
        others = zip(_numbered(keys[0](right[at]) for at in theirs), theirs, strict=True)
        next_left, next_right = ours.start, theirs.start
        for one, other in _longest_rising([(places[key], at) for key, at in others if key in places]):
            yield from rows(range(next_left, one), range(next_right, other), keys[1:])
            yield Row(one, other, left[one].step == right[other].step and _answers_agree(left[one], right[other]))
            next_left, next_right = one + 1, other + 1
        yield from rows(range(next_left, ours.stop), range(next_right, theirs.stop), keys[1:])

    keys = [partial(what, of_details, is_timed) for of_details in (False, True) for is_timed in (True, False)]
    return rows(range(len(left)), range(len(right)), keys)


def moved(left: Sequence[Moment], right: Sequence[Moment], rows: Iterable[Row]) -> Iterator[tuple[int, int]]:
    """Yield the places of each step that both worlds take, though not on one row."""
    apart = [row for row in rows if not row.alike and not _differs_in_its_answer(row, left, right)]
    waiting: dict[Hashable, deque[int]] = {}
    for one, _, _ in apart:
        if one is not None and left[one].sort != "log":
            waiting.setdefault(left[one].step, deque()).append(one)
    for _, other, _ in apart:
        if other is not None and (queue := waiting.get(right[other].step)):
            yield queue.popleft(), other


def _answers_agree(one: Moment, other: Moment) -> bool:
    return one.answer is None or other.answer is None or answer_fields(one.answer) == answer_fields(other.answer)


def _differs_in_its_answer(row: Row, left: Sequence[Moment], right: Sequence[Moment]) -> bool:
    if row.left is None or row.right is None:
        return False
    return left[row.left].step == right[row.right].step and not _answers_agree(left[row.left], right[row.right])


def _unmatched(ours: range, theirs: range, left: Sequence[Moment], right: Sequence[Moment]) -> Iterator[Row]:
    """They share rows only to save room. A log record shares none with a step, since it makes no row differ."""
    one, other = deque(ours), deque(theirs)
    while one or other:
        logs = bool(one) and left[one[0]].sort == "log", bool(other) and right[other[0]].sort == "log"
        takes = logs if any(logs) else (bool(one), bool(other))
        yield Row(one.popleft() if takes[0] else None, other.popleft() if takes[1] else None, False)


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
