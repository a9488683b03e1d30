"""A genome, its steps, and the closed set of terms that they are written in, each with its plain words."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from hashlib import sha256
from itertools import permutations
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import attrs

from elsewhen.genome.diagnosis.causes import CAUSES
from elsewhen.world.draw_files import read_draw
from elsewhen_spi import InputError
from elsewhen_spi.canonical import encode
from elsewhen_stores.faults.draws import FaultDraw, check_choice
from elsewhen_stores.faults.kinds import KINDS, KINDS_AT, OPERATIONS, Access, Operation, Sort

MAX_GENOME_STEPS = 40

Draw: TypeAlias = Annotated[FaultDraw, read_draw]
_MOST_REORDERED = 4


class PointClass(NamedTuple):
    includes: Callable[[Operation], bool]
    words: str
    precondition: str


class Term(NamedTuple):
    faults: Collection[str] | None
    """The faults that it goes with, or None for all."""
    words: str

    def goes_with(self, fault: str) -> bool:
        return self.faults is None or fault in self.faults


def step_faults() -> list[str]:
    """Return the kinds that a step may name. `crash` stands for `crash_after` too, so that one is left out."""
    return [kind for kind in KINDS if fault_of(kind) == kind]


def fault_of(kind: str) -> str:
    """Return the name that a step has for a kind of draw. In the file format, `crash` covers `crash_after`."""
    return "crash" if kind == "crash_after" else kind


# One system keeps its state in the store and another behind an effect, so a call stands for either a write or a read.
POINTS = {
    "any": PointClass(lambda operation: True, "an operation", "runs_a_process"),
    "write": PointClass(lambda operation: operation.may_write, "a write", "writes"),
    "read": PointClass(lambda each: each.sort is Sort.CALL or each.access is Access.READ, "a read", "reads"),
    "message": PointClass(lambda operation: operation.sort is Sort.MESSAGE, "a message", "receives_messages"),
    "clock": PointClass(lambda operation: operation.sort is Sort.CLOCK, "a clock", "reads_a_clock"),
}

MESSAGE_FAULTS = ("delay", "duplicate", "drop", "corrupt")

RELATIONS = {
    "corrects_dependency": Term(MESSAGE_FAULTS, "that corrects something a decision depends on"),
    "dependency": Term(MESSAGE_FAULTS, "that a decision depends on"),
    "between_effect_and_record": Term(("crash", "reject"), "between an effect and its record"),
    "during_previous": Term(None, "while step {previous} lasts"),
    "on_recovery_path": Term(None, "on the recovery path of step {previous}"),
}

TIMINGS = {
    "past_decision": Term(("delay",), "{thing} arrives after the decision"),
    "past_later_message": Term(("delay",), "{thing} is overtaken by a later one"),
    "until_a_rival_writes": Term(("pause",), "a process stands still until a rival writes where it does"),
    "until_a_message_cuts_in": Term(("pause",), "a process stands still until a message cuts into its work"),
    "backwards": Term(("skew",), "a clock steps back"),
    "forwards": Term(("skew",), "a clock jumps ahead"),
}

HARMS = {
    "wrong_decision": "the decision differs from what truth would give",
    "done_twice": "work is done twice",
    "wrong_outcome": "work is lost or comes out wrong",
}

PRECONDITIONS = {
    "runs_a_process": "a process does something that the first fault can strike",
    "writes": "a process makes a write or a call that the first fault can strike",
    "reads": "a process makes a read that the first fault can strike",
    "receives_messages": "a process receives a message",
    "reads_a_clock": "a process reads a clock",
    "calls_an_effect": "a process has an effect, by a call or an append",
    "makes_a_decision": "a process makes a decision",
    "receives_before_deciding": "a process receives a message before it decides",
    "corrects_a_dependency": "a message that comes before a decision corrects something that the decision depends on",
}

# WORLDLINE's two preconditions that name a kind of event.
DEPENDS_ON_KIND = re.compile(r"decision_rule_depends_on_kind:(?P<kind>.+)")
EXISTS_KIND = re.compile(r"exists_kind:(?P<kind>.+?)(?::with_payload_field:(?P<field>.+))?")
NEVER = re.compile(r"never:(?P<name>.*)")
"""A WORLDLINE precondition that means nothing to WORLDLINE either, and so never holds."""


def check_precondition(name: str) -> None:
    if not any(form.fullmatch(name) for form in (DEPENDS_ON_KIND, EXISTS_KIND, NEVER)):
        check_choice("precondition", name, PRECONDITIONS)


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
    """The faults that cause the failure, in order."""
    violates: str
    """The class of harm: `wrong_decision`, `done_twice` or `wrong_outcome`."""
    preconditions: tuple[str, ...] = ()
    """What a subject must have for the genome to apply."""
    invariant: str | None = None
    """Only a WORLDLINE genome names one."""
    witness_shape: WitnessShape = attrs.field(factory=WitnessShape, eq=False)
    """An outline of the original failure's witness."""
    origin: Origin = attrs.field(factory=Origin, eq=False)
    """The subject, seed and draws that it was extracted from."""
    cause: str | None = None
    """The diagnosis that a reproduction must get. It takes the place of `violates`."""

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.mechanism) <= MAX_GENOME_STEPS:
            raise InputError(f"a mechanism has from 1 to {MAX_GENOME_STEPS} steps, not {len(self.mechanism):,}")
        if self.mechanism[0].relation in ("during_previous", "on_recovery_path"):
            raise InputError(f"the first step cannot be {self.mechanism[0].relation}, since no step comes before it")
        check_choice("class of violation", self.violates, HARMS)
        if self.cause is not None:
            check_choice("cause", self.cause, CAUSES)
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
        steps, named = [step.to_json() for step in self.mechanism], {"invariant": self.invariant, "cause": self.cause}
        content = {"mechanism": steps, "preconditions": list(self.preconditions), "violates": self.violates}
        return content | {key: name for key, name in named.items() if name is not None}

    def __str__(self) -> str:
        if self.cause is not None:
            return CAUSES[self.cause].meaning
        steps = [step.words(number) for number, step in enumerate(self.mechanism, 1)]
        harm = HARMS[self.violates] if self.invariant is None else f"{self.invariant!r} fails"
        sentence = f"{', then '.join(steps)}, so {harm}."
        return sentence[0].upper() + sentence[1:]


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
