"""From a calm world and a failing one to the genome of the failure."""

from __future__ import annotations

from collections.abc import Sequence

from elsewhen.genome.genomes import Genome, Step
from elsewhen.genome.harms import Damage
from elsewhen.genome.orders import in_standard_order
from elsewhen.genome.traits import Strike
from elsewhen.genome.vocabulary import POINTS, RELATIONS, TIMINGS
from elsewhen_invariants import Verdict

_POINT_OF = {"append": "write", "call": "write", "read": "read", "deliver": "message", "clock": "clock"}


def describe(damage: Damage, verdict: Verdict) -> Genome:
    """Say only what tells this mechanism from others: whatever more is said would split it from its own kind."""
    harm = damage.classes(verdict)[0]
    strikes = [Strike(damage, index) for index in range(len(damage.failing.trace.firings))]
    steps: list[Step] = []
    for strike in strikes:
        fault = "crash" if strike.draw.kind == "crash_after" else strike.draw.kind
        relation = _relation(strike, fault, harm)
        # Where a process dies or stalls, or which part of its recovery is refused, is an accident of its code.
        anywhere = fault in ("crash", "pause") or (fault == "reject" and relation == "on_recovery_path")
        point = "any" if anywhere else _POINT_OF[strike.point.op]
        is_alone = len(strikes) == 1
        last = is_alone and fault == "drop" and not relation and strike.last() and strike.earlier_message()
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


def _relation(strike: Strike, fault: str, harm: str) -> str | None:
    fitting = {
        "corrects_dependency": harm == "wrong_decision",
        "dependency": harm == "wrong_decision",
        "during_previous": True,
        "on_recovery_path": strike.is_plainly_recovering(),
        "between_effect_and_record": harm == "done_twice",
    }
    names = (name for name, fits in fitting.items() if fits and fault in RELATIONS[name].faults)
    return next(filter(strike.shows, names), None)


def _timing(strike: Strike, harm: str, is_alone: bool) -> str | None:
    """What a pause or a delay waits for, in a longer mechanism, is the next step."""
    if strike.draw.kind == "delay" and harm == "wrong_decision":
        return "past_decision" if strike.past_decision() else None
    names = (name for name, term in TIMINGS.items() if strike.draw.kind in term.faults and name != "past_decision")
    return next(filter(strike.shows, names), None) if is_alone or strike.draw.kind == "skew" else None


def _role(strike: Strike, relation: str | None, earlier: Sequence[tuple[Strike, Step]]) -> str:
    roles = {other.point.process: step.role for other, step in earlier}
    if relation == "on_recovery_path":
        return earlier[-1][1].role  # one system restarts the process, and another has a second one take over
    # What one system does in another task of the process, another does in a process of its own.
    if strike.point.process in roles and relation != "during_previous":
        return roles[strike.point.process]
    return chr(ord(max(roles.values(), default="@")) + 1)
