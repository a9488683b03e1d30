"""Small scenarios for tests, and reading what a run of one did."""

import yaml

import elsewhen as ew

SECOND = 10**9


def inject(id, at, kind="report", source_id="sensor", **payload):
    return {"id": id, "at_ns": f"{at}s", "source_id": source_id, "kind": kind, "payload": payload}


def rule(when, id="verdict", at=50, window=50):
    return {"id": id, "at_ns": f"{at}s", "window_ns": f"{window}s", "when": when, "then": "act", "otherwise": "wait"}


def document(injects=(), rules=None, role=None, **top):
    rules = [rule("exists()")] if rules is None else rules
    return {
        "id": "test",
        "seed": 1,
        "clock": {"horizon_ns": "100s"},
        "roles": [{"id": "desk", **(role or {})}],
        "actors": [{"id": "clerk", "role": "desk", "decision_rules": rules}],
        "injects": list(injects),
    } | top


def write(folder, *parts, **top):
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump(document(*parts, **top)))
    return path


def load(folder, *parts, **top):
    return ew.load_scenario(write(folder, *parts, **top))


def strike(kind, event, role="desk", **params):
    return ew.FaultDraw(kind, process=role, event=event, params=params)


def options(run):
    return [record.payload["option"] for record in run.store.read("$decisions")]


def view(run, role="desk"):
    return [(record.id, record.time_ns / SECOND) for record in run.store.read(f"$view/{role}")]


def failures(run):
    return {verdict.invariant: verdict.witness for verdict in run.verdicts if verdict.outcome == "FAIL"}
