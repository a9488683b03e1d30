"""Something that a world can reach, as an integer that is the same in every process."""

from __future__ import annotations

import enum
from typing import TypeAlias

Feature: TypeAlias = int

MOST_TURNS = 8
"""Counting ends here."""
_TURN = 16
OF_A_BRANCH = 128
"""A bit that is set in the features of the user's code."""


class Worth(enum.IntEnum):
    """How much it says about a world that it reached a feature."""

    COUNT = 1
    """A situation came up for the nth time."""
    ORDER = 2
    """One situation followed another in a process."""
    TURN = 8
    """A point was passed n times running, as in a retry, or a branch was taken n times in one call."""
    PLACE = 15
    """A situation, a branch or a `sometimes` label was reached at all."""


def feature(worth: Worth, what: tuple[int, ...], turn: int = 0) -> Feature:
    return what.__hash__() >> 8 << 8 | turn * _TURN | worth  # in a world, `hash` itself is watched


def worth_of(feature: Feature) -> int:
    return feature % _TURN


def next_turn(feature: Feature) -> Feature | None:
    """Return the feature of the same thing happening once more, or None if counting ends before that."""
    return feature + _TURN if feature // _TURN % MOST_TURNS + 1 < MOST_TURNS else None
