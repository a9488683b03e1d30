"""A search or a run as JSON. schemas/search.schema.json describes a search's record."""

from __future__ import annotations

import platform
from typing import Any

import attrs

from elsewhen.failures import failure_json
from elsewhen.marks import Pin
from elsewhen.postconditions import seal_report
from elsewhen.search.reports import Failure, Report
from elsewhen.version import VERSION
from elsewhen.world.draw_files import read_draw
from elsewhen.world.run import Run
from elsewhen_files.documents import Node
from elsewhen_spi import journal

FORMAT = 1


def record_of(report: Report, subject: str, target: str) -> dict[str, Any]:
    """Return the sealed record of a search. It holds no time, so the same search gives the same record."""
    return seal_report(
        {
            "version": FORMAT,
            "subject": subject,
            "target": target,
            "outcome": report.outcome,
            "ok": report.ok,
            "summary": report.summary,
            "worlds": report.worlds,
            "unknown_worlds": report.unknown_worlds,
            "exhausted": report.exhausted,
            "bounds": attrs.asdict(report.bounds),
            "failures": list(map(_with_evidence, report.failures)),
            "causes": report.causes,
            "notes": report.notes,
            "coverage": list(map(attrs.asdict, report.coverage)),
            "calm": _evidence(report.calm),
            "versions": {"elsewhen": VERSION, "python": platform.python_version(), "journal": journal.FORMAT},
        }
    )


def run_fields(run: Run) -> dict[str, Any]:
    """Return what `replay --json` prints."""
    return {
        "version": FORMAT,
        "outcome": run.outcome,
        "ok": run.ok,
        "seed": run.seed,
        "draws": [draw.to_json() for draw in run.draws],
        "unapplied": [draw.to_json() for draw in run.unapplied],
        "notes": run.notes,
        **_evidence(run),
    }


def is_record(root: Node) -> bool:
    return isinstance(root.content, dict) and "failures" in root.content


def read_failures(root: Node) -> list[Pin]:
    """Return the draws and seed of each failure in a record."""
    version = _field(root, "version")
    if version.as_int() != FORMAT:
        raise version.error(f"this is search record format {version.text}, and this release reads format {FORMAT}")
    return [
        Pin(tuple(map(read_draw, _field(failure, "draws").as_list())), _field(failure, "seed").as_int())
        for failure in _field(root, "failures").as_list()
    ]


def _field(node: Node, key: str) -> Node:
    return node.as_fields([key], ignore_prefix="")[key]


def _with_evidence(failure: Failure) -> dict[str, Any]:
    return failure_json(failure) | {"found_at": failure.found_at} | _evidence(failure.run)


def _evidence(run: Run | None) -> dict[str, Any]:
    if run is None:
        return {"digest": None, "verdicts": []}
    return {"digest": run.digest, "verdicts": list(map(attrs.asdict, run.verdicts))}
