"""A scenario file's contents, as values. Each field is a key of the file."""

from __future__ import annotations

import re
from collections import Counter
from typing import Annotated, Any, ClassVar, Literal

import attrs

from elsewhen.scenario.durations import UNITS, read_offset, read_time
from elsewhen.scenario.predicates import Predicate, parse_predicate
from elsewhen_files.nodes import Node
from elsewhen_spi import InputError
from elsewhen_spi.values import MAX_NUMBER

FORMAT = 1
EVERYTHING = "*"
LINKS = ("corrects", "acknowledges")
MAX_NAME_BYTES = 500  # an actor's and a rule's together must fit a decision's id


def _name(node: Node) -> str:
    name = node.as_text()
    if not name.strip() or not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise node.mismatch(f"a printable name of at most {MAX_NAME_BYTES} bytes")
    return name


def _scenario_id(node: Node) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name := _name(node)):
        raise node.mismatch("made of ASCII letters, digits, '_', '.' and '-'")
    return name


def _version(node: Node) -> int:
    if node.as_int() != FORMAT:
        raise node.error(f"this is scenario format {node.describe()}, and this release reads format {FORMAT}")
    return FORMAT


def _priority(node: Node) -> int:
    if abs(node.as_int()) > MAX_NUMBER:
        raise node.mismatch("a whole number that fits 64 bits")
    return node.as_int()


def _probability(node: Node) -> float:
    if not 0 <= node.as_float() <= 1:
        raise node.mismatch("from 0 to 1")
    return node.as_float()


def _predicate(node: Node) -> Predicate:
    try:
        return parse_predicate(node.as_text())
    except InputError as error:
        raise node.error(error.cause) from None


def _payload(node: Node) -> dict[str, Any]:
    fields = node.as_mapping()
    payload: dict[str, Any] = node.as_json()
    for link in LINKS:
        # Ids are read as typed, so `corrects: 007` must name `id: 007`, though YAML makes it 7.
        if link in fields and not fields[link].is_empty and fields[link].as_text() != str(payload[link]):
            payload[link] = fields[link].as_text()
    return payload


def _inert(node: Node) -> None:
    return None


Name = Annotated[str, _name]
Time = Annotated[int, read_time]
Inert = Annotated[None, _inert]


@attrs.frozen
class Clock:
    horizon_ns: Time
    epoch_ns: Annotated[int, read_offset] = 0
    tick_ns: Time = UNITS["s"]


@attrs.frozen
class Delivery:
    base_latency_ns: Time = 0
    jitter_ns: Time = 0
    drop_probability: Annotated[float, _probability] = 0.0
    ordering: Literal["fifo", "network"] = "fifo"


@attrs.frozen
class Role:
    id: Name
    visibility: tuple[Name, ...] = (EVERYTHING,)
    delivery: Delivery = Delivery()


@attrs.frozen
class Rule:
    id: Name
    at_ns: Time
    window_ns: Time
    when: Annotated[Predicate, _predicate]
    then: str
    otherwise: str


@attrs.frozen
class Actor:
    id: Name
    role: Name
    decision_rules: tuple[Rule, ...] = ()


@attrs.frozen
class Inject:
    """An event of truth. `id` is empty only until the `Spec` that holds it has numbered it."""

    at_ns: Time
    source_id: Name
    kind: Name
    id: Name = ""
    payload: Annotated[dict[str, Any], _payload] = attrs.Factory(dict)
    policy_labels: tuple[Name, ...] = ()
    priority: Annotated[int, _priority] = 0
    geometry: Any = None


@attrs.frozen
class Transition:
    id: Name
    kind: Literal["outage"]
    from_ns: Time
    to_ns: Time
    source_id: Name | None = None
    roles: tuple[Name, ...] = ()
    params: Inert = None


def _numbered(injects: tuple[Inject, ...]) -> tuple[Inject, ...]:
    seen: Counter[str] = Counter()
    numbered = []
    for inject in injects:
        seen[inject.kind] += 1
        numbered.append(inject if inject.id else attrs.evolve(inject, id=f"{inject.kind}-{seen[inject.kind]:03}"))
    return tuple(numbered)


@attrs.frozen
class Spec:
    ignore_prefix: ClassVar[str] = "x-"

    id: Annotated[str, _scenario_id]
    seed: int
    clock: Clock
    version: Annotated[int, _version] = FORMAT
    roles: tuple[Role, ...] = ()
    actors: tuple[Actor, ...] = ()
    injects: tuple[Inject, ...] = attrs.field(default=(), converter=_numbered)
    transitions: tuple[Transition, ...] = ()
    invariants: tuple[Name, ...] = ()
    specimen: Inert = None
    provenance: Inert = None

    def truth(self) -> list[Inject]:
        """Return the injects up to the horizon in canonical order: time, higher priority, id."""
        happening = (inject for inject in self.injects if inject.at_ns <= self.clock.horizon_ns)
        return sorted(happening, key=lambda inject: (inject.at_ns, -inject.priority, inject.id))
