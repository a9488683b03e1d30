"""What a target's calm world must have before a genome can say anything about it."""

from __future__ import annotations

from elsewhen.genome.deciding import Decisions
from elsewhen.genome.genomes import Genome
from elsewhen.genome.surveys import Survey
from elsewhen.genome.vocabulary import DEPENDS_ON_KIND, EXISTS_KIND, POINTS, PRECONDITIONS


def unmet_preconditions(genome: Genome, calm: Survey, decisions: Decisions) -> list[str]:
    """Return each that does not hold, with its meaning if its name does not give it."""
    named = [f"exists_kind:{step.event_kind}" for step in genome.mechanism if step.event_kind]
    unmet = (
        name for name in dict.fromkeys([*genome.preconditions, *named]) if not _holds(name, genome, calm, decisions)
    )
    return [f"{name} ({PRECONDITIONS[name]})" if name in PRECONDITIONS else name for name in unmet]


def _holds(name: str, genome: Genome, calm: Survey, decisions: Decisions) -> bool:
    trace = calm.trace
    for includes, _, precondition in POINTS.values():
        if name == precondition:
            first = genome.mechanism[0]
            kinds = first.kinds if POINTS[first.point].precondition == name else None
            fitting = (point for point in trace.points if includes(point.operation))
            return any(kinds is None or not point.kinds.isdisjoint(kinds) for point in fitting)
    match name:
        case "calls_an_effect":
            return any(point.operation.may_write for point in trace.points)
        case "makes_a_decision":
            return bool(trace.decisions)
        case "receives_before_deciding":
            return any(decision.known for decision in trace.decisions)
        case "corrects_a_dependency":
            return any(decisions.is_correction(point) for point in reversed(trace.points) if point.row is not None)
    if named := DEPENDS_ON_KIND.fullmatch(name):
        return decisions.depend_on(named["kind"])
    if named := EXISTS_KIND.fullmatch(name):
        payloads = (record.payload for record in calm.truth if record.kind == named["kind"])
        return any(named["field"] is None or (isinstance(each, dict) and named["field"] in each) for each in payloads)
    return False
