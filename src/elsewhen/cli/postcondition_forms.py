"""The postcondition forms of `validate`, `init` and `demo`, commands that scenarios share."""

from __future__ import annotations

import json
import tempfile
import time
from pathlib import Path

from elsewhen.cli.verify import present
from elsewhen.postconditions import load_spec, verify
from elsewhen_files.documents import Document
from elsewhen_files.text import PathLike

STARTER_PATH = "worldstate.yaml"
STARTER_SPEC = """\
# What must be true once the job says that it is done. Check it with: elsewhen verify <this file>
# Paths start at this file's folder.
version: 1
task: nightly-export
checks:
  - id: export-written
    type: file
    path: export.json
    exists: true

  - id: export-has-rows
    type: json
    path: export.json
    field: rows
    operator: gt
    value: 0
"""

_DEMO_SPEC = """\
version: 1
task: enter-safe-mode
checks:
  - {id: command-accepted, type: file, path: uplink.log, contains: SAFE_MODE accepted}
  - {id: instruments-off, type: json, path: state.json, field: instruments, operator: eq, value: "off"}
  - id: facing-the-sun
    type: metric
    source: {type: csv, path: telemetry.csv, column: sun_angle, timestamp_column: time, max_age_seconds: 60}
    operator: lte
    value: 5
"""
_SUN_ANGLES = {"verified": 0.8, "partial": 38.2}
DEMO_SCENARIOS = tuple(_SUN_ANGLES)


def is_spec(document: Document) -> bool:
    """Tell a specification, even a faulty one, from the other kinds of file."""
    keys = document.root.content
    return isinstance(keys, dict) and ("checks" in keys or "task" in keys)


def validate_spec(path: PathLike) -> str:
    """Return a few words on a valid specification, or raise `InputError`. No check is run."""
    spec = load_spec(path)
    count = len(spec.check_ids)
    return f"postconditions of {spec.task}, {count} check{'' if count == 1 else 's'}"


def run_demo(scenario: str, *, as_json: bool = False) -> int:
    """Verify a spacecraft that obeyed a command wholly or in part. Print and return what `verify` would."""
    now = int(time.time())
    files = {
        "spec.yaml": _DEMO_SPEC,
        "uplink.log": "SAFE_MODE accepted\n",
        "state.json": json.dumps({"instruments": "off"}),
        "telemetry.csv": f"time,sun_angle\n{now - 30},41.5\n{now},{_SUN_ANGLES[scenario]}\n",
    }
    with tempfile.TemporaryDirectory(prefix="elsewhen-demo-") as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return present(verify(load_spec(Path(folder, "spec.yaml"))), as_json=as_json)
