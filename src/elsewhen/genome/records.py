"""Challenges, scans and catalogue entries as JSON."""

from __future__ import annotations

from typing import Any

from elsewhen.failures import failure_json
from elsewhen.genome.catalogue import KnownFailure
from elsewhen.genome.files import genome_json
from elsewhen.genome.results import Challenge
from elsewhen.genome.scanning import Scan

FORMAT = 1

_PLAIN_FIELDS = ("subject", "outcome", "claim", "bindings", "bounded", "unjudged", "unmet", "doubts", "notes")


def challenge_json(result: Challenge) -> dict[str, Any]:
    head = {"version": FORMAT, "ok": result.ok, "conclusion": result.conclusion, "genome": genome_json(result.genome)}
    return head | _on_one_subject(result) | {"controls": list(map(_on_one_subject, result.controls))}


def scan_json(scan: Scan) -> dict[str, Any]:
    groups = {"found": scan.found, "beyond": scan.beyond, "skipped": scan.skipped}
    return {
        "version": FORMAT,
        **{name: getattr(scan, name) for name in ("subject", "outcome", "ok", "claim", "kinds", "doubts")},
        **{label: list(map(entry_json, entries)) for label, entries in groups.items()},
        "other_failures": list(map(failure_json, scan.other_failures)),
        "results": {name: _on_one_subject(result) for name, result in scan.results.items()},
    }


def entry_json(entry: KnownFailure) -> dict[str, Any]:
    return {"name": entry.name, "id": entry.genome.id, "sentence": str(entry.genome), "fix": entry.fix}


def _on_one_subject(result: Challenge) -> dict[str, Any]:
    return {name: getattr(result, name) for name in _PLAIN_FIELDS} | {
        "draws": [draw.to_json() for draw in result.draws],
        "failure": None if result.failure is None else failure_json(result.failure),
        "other_failures": list(map(failure_json, result.other_failures)),
    }
