"""Generate the JSON Schemas in src/elsewhen/schemas. Run `python -m tools.schemas` after changing a file format.

Keys, types, defaults and choices come from the models and tables that the readers use. This file adds what an
annotation does not say: descriptions for an editor, and rules that span several keys.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import attrs

from elsewhen.genome import formats as genome_files
from elsewhen.genome.diagnosis.causes import CAUSES
from elsewhen.genome.model import (
    HARMS,
    MAX_GENOME_STEPS,
    POINTS,
    PRECONDITIONS,
    RELATIONS,
    TIMINGS,
    Genome,
    Origin,
    Step,
    WitnessShape,
    step_faults,
)
from elsewhen.postconditions.checks import CHECK_TYPES, comparisons, metric, probe_class
from elsewhen.postconditions.spec import checklists
from elsewhen.report import record
from elsewhen.report.page.saved import SearchRecord
from elsewhen.scenario import durations, spec
from elsewhen.search.results.reports import Bounds, Coverage
from elsewhen.world import draw_files
from elsewhen_invariants import Outcome, Verdict, library, parameters
from elsewhen_invariants.history.linearizable import read_model
from elsewhen_invariants.history.models import MODELS
from elsewhen_invariants.kinds import matching
from elsewhen_invariants.reading.fields import FIELDS
from elsewhen_stores.faults import power_losses
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS, KINDS_AT

FOLDER = Path(__file__).parent.parent / "src" / "elsewhen" / "schemas"

Schema = dict[str, Any]

STRING, INTEGER, NUMBER, BOOLEAN, OBJECT = ({"type": t} for t in ("string", "integer", "number", "boolean", "object"))
COUNT, POSITIVE = INTEGER | {"minimum": 0}, INTEGER | {"minimum": 1}
AS_TYPED = {"type": ["string", "number", "boolean"]}
"""A scalar that is read as the text that was typed, whatever YAML takes it for."""
SOME_DRAW = OBJECT | {"required": ["kind"], "description": "As in draws.schema.json."}
IGNORES_X = {"patternProperties": {"^x-": {"description": "Ignored."}}}
OPEN = {"additionalProperties": True}


def ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def enum(choices: Iterable[Any]) -> Schema:
    return {"enum": list(choices)}


def array(item: Schema, **more: Any) -> Schema:
    return {"type": "array", "items": item, **more}


def said(description: str, schema: Schema) -> Schema:
    return {"description": description} | schema


def version(number: int) -> Schema:
    return {"description": "The version of the file format.", "const": number}


def closed(properties: Schema, required: Iterable[str] = ()) -> Schema:
    """An object with these keys and no others."""
    needs = {"required": keys} if (keys := list(required)) else {}
    return OBJECT | needs | {"properties": properties, "additionalProperties": False}


def or_null(schema: Schema) -> Schema:
    if "enum" in schema:
        return schema | enum([*schema["enum"], None])
    if "type" in schema:
        return schema | {"type": [*([schema["type"]] if isinstance(schema["type"], str) else schema["type"]), "null"]}
    return {"anyOf": [schema, {"type": "null"}]} if schema else schema


def when(key: str, values: Iterable[str], then: Schema) -> Schema:
    choices = list(values)
    test = {"const": choices[0]} if len(choices) == 1 else enum(choices)
    return {"if": {"required": [key], "properties": {key: test}}, "then": then}


def of_type(hint: Any, readers: dict[Any, Schema]) -> Schema:
    """Translate an annotation as `elsewhen_files.structure` reads it. `readers` has the `Annotated` functions."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return readers[args[-1]]
    if origin in (Union, UnionType):
        return of_type(next(arg for arg in args if arg is not NoneType), readers)
    if origin in (list, tuple):
        return array(of_type(args[0], readers))
    if origin is Literal:
        return enum(args)
    if attrs.has(hint):
        return ref(hint.__name__.strip("_").lower())
    plain = {str: STRING, int: INTEGER, float: NUMBER, bool: BOOLEAN, Any: {}, Outcome: enum(Outcome)}
    return plain[hint]


def of_model(model: Callable[..., Any], readers: dict[Any, Schema], nullable: bool = False, /, **notes: Any) -> Schema:
    """Describe the fields of an attrs class, or the parameters of a function.

    A note is a key's description, or a schema to use instead of its annotation. With `nullable`, an optional key
    may be null.
    """
    hints, fields = get_type_hints(model, include_extras=True), inspect.signature(model).parameters
    if stale := notes.keys() - fields.keys():
        raise LookupError(f"{model.__name__} has no {', '.join(sorted(stale))}")
    required = [key for key, field in fields.items() if field.default is field.empty]
    properties = {}
    for key in fields:
        note = notes.get(key, "")
        schema = note if isinstance(note, dict) else of_type(hints[key], readers)
        schema = or_null(schema) if nullable and key not in required else schema
        properties[key] = said(note, schema) if note and isinstance(note, str) else schema
    return closed(properties, required) | (IGNORES_X if getattr(model, "ignore_prefix", None) == "x-" else {})


