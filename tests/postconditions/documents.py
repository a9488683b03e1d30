"""Specifications that use every key, and small alterations of them."""

import json

from hypothesis import assume
from hypothesis import strategies as st

from tests.postconditions.support import document

SOURCE = {"type": "csv", "path": "p", "column": "v", "timestamp_column": "t", "max_age_seconds": 1, "max_read_bytes": 9}
EVERY_KEY = [
    {"type": "file", "path": "p", "exists": True, "contains": "a", "not_contains": "b", "sha256": "a" * 64},
    {"type": "file", "path": "p", "exists": True, "max_read_bytes": 9, "required": True, "description": "d"},
    {"type": "json", "path": "p", "field": "v", "operator": "eq", "value": 1, "tolerance": 1},
    {"type": "json", "path": "p", "field": "v", "operator": "between", "min": 0, "max": 1},
    {"type": "json", "path": "p", "field": "v", "operator": "in", "values": [1]},
    {"type": "metric", "source": SOURCE, "operator": "lt", "value": 1},
    {"type": "http", "url": "http://host/", "status": 200, "text_contains": "a", "timeout_seconds": 1},
    {"type": "tcp", "host": "host", "port": 1, "reachable": True, "timeout_seconds": 1},
    {"type": "command", "argv": ["a"], "exit_code": 0, "stdout_contains": "a", "cwd": ".", "max_output_bytes": 9},
]
REMOVED = object()
REPLACEMENTS = [REMOVED, None, True, 0, 1, -1, 1.0, 70000, "", " ", "x", "a\n", [], ["x"], [1], {}, float("nan")]


@st.composite
def altered_documents(draw, checks=EVERY_KEY):
    """A valid document with one key removed, added or given another value."""
    content = json.loads(json.dumps(document(draw(st.sampled_from(checks)))))
    check = content["checks"][0]
    mapping = draw(st.sampled_from([content, check, check, check.get("source", check)]))
    key, value = draw(st.sampled_from([*mapping, "surplus"])), draw(st.sampled_from(REPLACEMENTS))
    assume(not (key in ("operator", "type") and isinstance(value, list | dict)))  # the peer crashes
    if value is REMOVED:
        mapping.pop(key, None)
    else:
        mapping[key] = value
    return content
