"""What a genome may say, and its id."""

from __future__ import annotations

from hashlib import sha256
from typing import Annotated, Any, Literal, TypeAlias

import attrs

from elsewhen.genome.vocabulary import HARMS, POINTS, RELATIONS, TIMINGS, check_precondition, step_faults
from elsewhen.world.draw_files import read_draw
from elsewhen_spi import InputError
from elsewhen_spi.canonical import encode
from elsewhen_stores.faults.draws import FaultDraw, check_choice
from elsewhen_stores.faults.kinds import KINDS, KINDS_AT, OPERATIONS

MAX_GENOME_STEPS = 40

Draw: TypeAlias = Annotated[FaultDraw, read_draw]


@attrs.frozen
class Step:
    """One fault, and the structure that picks out where it strikes."""

    fault: str
    point: str = "any"
    role: str = "A"
    """Steps with one role strike one process, or another that takes over its recovery."""
    relation: str | None = None
    position: Literal["last"] | None = None
    timing: str | None = None
    event_kind: str | None = None
    """Only a WORLDLINE genome names one."""

    def __attrs_post_init__(self) -> None:
        check_choice("fault", self.fault, step_faults())
        check_choice("point", self.point, POINTS)
        if not any(self.fault in KINDS_AT[op] and POINTS[self.point].includes(each) for op, each in OPERATIONS.items()):
            raise InputError(f"{self.fault} cannot strike at the point {self.point!r}")
        for what, name, terms in (("relation", self.relation, RELATIONS), ("timing", self.timing, TIMINGS)):
            if name is not None:
                check_choice(what, name, terms)
                if not terms[name].goes_with(self.fault):
                    raise InputError(f"the {what} {name} does not go with {self.fault}")
        if self.point != "message" and (self.position or self.event_kind or self.is_about_a_decision):
            raise InputError("this step selects a message, so its point must be 'message'")

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of draw that carry it out. Dying after one operation is dying before the next."""
        return tuple(filter(None, (KINDS[self.fault].after_previous, self.fault)))

    @property
    def is_about_a_decision(self) -> bool:
        return self.relation in ("corrects_dependency", "dependency")

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in attrs.asdict(self).items() if value is not None}

    def words(self, number: int) -> str:
        """Say what happens, as step `number` of a mechanism."""
        thing = f"a {self.event_kind!r} message" if self.event_kind else POINTS[self.point].words
        if self.position:
            thing = "the last message of a stream"
        relation = RELATIONS[self.relation].words.format(previous=number - 1) if self.relation else ""
        if self.is_about_a_decision:
            thing, relation = f"{thing} {relation}", ""
        action = TIMINGS[self.timing].words if self.timing else KINDS[self.fault].wording.in_genome
        return f"{action.format(thing=thing, kind=self.fault)} {relation}".strip()


@attrs.frozen
class WitnessShape:
    """What the original failure's witness looked like. It governs nothing."""

    events: int = 0
    struck: int = 0
    """How many of those events a fault struck."""


@attrs.frozen
class Origin:
    """Where a genome came from: the one part that may hold names and times."""

    subject: str = ""
    seed: int = 0
    invariant: str = ""
    digest: str = ""
    draws: tuple[Draw, ...] = ()
    draws_hash: str = ""
    commit: str | None = None


@attrs.frozen
class Genome:
    """The cause of a failure as structure. Two genomes are equal when their ids are."""

    mechanism: tuple[Step, ...]
    violates: str
    preconditions: tuple[str, ...] = ()
    invariant: str | None = None
    """Only a WORLDLINE genome names one."""
    witness_shape: WitnessShape = attrs.field(factory=WitnessShape, eq=False)
    origin: Origin = attrs.field(factory=Origin, eq=False)

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.mechanism) <= MAX_GENOME_STEPS:
            raise InputError(f"a mechanism has from 1 to {MAX_GENOME_STEPS} steps, not {len(self.mechanism):,}")
        if self.mechanism[0].relation in ("during_previous", "on_recovery_path"):
            raise InputError(f"the first step cannot be {self.mechanism[0].relation}, since no step comes before it")
        check_choice("class of violation", self.violates, HARMS)
        for name in self.preconditions:
            check_precondition(name)

    @property
    def id(self) -> str:
        """A hash of all that the genome says, apart from `witness_shape` and `origin`."""
        return "g-" + sha256(encode(self.identified()).encode()).hexdigest()[:16]

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of draw that its steps may use."""
        return tuple(dict.fromkeys(kind for step in self.mechanism for kind in step.kinds))

    @property
    def has_literals(self) -> bool:
        """Whether it names an event kind or an invariant, as only a WORLDLINE genome does."""
        return self.invariant is not None or any(step.event_kind for step in self.mechanism)

    def identified(self) -> dict[str, Any]:
        """Return the part that the id covers, as JSON."""
        steps, named = [step.to_json() for step in self.mechanism], self.invariant
        content = {"mechanism": steps, "preconditions": list(self.preconditions), "violates": self.violates}
        return content | ({} if named is None else {"invariant": named})

    def __str__(self) -> str:
        steps = [step.words(number) for number, step in enumerate(self.mechanism, 1)]
        harm = HARMS[self.violates] if self.invariant is None else f"{self.invariant!r} fails"
        sentence = f"{', then '.join(steps)}, so {harm}."
        return sentence[0].upper() + sentence[1:]