def lost_change() -> Schema:
    a_page = STRING | {"pattern": "^all but page [0-9]{1,9}$"}
    fields = {
        "action": enum(power_losses.NOUNS),
        "path": STRING,
        "disk": said("The disk's name; by default, any.", STRING),
        "first": said("The first to be lost of the changes with that action and path, from 0.", COUNT),
        "count": said("How many are lost; by default, all the rest.", POSITIVE),
        "keeps": said("What is left of a torn write.", {"anyOf": [enum(power_losses.TEARS), a_page]}),
    }
    return closed(fields, ["action", "path"])


def draws() -> Schema:
    known = {
        "by_ns": said("How long, in nanoseconds.", INTEGER),
        "count": said("How many records a stale read misses.", POSITIVE),
        "field": said("What to corrupt, such as payload.amount.", STRING),
        "value": said("What the corrupted field becomes.", {}),
        "peers": said("Whom a partition cuts the process off from; by default, everyone.", array(STRING)),
        "direction": said("Which way a partition stops packets; by default, both.", enum(["out", "in"])),
        "at": said("Where a split falls, in bytes from the start, or below 0 from the end.", INTEGER),
        "accepted": said("Whether a rejected send succeeds, and its bytes are lost afterwards.", enum([True])),
        "short": said("Whether a rejected write to a file is cut short first.", enum([True])),
        "lost": said("The unsynced changes that a power loss takes; by default, all.", array(lost_change())),
    }
    names = ["by_ns", *(name for kind in KINDS.values() for name in kind.parameters)]
    draw = of_model(
        FaultDraw,
        {},
        True,
        kind=enum(KINDS),
        process="The process, or a scenario's role.",
        op=enum(KINDS_AT),
        target="The stream, effect or task.",
        event="An append's first kind, a call's key, or a delivery's id.",
        nth=said("Which of a process's matching points, from 0.", COUNT),
        params=closed({name: known.get(name, {}) for name in names}),
    )
    seed = said("The seed to replay with.", or_null(INTEGER))
    saved = {"$schema": STRING, "version": version(draw_files.FORMAT), "seed": seed, "draws": ref("draws")}
    return {
        "title": "elsewhen draw list",
        "oneOf": [ref("draws"), closed(saved, ["draws"]) | IGNORES_X],
        "$defs": {"draws": array(ref("draw")), "draw": said("One fault. A field left out matches anything.", draw)},
    }


def genome() -> Schema:
    foreign = STRING | {"pattern": "^(decision_rule_depends_on_kind:.|exists_kind:.|never:)"}
    precondition = {"anyOf": [enum(PRECONDITIONS), said("From a WORLDLINE genome.", foreign)]}
    shape = of_model(
        WitnessShape, {}, events="How many events the original witness had.", struck="How many of them a fault struck."
    )
    top = of_model(
        Genome,
        {},
        mechanism=array(ref("step"), minItems=1, maxItems=MAX_GENOME_STEPS),
        violates=said("The class of the violation.", enum(HARMS)),
        preconditions=said("What a target's calm world must have.", array(precondition)),
        invariant="From a WORLDLINE genome: the invariant to check, in place of the class.",
        cause=said("The diagnosis that a reproduction must get, in place of the class.", enum(CAUSES)),
        witness_shape=shape,
        origin=said(Origin.__doc__, of_model(Origin, {}, draws=array(SOME_DRAW), commit=or_null(STRING))),
    )
    step = of_model(
        Step,
        {},
        fault=enum(step_faults()),
        point=enum(POINTS),
        role="Steps with one role strike one process.",
        relation=enum(RELATIONS),
        timing=enum(TIMINGS),
        event_kind="From a WORLDLINE genome: the message's kind.",
    )
    hashed = "A hash of mechanism, preconditions, violates, invariant and cause. It is checked if present."
    envelope = {
        "$schema": STRING,
        "version": {"enum": list(range(1, genome_files.FORMAT + 1))},
        "id": said(hashed, STRING | {"pattern": "^g-[0-9a-f]{16}$"}),
        "sentence": said("The genome in plain words. It is written for people, and not read.", STRING),
    }
    whole = closed(envelope | top["properties"], ["version", *top["required"]])
    return {"title": "elsewhen genome"} | whole | IGNORES_X | {"$defs": {"step": step}}


