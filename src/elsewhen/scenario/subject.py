"""A scenario as a subject. All that is the same in every world is worked out once, here."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from contextvars import copy_context
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, Protocol

from elsewhen.inner_seam import Seam, World, seam_of
from elsewhen.scenario.delivery import plan_arrivals
from elsewhen.scenario.facts import fact_of
from elsewhen.scenario.rules import compile_rule
from elsewhen.scenario.spec import Inject, Rule, Spec
from elsewhen.scenario.typos import misspelt_kinds
from elsewhen_files.hints import unknown
from elsewhen_invariants import Invariant
from elsewhen_spi import Event, InputError, Record, Write

TRUTH = "truth"


class Turn(NamedTuple):
    """A decision that falls to a role."""

    actor: str
    rule: Rule
    choose: Callable[[list[Record]], str]
    """The file's own rule, as a function of a view."""


class Player(Protocol):
    """Plays a role in place of its rules. Both methods run inside the role's process."""

    def receive(self, record: Record) -> bool:
        """Take a delivery, and say whether it enters the role's view."""

    def decide(self, name: str, rule: Callable[[list[Record]], str], actor: str) -> None:
        """Make and journal a decision. All deliveries of this instant have arrived."""


class Scenario:
    """A subject that plays a scenario file: one process for each role, fed from the stream `truth`."""

    default_faults = ("delay", "drop", "duplicate")
    _is_all_ours = True
    """None of the user's code runs in its worlds, so there is nothing to patch and nothing that could escape."""

    def __init__(self, spec: Spec, invariants: tuple[Invariant, ...]) -> None:
        self.spec = spec
        self.name = spec.id
        self.default_invariants = invariants
        self.truth = spec.truth()
        self.arrivals = {role.id: plan_arrivals(spec, role, self.truth) for role in spec.roles}
        """For each role, when each event of `truth` reaches it in the calm world, or None."""
        events = [event_of(inject) for inject in self.truth]
        facts = [fact_of(event, inject.at_ns) for event, inject in zip(events, self.truth, strict=True)]
        self._writes = [
            (time_ns, (Write(TRUTH, *(event for event, _ in group)),))
            for time_ns, group in groupby(zip(events, self.truth, strict=True), key=lambda pair: pair[1].at_ns)
        ]
        rules = [(actor, rule) for actor in spec.actors for rule in actor.decision_rules]
        rules.sort(key=lambda pair: (pair[1].at_ns, pair[0].id, pair[1].id))
        # A turn's key is its ticket in the scheduler, which orders one instant's decisions across all roles.
        self._turns: dict[str, dict[int, Turn]] = {role.id: {} for role in spec.roles}
        for ticket, (actor, rule) in enumerate(rules, -len(rules)):
            self._turns[actor.role][ticket] = Turn(actor.id, rule, compile_rule(rule, events, facts))
        self._never_met = tuple(misspelt_kinds(spec))
        self._calm_steps = len(self._writes) + len(spec.roles) * (1 + 2 * len(events)) + len(rules)

    def __call__(self, world: World) -> None:
        self.play(world, {})

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # declared invariants are closures, which pickle alone refuses

        return _unpickle, (self.spec, cloudpickle.dumps(self.default_invariants))

    def __repr__(self) -> str:
        return f"<Scenario {self.name}>"

    def play(self, world: World, cast: Mapping[str, Callable[[], Player]]) -> None:
        """Run to the horizon. For a role in `cast`, its function is called each time that the role's process starts."""
        for name in cast:
            if name not in self.arrivals:
                raise InputError(f"scenario {self.name} has an {unknown('role', name, self.arrivals)}")
        for label in self._never_met:
            world.sometimes(label, False)
        seam = seam_of(world)
        # max_steps is there to stop endless loops, which a long file is not.
        seam.allow_steps(self._calm_steps)
        for role in self.spec.roles:
            seam.note("Role", {"process": role.id, "visibility": list(role.visibility)})
            world.spawn(role.id, self._start_role, world, role.id, cast.get(role.id), dict(self._turns[role.id]))
        if seam.now_ns or seam.truth.read(TRUTH, limit=1):
            raise InputError(f"scenario {self.name} must start at time 0, with the stream {TRUTH!r} empty")
        for time_ns, writes in self._writes:
            seam.at(time_ns, partial(world.store.insert, writes, time_ns))
        seam.sleep(self.spec.clock.horizon_ns)

    def _start_role(
        self, world: World, role: str, new_player: Callable[[], Player] | None, waiting: dict[int, Turn]
    ) -> None:
        """`waiting` outlives a crash, so each rule fires once, and late if the role was down when it fell due."""
        seam, arrivals = seam_of(world), self.arrivals[role]
        life, context = seam.process, copy_context()
        player = None if new_player is None else new_player()
        assert life is not None
        seam.subscribe(TRUTH, None if player is None else player.receive, route=lambda row: arrivals[row[1] - 1])
        for ticket, turn in waiting.items():
            take = partial(_take_turn, seam, player, waiting, ticket)
            take = take if player is None else partial(context.copy().run, take)
            seam.later(max(0, turn.rule.at_ns - seam.now_ns), life, take, ticket)


def _unpickle(spec: Spec, invariants: bytes) -> Scenario:
    return Scenario(spec, pickle.loads(invariants))


def _take_turn(seam: Seam, player: Player | None, waiting: dict[int, Turn], ticket: int) -> None:
    turn = waiting[ticket]
    if player is None:
        seam.decide(turn.rule.id, turn.choose, actor=turn.actor)
    else:
        player.decide(turn.rule.id, turn.choose, turn.actor)
    del waiting[ticket]


def event_of(inject: Inject) -> Event:
    """Return an inject as it is appended to truth."""
    meta = {"source_id": inject.source_id, "policy_labels": list(inject.policy_labels), "priority": inject.priority}
    if inject.geometry is not None:
        meta["geometry"] = inject.geometry
    return Event(inject.kind, inject.payload, id=inject.id, meta=meta)
