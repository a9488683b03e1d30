"""From a calm world and a failing one to the genome of the failure."""

from __future__ import annotations

from collections.abc import Sequence

from elsewhen.genome.genomes import Genome, Step
from elsewhen.genome.harms import Damage
from elsewhen.genome.orders import in_standard_order
from elsewhen.genome.traits import Strike
from elsewhen.genome.vocabulary import POINTS, RELATIONS, TIMINGS, fault_of
from elsewhen_invariants import Verdict
from elsewhen_stores.faults.kinds import KINDS, Action, Duration, Phase


def describe(damage: Damage, verdict: Verdict) -> Genome:
    """Say only what tells this mechanism from others: whatever more is said would split it from its own kind."""
    harm = damage.classes(verdict)[0]
    strikes = [Strike(damage, index) for index in range(len(damage.failing.trace.firings))]
    steps: list[Step] = []
    for strike in strikes:
        fault, action = fault_of(strike.draw.kind), KINDS[strike.draw.kind].action
        relation, is_alone = _relation(strike, fault, harm), len(strikes) == 1
        last = is_alone and action is Action.DROP and not relation and strike.last() and strike.earlier_message()
        point = _point(strike, relation)
        role = _role(strike, relation, list(zip(strikes, steps, strict=False)))
        steps.append(Step(fault, point, role, relation, "last" if last else None, _timing(strike, harm, is_alone)))
    return genome_of(in_standard_order(steps), harm)


def genome_of(steps: Sequence[Step], harm: str) -> Genome:
    """Add the preconditions. A later step's point may exist only after the earlier faults, so it adds few."""
    relations = {step.relation for step in steps}
    needs = {
        POINTS[steps[0].point].precondition: True,
        "calls_an_effect": steps[0].relation == "between_effect_and_record",
        "makes_a_decision": harm == "wrong_decision",
        "receives_before_deciding": any(step.is_about_a_decision for step in steps),
        "corrects_a_dependency": "corrects_dependency" in relations,
    }
    return Genome(tuple(steps), harm, tuple(sorted(name for name, needed in needs.items() if needed)))


def _point(strike: Strike, relation: str | None) -> str:
    """Where a process dies or stalls, or which part of its recovery is refused, is an accident of its code."""
    kind = KINDS[strike.draw.kind]
    is_refusal = kind.action is Action.RAISE and kind.phase is Phase.BEFORE
    if kind.action in (Action.KILL, Action.HOLD) or (is_refusal and relation == "on_recovery_path"):
        return "any"
    return next(
        (name for name, each in POINTS.items() if name != "any" and each.includes(strike.point.operation)), "any"
    )


def _relation(strike: Strike, fault: str, harm: str) -> str | None:
    fitting = {
        "corrects_dependency": harm == "wrong_decision",
        "dependency": harm == "wrong_decision",
        "during_previous": True,
        "on_recovery_path": strike.is_plainly_recovering(),
        "between_effect_and_record": harm == "done_twice",
    }
    names = (name for name, fits in fitting.items() if fits and RELATIONS[name].goes_with(fault))
    return next(filter(strike.shows, names), None)


def _timing(strike: Strike, harm: str, is_alone: bool) -> str | None:
    """What a pause or a delay waits for, in a longer mechanism, is the next step."""
    kind = KINDS[strike.draw.kind]
    if TIMINGS["past_decision"].goes_with(kind.name) and harm == "wrong_decision":
        return "past_decision" if strike.past_decision() else None
    names = (name for name, term in TIMINGS.items() if term.goes_with(kind.name) and name != "past_decision")
    return next(filter(strike.shows, names), None) if is_alone or kind.duration is Duration.JUMP else None


def _role(strike: Strike, relation: str | None, earlier: Sequence[tuple[Strike, Step]]) -> str:
    roles = {other.point.process: step.role for other, step in earlier}
    if relation == "on_recovery_path":
        return earlier[-1][1].role  # one system restarts the process, and another has a second one take over
    # What one system does in another task of the process, another does in a process of its own.
    if strike.point.process in roles and relation != "during_previous":
        return roles[strike.point.process]
    return chr(ord(max(roles.values(), default="@")) + 1)