def scenario() -> Schema:
    units = "|".join(durations.UNITS)
    written = rf"([0-9]+|[0-9]+(\.[0-9]+)?\s*({units}))\s*$"
    time = {"type": ["integer", "string"], "minimum": 0, "pattern": rf"^\s*\+?{written}"}
    readers = {
        spec._name: ref("name"),
        spec._scenario_id: AS_TYPED | {"pattern": "^[A-Za-z0-9_.-]+$"},
        spec._version: enum([spec.FORMAT]),
        spec._priority: INTEGER,
        spec._probability: NUMBER | {"minimum": 0, "maximum": 1},
        spec._predicate: STRING,
        spec._payload: OBJECT,
        spec._inert: {},
        durations.read_time: ref("time"),
        durations.read_offset: {"type": ["integer", "string"], "pattern": rf"^\s*[-+]?{written}"},
    }
    notes: dict[type, dict[str, Any]] = {
        spec.Spec: {
            "id": "The scenario's name.",
            "seed": "Fixes jitter and loss.",
            "version": "The version of the file format.",
            "roles": "Those who receive events.",
            "actors": "Those who decide.",
            "injects": "The events of truth.",
            "transitions": "Outages.",
            "invariants": "The ids of the invariants to check. None means the three that are built in.",
            "specimen": "Ignored.",
            "provenance": "Ignored.",
        },
        spec.Clock: {
            "horizon_ns": "When the world ends.",
            "epoch_ns": "Affects no outcome.",
            "tick_ns": "Affects no outcome.",
        },
        spec.Role: {"visibility": "The role receives an event only if this lists every label on it, or '*'."},
        spec.Delivery: {
            "base_latency_ns": "Added to every event's time.",
            "jitter_ns": "The most that is added at random.",
            "ordering": "Under fifo, jitter never lets an event overtake another.",
        },
        spec.Actor: {"role": "The role from whose view the actor decides.", "decision_rules": "Each fires once."},
        spec.Rule: {
            "at_ns": "When the rule fires.",
            "window_ns": "How far back it looks, by time of receipt.",
            "when": "A predicate, such as count(kind='alarm', not_corrected) >= 2.",
            "then": said("The option if the predicate holds.", ref("name")),
            "otherwise": said("The option if it does not.", ref("name")),
        },
        spec.Inject: {
            "id": "By default the kind and a number, such as alarm-001.",
            "at_ns": "When it happens.",
            "payload": "'corrects' and 'acknowledges' name another inject.",
            "policy_labels": "What a role's visibility must list.",
            "priority": "Among events of one instant, higher comes first.",
            "geometry": "Kept in the event's meta.",
        },
        spec.Transition: {
            "to_ns": "Both ends are included.",
            "source_id": "The source that is cut off. By default, all.",
            "roles": "The roles that are cut off. By default, all.",
            "params": "Ignored.",
        },
    }
    parts = {model.__name__.lower(): of_model(model, readers, True, **words) for model, words in notes.items()}
    parts["name"] = said("Text, read as typed.", AS_TYPED)
    parts["time"] = said(f"Nanoseconds, or a number with a unit: {', '.join(durations.UNITS)}.", time)
    return {"title": "elsewhen scenario"} | parts.pop("spec") | {"$defs": parts}


