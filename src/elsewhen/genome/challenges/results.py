"""What a challenge hands back."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import attrs

from elsewhen.genome.formats import genome_json
from elsewhen.genome.model import Genome
from elsewhen.search.results.reports import Failure, counted, failure_json, headline
from elsewhen_stores.faults.draws import FaultDraw

JSON_FORMAT = 1

_PLAIN_FIELDS = ("subject", "outcome", "claim", "bindings", "bounded", "unjudged", "unmet", "doubts", "notes")


class Reproduction(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not_reproduced"
    PRECONDITIONS_UNMET = "preconditions_unmet"


@attrs.frozen
class Challenge:
    """One genome on one subject, with the same for each control."""

    genome: Genome
    """The genome that was tried."""
    subject: str
    """The subject's name."""
    failure: Failure | None = None
    """The reproduction, shrunk."""
    bindings: int = 0
    """How many were tried."""
    bounded: bool = False
    """Whether the budget ran out with bindings left."""
    unjudged: int = 0
    """Bindings whose world was UNKNOWN."""
    unmet: tuple[str, ...] = ()
    """The genome's preconditions that the subject lacks."""
    doubts: tuple[str, ...] = ()
    """Why the subject's worlds cannot be trusted. With any of these, finding nothing makes no claim."""
    other_failures: tuple[Failure, ...] = ()
    """Real failures that a binding ran into, but not by this mechanism."""
    notes: tuple[str, ...] = ()
    """What else you should know."""
    controls: tuple[Challenge, ...] = ()
    """The same genome on each control."""

    @property
    def outcome(self) -> Reproduction:
        """What the genome did on the subject. Controls do not change it; they change `ok`."""
        if self.failure is not None:
            return Reproduction.REPRODUCED
        return Reproduction.PRECONDITIONS_UNMET if self.unmet or self.doubts else Reproduction.NOT_REPRODUCED

    @property
    def draws(self) -> tuple[FaultDraw, ...]:
        """The reproduction's draws, ready to pin; otherwise none."""
        return () if self.failure is None else self.failure.draws

    @property
    def failed_controls(self) -> tuple[Challenge, ...]:
        """The controls that are not immune, or that do not meet the preconditions."""
        return tuple(each for each in self.controls if each.outcome is not Reproduction.NOT_REPRODUCED)

    @property
    def ok(self) -> bool:
        """Whether the challenge succeeded: the subject reproduced it, and each control could have and did not."""
        return self.outcome is Reproduction.REPRODUCED and not self.failed_controls

    def __bool__(self) -> bool:
        return self.ok  # so that a bare `assert ew.challenge(...)` cannot pass by accident

    @property
    def claim(self) -> str:
        """The most that this result shows."""
        if self.outcome is Reproduction.REPRODUCED:
            return "these draws break it in the simulated world; how often they happen in real life is not known"
        if self.outcome is Reproduction.PRECONDITIONS_UNMET:
            return "none, either way"
        limits = [f"only the {counted(self.bindings, 'binding')} tried"]
        limits += ["the budget ran out before the rest"] * self.bounded
        limits += [f"{self.unjudged:,} of them could not be judged"] * bool(self.unjudged)
        return f"{'; '.join(limits)}; other faults may still break it"

    @property
    def summary(self) -> str:
        """One line: the outcome, and its grounds."""
        if self.failure is not None:
            return f"reproduced by binding {self.bindings:,}: {headline(self.failure)}"
        if self.outcome is Reproduction.PRECONDITIONS_UNMET:
            return f"preconditions unmet: {'; '.join((*self.unmet, *self.doubts))}"
        tried = f"{counted(self.bindings, 'binding')} tried{', more left' * self.bounded}"
        return f"preconditions met, not reproduced ({tried})"

    def __str__(self) -> str:
        return "\n".join([f"{self.genome.id}: {self.genome}", *self.findings()])

    def findings(self) -> Iterator[str]:
        """Yield lines on the subject and on each control, and last the conclusion."""
        yield from self._lines(self.subject)
        for control in self.controls:
            yield from control._lines(f"control {control.subject}")
        yield self.conclusion

    def _lines(self, label: str) -> Iterator[str]:
        yield f"{label}: {self.summary}"
        if self.failure is not None:
            yield f"  {self.failure.pin}"
        yield from (f"  note: {note}" for note in self.notes)
        for other in self.other_failures:
            yield from (f"  it fails in another way: {headline(other)}", f"    {other.pin}")
        yield f"  claim: {self.claim}"

    @property
    def conclusion(self) -> str:
        """One sentence: whether the challenge succeeded, and why."""
        faults = [
            f"control {each.subject} {'is not immune' if each.failure else 'does not meet the preconditions'}"
            for each in self.failed_controls
        ]
        if faults:
            return f"The challenge FAILS: {'; '.join(faults)}."
        if self.ok:
            return f"The challenge succeeds: {self.subject} has this bug{', and no control has' * bool(self.controls)}."
        if self.outcome is Reproduction.NOT_REPRODUCED:
            return f"The challenge fails: the genome did not carry over to {self.subject}."
        return f"The challenge could not tell: it says nothing about {self.subject}."


def challenge_json(result: Challenge) -> dict[str, Any]:
    head = {
        "version": JSON_FORMAT,
        "ok": result.ok,
        "conclusion": result.conclusion,
        "genome": genome_json(result.genome),
    }
    return head | on_one_subject(result) | {"controls": list(map(on_one_subject, result.controls))}


def on_one_subject(result: Challenge) -> dict[str, Any]:
    return {name: getattr(result, name) for name in _PLAIN_FIELDS} | {
        "draws": [draw.to_json() for draw in result.draws],
        "failure": None if result.failure is None else failure_json(result.failure),
        "other_failures": list(map(failure_json, result.other_failures)),
    }
