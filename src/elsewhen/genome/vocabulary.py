"""The closed set of terms that a genome is written in, each with its plain words."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from elsewhen_stores.faults.draws import check_choice
from elsewhen_stores.faults.kinds import KINDS, Access, Operation, Sort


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
    """Return the name that a step has for a kind of draw."""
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