def invariants() -> Schema:
    name = ref("name")
    readers = {
        parameters.read_name: name,
        parameters._read_names: ref("names"),
        parameters._read_field: ref("field"),
        parameters._read_count: COUNT,
        parameters.read_number: NUMBER,
        matching._read_bounds: OBJECT | {"additionalProperties": NUMBER},
        matching._read_payload: OBJECT,
        matching.Node.as_bool: BOOLEAN,
        read_model: enum(MODELS),
    }
    parts = {
        "name": {"type": ["string", "number"], "minLength": 1},
        "names": {"anyOf": [name, array(name, minItems=1)]},
        "field": {"anyOf": [enum(FIELDS), STRING | {"pattern": r"^(payload|meta|geometry)(\.[^.]+)+$"}]},
    }
    for title, alias in (("match", matching.Match), ("boundedMatch", matching.BoundedMatch)):
        reader = get_args(alias)[-1]
        parts[title] = closed({key: readers[read] for key, read in reader.args[0].items()})
        readers[reader] = ref(title)
    cases = []
    for kind, factory in library.KINDS.items():
        params = of_model(factory, readers, **({"option": AS_TYPED} if kind == "quorum" else {}))
        del params["type"]  # the declaration allows null as well
        for key, parameter in inspect.signature(factory).parameters.items():
            if parameter.default not in (None, parameter.empty):
                params["properties"][key] = params["properties"][key] | {"default": parameter.default}
        then = {"properties": {"params": said(factory.__doc__.partition("\n")[0], params)}}
        cases.append(when("kind", [kind], then | ({"required": ["params"]} if "required" in params else {})))
    any_kind = {"anyOf": [enum(library.KINDS), STRING]}
    keys = {
        "id": name,
        "version": name,
        "kind": said("A built-in kind, or one that an installed package offers.", any_kind),
        "description": STRING,
        "params": or_null(OBJECT),
        "required_signals": or_null(array(name)),
    }
    parts["declarations"] = array(ref("declaration"))
    parts["declaration"] = closed(keys, ["id", "version", "kind"]) | {"allOf": cases}
    forms = [ref("declarations"), closed({"invariants": ref("declarations")}, ["invariants"]) | IGNORES_X]
    return {"title": "elsewhen invariant declarations", "anyOf": forms, "$defs": parts}


def postconditions() -> Schema:
    text, label, amount = ref("text"), ref("label"), NUMBER | {"minimum": 0}
    path = said("Relative to the root.", text)
    field = said("Keys and list indexes joined by dots, such as items.-1.status.", text)
    values = {  # any other key holds text
        **dict.fromkeys(("path", "cwd"), path),
        **dict.fromkeys(("field", "json_field"), field),
        **dict.fromkeys(("max_read_bytes", "max_output_bytes"), POSITIVE),
        **dict.fromkeys(("max_age_seconds", "tolerance"), amount),
        **dict.fromkeys(("min", "max"), NUMBER),
        "timeout_seconds": NUMBER | {"exclusiveMinimum": 0},
        "operator": enum(comparisons.OPERATORS),
        "value": said("Quote off, on, no and yes if they are text.", {}),
        "values": {"type": "array", "minItems": 1},
        "exists": BOOLEAN,
        "sha256": STRING | {"pattern": "^[0-9a-fA-F]{64}$"},
        "url": STRING | {"pattern": r"^\s*[Hh][Tt][Tt][Pp][Ss]?://[^/?#]"},
        "status": INTEGER | {"minimum": 100, "maximum": 599},
        "port": POSITIVE | {"maximum": 65535},
        "reachable": BOOLEAN | {"default": True},
        "argv": array(text, minItems=1),
        "exit_code": INTEGER,
        "stream": text | {"pattern": "^[^$]"},
        "where": said("Payload fields, and the values that they must have.", OBJECT),
    }

    def keys(names: Iterable[str]) -> Schema:
        return {name: values.get(name, text) for name in names}

    def operands(*needed: str, **allowed: Any) -> Schema:
        barred = {key: False for key in comparisons.OPERANDS if key not in needed}
        return {"required": list(needed), "properties": barred | allowed}

    sources = []
    for source, name in metric.NAME_KEYS.items():
        properties = {"type": {"const": source}} | keys(metric.source_keys(name))
        needs_stamp = {"dependentRequired": {"max_age_seconds": [f"timestamp_{name}"]}}
        sources.append(closed(properties, ["type", "path", name]) | needs_stamp)
    values["source"] = {"oneOf": sources}
    common = {"id": label, "type": enum(CHECK_TYPES), "required": BOOLEAN | {"default": True}, "description": text}
    cases = [when("type", [kind], ref(kind)) for kind in CHECK_TYPES]
    parts = {
        "text": STRING | {"pattern": r"\S"},
        "label": text | {"not": {"pattern": r"[\u0000-\u001f\u007f]"}},
        "comparison": {
            "allOf": [
                when("operator", ["eq", "ne"], operands("value", tolerance=True)),
                when("operator", comparisons.ORDERINGS, operands("value", value=NUMBER)),
                when("operator", ["between"], operands("min", "max")),
                when("operator", ["in"], operands("values")),
            ],
            "dependentSchemas": {"tolerance": {"properties": {"value": NUMBER}}},
        },
        "check": closed(common, ["id", "type"]) | OPEN | {"allOf": cases},
    }
    for kind in CHECK_TYPES:
        own = probe_class(kind).KEYS
        parts[kind] = closed(dict.fromkeys(common, True) | keys(own.all), own.required)
        if own.any_of:
            parts[kind]["anyOf"] = [{"required": [key]} for key in own.any_of]
        if "operator" in own.all:
            parts[kind]["allOf"] = [ref("comparison")]
    needs_field = {key: ["json_field"] for key in comparisons.COMPARISON_KEYS}
    parts["http"]["dependentRequired"] = {"json_field": ["operator"]} | needs_field
    parts["events"]["properties"] |= {
        "path": said("A saved SQLite store. Inside a search, the world's own store is read instead.", text),
        "field": said("A payload field of the last such event. Without it, their count is compared.", text),
    }
    checks = array(ref("check"), minItems=1, contains={"properties": {"required": {"const": True}}})
    top = {"version": version(checklists.VERSION), "task": label, "description": text, "checks": checks}
    whole = said("What must be true of the outside world after an action.", closed(top, ["version", "task", "checks"]))
    return {"title": "elsewhen postconditions"} | whole | {"$defs": parts}


