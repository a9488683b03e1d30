"""The class of a violation, read off the journals, so that it is the same whichever check noticed it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from elsewhen.genome.surveys import Survey, Work, WrongDecision, work_at
from elsewhen_invariants import Verdict


class Harm(NamedTuple):
    shown: tuple[str, ...]
    """The classes that the journals bear out, the plainest first."""
    may_be_a_repeat: bool = False
    """A struck effect was called again, and with no key nothing tells a repeat from the next piece of work."""


def harm_of(calm: Survey, failing: Survey, verdict: Verdict) -> Harm:
    for wrong in newly_wrong(calm, failing):
        if not verdict.witness or not {wrong.id, *wrong.witness}.isdisjoint(verdict.witness):
            return Harm(("wrong_decision",))
    firings, repeated = failing.trace.firings, repeats(calm, failing)
    struck = {work_at(firing.point) for firing in firings}
    lost = any(work.item is None for work in calm.work - failing.work)
    copied = any(firing.draw.kind == "duplicate" for firing in firings)
    if (copied or repeated) and not lost:
        return Harm(("done_twice",))
    if copied or repeated:
        # A repeat may be mere bookkeeping, or part of a recovery from an earlier fault that did no harm by itself.
        pointed = copied or any(work in struck or (work.is_call and work.sort in failing.effects) for work in repeated)
        is_the_harm = pointed and (len(firings) == 1 or failing.was_cut_short)
        return Harm(("done_twice", "wrong_outcome") if is_the_harm else ("wrong_outcome", "done_twice"))
    unkeyed = any(work and work.item is None and work.sort not in failing.idempotent for work in struck)
    return Harm(("wrong_outcome",), unkeyed and not lost)


def newly_wrong(calm: Survey, failing: Survey) -> list[WrongDecision]:
    """Return the wrong decisions, less as many of each name as the calm world gets wrong."""
    excused = Counter((wrong.decision.process, wrong.id) for wrong in calm.wrong_decisions)
    made = Counter((wrong.decision.process, wrong.id) for wrong in failing.wrong_decisions) - excused
    return [wrong for wrong in failing.wrong_decisions if (wrong.decision.process, wrong.id) in made]


def repeats(calm: Survey, failing: Survey) -> set[Work]:
    """Return what was done more often than in the calm world. An effect declared idempotent is taken at its word."""
    return {
        work
        for work, count in failing.work.items()
        if count > max(calm.work[work], 1)
        and (work.item is not None or calm.work[work])
        and not (work.is_call and work.sort in failing.idempotent)
    }
