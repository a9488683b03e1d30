"""Faults that only strike messages, none of them waiting on another, are one mechanism in any order."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations

import attrs

from elsewhen.genome.genomes import Genome, Step

_MOST_REORDERED = 4


def _is_unordered(steps: Sequence[Step]) -> bool:
    return len(steps) <= _MOST_REORDERED and all(step.is_about_a_decision or step.event_kind for step in steps)


def orders_of(genome: Genome) -> list[Genome]:
    """Return a genome in each order that its steps may strike in, its own first."""
    orders = permutations(genome.mechanism) if _is_unordered(genome.mechanism) else [genome.mechanism]
    return [attrs.evolve(genome, mechanism=steps) for steps in dict.fromkeys(orders)]


def in_standard_order(steps: Sequence[Step]) -> Sequence[Step]:
    """Sort the steps of one role if their order is an accident, so that it does not reach the id."""
    if not _is_unordered(steps) or len({step.role for step in steps}) > 1:
        return steps
    return sorted(steps, key=lambda step: sorted(step.to_json().items()))