def search() -> Schema:
    def written(model: Schema, **more: Schema) -> Schema:
        """A record always has every key, and a later release may add some."""
        properties = model.get("properties", {}) | more
        return closed(properties, properties) | OPEN

    texts, sha256 = array(STRING), STRING | {"pattern": "^[0-9a-f]{64}$"}
    top = of_model(
        SearchRecord,
        {},
        subject="The scenario's id, or the function's name.",
        target="The scenario file or file.py:function, relative to the folder in which the search ran.",
        worlds=said("Faulted worlds searched.", COUNT),
        unknown_worlds=said("Those that ran out of steps and proved nothing.", COUNT),
        exhausted=said("Every list of up to this many draws within the bounds was run.", or_null(POSITIVE)),
        stopped_after=said("The worlds searched, if a limit ended it early. Not in 0.1.0's.", or_null(POSITIVE)),
        failures="Shrunk, smallest first, one for each mechanism.",
        causes="Why the search could not tell.",
        calm="The world with no faults.",
    )
    whole = written(
        top,
        version=version(record.FORMAT),
        ok=said("Whether the outcome is PASS.", BOOLEAN),
        summary=said("One line for people. Its wording may change.", STRING),
        versions=written({}, elsewhen=STRING, python=STRING, journal=INTEGER),
        report_sha256=said("Of all the other fields; `elsewhen verify-report` checks it.", sha256),
    )
    whole["required"].remove("stopped_after")
    digest = said("Null if the world was not run to its end.", or_null(sha256))
    world = written({}, digest=digest, verdicts=array(ref("verdict")))
    (failure, _) = get_args(get_type_hints(SearchRecord)["failures"])
    found_at = said("The first world that showed it; 0 is the calm world.", COUNT)
    point = "Points that differ only in their entity."
    missed = "Kinds that could have struck here and never did."
    missing = said("The evidence that was not there.", texts)
    sizes = "The durations of enumerated faults."
    parts = {
        "bounds": written(of_model(Bounds, {}, sizes_ns=sizes, max_faults=COUNT, max_steps=COUNT)),
        "failure": written(of_model(failure, {}, draws=array(SOME_DRAW), found_at=found_at), **world["properties"]),
        "coverage": written(of_model(Coverage, {}, point=point, points=COUNT, faulted=COUNT, missed=missed)),
        "world": world,
        "verdict": written(of_model(Verdict, {}, witness=texts, missing=missing, error="The invariant itself broke.")),
    }
    about = (
        "What `explore` and `minimize` write with --report and print with --json. "
        "Readers must ignore fields that they do not know."
    )
    return {"title": "elsewhen search record"} | said(about, whole) | {"$defs": parts}


def _layout(value: Any, indent: str = "", lead: str = "") -> str:
    """JSON with each value on one line where it fits, so that a diff of a schema is easy to read."""
    flat = json.dumps(value)
    if len(indent + lead + flat) < 120 or not isinstance(value, dict | list):
        return indent + lead + flat
    keys = [f"{json.dumps(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    items = zip(keys, value.values() if isinstance(value, dict) else value, strict=True)
    body = ",\n".join(_layout(item, indent + "  ", key) for key, item in items)
    return f"{indent}{lead}{flat[0]}\n{body}\n{indent}{flat[-1]}"


def generate() -> dict[str, str]:
    """Return the text of each schema by its file's name."""
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$comment": "Generated by tools/schemas.py."}
    makers = (draws, genome, invariants, postconditions, scenario, search)
    return {f"{make.__name__}.schema.json": _layout(head | make()) + "\n" for make in makers}


if __name__ == "__main__":
    for file, content in generate().items():
        (FOLDER / file).write_text(content, encoding="utf-8", newline="\n")
