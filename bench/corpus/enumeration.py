"""Naive enumeration of draw lists, as a check on the search that shares nothing with it but `replay`.

A point is named by kind, process and `nth` alone, so counting up until a draw no longer fires visits them all.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import elsewhen as ew
from bench.corpus.bug import SECOND_NS, Subject

Draws = tuple[ew.FaultDraw, ...]

DURATIONS_NS = [round(seconds * SECOND_NS) for seconds in (0.05, 0.7, 3, 7, 20, 10_000)]


def sizes(kind: str) -> list[dict[str, int]]:
    """The `params` to try for a kind of fault."""
    if kind == "skew":
        return [{"by_ns": sign * duration} for duration in DURATIONS_NS for sign in (1, -1)]
    if kind in ("pause", "delay", "late_commit"):
        return [{"by_ns": duration} for duration in DURATIONS_NS]
    return [{}]


def processes(subject: Subject) -> list[str]:
    world = ew.replay(subject, []).store.read("$world")
    return [record.payload["process"] for record in world if record.kind == "Spawned"]


def failing_lists(subject: Subject, kinds: Sequence[str], most: int) -> Iterator[tuple[Draws, ew.Run]]:
    """Yield each list of one to `most` draws that fails, shortest first, without extending any that has failed."""
    families = [(kind, name, params) for kind in kinds for name in processes(subject) for params in sizes(kind)]
    passing: list[Draws] = [()]
    for _ in range(most):
        prefixes, passing = passing, []
        fired: dict[frozenset[str], bool] = {}
        for prefix in prefixes:
            for kind, name, params in families:
                misses = 0
                for nth in count():
                    draws = (*prefix, ew.FaultDraw(kind, process=name, nth=nth, params=params))
                    key = frozenset(map(repr, draws))
                    if not fired.get(key):
                        run = ew.replay(subject, draws)
                        fired[key] = draws[-1] not in run.unapplied
                        if run.outcome is ew.Outcome.FAIL:
                            yield draws, run
                        elif fired[key]:
                            passing.append(draws)
                    # Each draw of the prefix can take one point from the new one.
                    misses = 0 if fired[key] else misses + 1
                    if misses > len(prefix):
                        break


def is_one_minimal(subject: Subject, draws: Sequence[ew.FaultDraw], seed: int = 0) -> bool:
    """Whether the list fails, and no list with one draw taken out does."""

    def fails(some: Sequence[ew.FaultDraw]) -> bool:
        return ew.replay(subject, some, seed=seed).outcome is ew.Outcome.FAIL

    return fails(draws) and not any(fails([*draws[:index], *draws[index + 1 :]]) for index in range(len(draws)))
