"""WORLDLINE's genome files."""

from __future__ import annotations

from elsewhen.genome.genomes import MAX_GENOME_STEPS, Genome, Origin, Step, WitnessShape
from elsewhen.genome.vocabulary import DEPENDS_ON_KIND, EXISTS_KIND, MESSAGE_FAULTS
from elsewhen_files.documents import Node
from elsewhen_invariants.decisions import CONSISTENT_WITH_TRUTH
from elsewhen_spi import InputError
from elsewhen_stores.faults.draws import FaultDraw

_FAULTS = {name: name for name in (*MESSAGE_FAULTS, "revoke")} | {"reorder": "delay", "clock_skew": "skew"}
_RELATIONS = ("corrects_dependency", "dependency", "any_of_kind")
_POSITIONS = ("last_before_decision", "first_before_decision")
_PRECONDITIONS = {
    "has_decision_rule": "makes_a_decision",
    "decision_rule_depends_on_a_corrected_kind": "corrects_a_dependency",
    "event_received_by_decision_role_before_decision": "receives_before_deciding",
}


def read_worldline_genome(root: Node) -> Genome:
    required = ("violated_invariant", "mechanism", "preconditions", "witness_shape", "origin")
    fields = root.as_fields(required, ignore_prefix="")
    invariant = fields["violated_invariant"].as_text()
    is_decision = invariant == CONSISTENT_WITH_TRUTH
    steps = [each for node in fields["mechanism"].as_list() for each in _read_steps(node, is_decision)]
    preconditions = sorted({_precondition(node.as_text()) for node in fields["preconditions"].as_list()})
    shape = fields["witness_shape"].as_fields((), ["n_witness_events"], ignore_prefix="")
    events = shape["n_witness_events"].as_int() if shape else 0
    origin = _read_origin(fields["origin"], invariant, tuple(draw for _, draw in steps))
    harm, named = ("wrong_decision", None) if is_decision else ("wrong_outcome", invariant)
    try:
        return Genome(tuple(step for step, _ in steps), harm, tuple(preconditions), named, WitnessShape(events), origin)
    except InputError as error:
        raise fields["mechanism"].error(error.cause) from None


def _read_steps(node: Node, is_decision: bool) -> list[tuple[Step, FaultDraw]]:
    """Return the steps of one entry, each with a draw that carries its literal parameters."""
    fields = node.as_fields(["op"], ["selector", "params"])
    fault = _FAULTS[fields["op"].as_choice(_FAULTS)]
    keys = ("kind", "relation", "position", "role")
    selector = fields["selector"].as_fields((), keys) if "selector" in fields else {}
    params = fields["params"].as_mapping() if "params" in fields else {}
    if fault == "skew":
        return [(Step("skew", "clock"), FaultDraw("skew"))]
    relation = selector["relation"].as_choice(_RELATIONS) if "relation" in selector else "any_of_kind"
    # A position picks WORLDLINE's one candidate. Here every candidate is tried, so it is only checked.
    for key, choices in (("position", _POSITIONS), ("role", ["decision_role"])):
        if key in selector:
            selector[key].as_choice(choices)
    kind = selector["kind"].as_text() if "kind" in selector else "*"
    late = fault == "delay" and "until" in params and params["until"].as_choice(["after_decision"])
    step = Step(
        fault,
        "message",
        relation=relation if is_decision and fault in MESSAGE_FAULTS and relation != "any_of_kind" else None,
        timing="past_decision" if late else None,
        event_kind=None if kind == "*" else kind,
    )
    copies = params["count"].as_int() if fault == "duplicate" and "count" in params else 1
    if not 1 <= copies <= MAX_GENOME_STEPS:
        raise params["count"].mismatch(f"from 1 to {MAX_GENOME_STEPS}")
    names = {"delay": {"by_ns": "by_ns"}, "duplicate": {"spacing_ns": "by_ns"}}.get(fault, {})
    literal = {ours: params[theirs].as_int() for theirs, ours in names.items() if theirs in params}
    return [(step, _draw(node, fault, _corruption(params) if fault == "corrupt" else literal))] * copies


def _corruption(params: dict[str, Node]) -> dict[str, object]:
    if "field" not in params:
        return {}
    field = params["field"].as_text()
    path = field if field == "kind" or field.partition(".")[0] == "payload" else f"meta.{field}"
    return {"field": path, "value": params["value"].as_json() if "value" in params else None}


def _draw(node: Node, fault: str, params: dict[str, int] | dict[str, object]) -> FaultDraw:
    try:
        return FaultDraw(fault, params=params)
    except InputError as error:
        raise node.error(error.cause) from None


def _precondition(name: str) -> str:
    if DEPENDS_ON_KIND.fullmatch(name) or EXISTS_KIND.fullmatch(name):
        return name
    return _PRECONDITIONS.get(name, f"never:{name}")


def _read_origin(node: Node, invariant: str, draws: tuple[FaultDraw, ...]) -> Origin:
    texts = ("scenario_id", "trace_digest", "fault_schedule_hash")
    fields = node.as_fields((), ("seed", *texts), ignore_prefix="")
    subject, digest, draws_hash = (fields[key].as_text() if key in fields else "" for key in texts)
    return Origin(subject, fields["seed"].as_int() if "seed" in fields else 0, invariant, digest, draws, draws_hash)
