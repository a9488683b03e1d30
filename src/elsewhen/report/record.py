"""A search or a run as JSON. schemas/search.schema.json describes a search's record."""

from __future__ import annotations

import os
import platform
import re
from typing import Any

import attrs

from elsewhen.marks import Pin
from elsewhen.postconditions import seal_report
from elsewhen.scenario.schedules import load_draws, parse_draws
from elsewhen.search.results.reports import Failure, Report, failure_json
from elsewhen.version import VERSION
from elsewhen.world.draw_files import read_draw, read_written
from elsewhen.world.run import Run
from elsewhen_files.documents import Node, parse_document
from elsewhen_files.text import MAX_FILE_BYTES, read_text
from elsewhen_spi import InputError, journal
from elsewhen_stores.faults.draws import FaultDraw

FORMAT = 1
_IN_PYTHON = re.compile(r"\s*[@\[]?\s*(\w+\.)?(pin|FaultDraw)\(")
_INLINE = "the inline draws"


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
            "stopped_after": report.stopped_after,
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


def read_draw_source(source: str, subject: object = None) -> tuple[tuple[FaultDraw, ...], dict[str, int]]:
    """Return the draws, and the keywords of `replay` that were saved with them. A record gives its first failure."""
    if not source.strip():
        raise InputError("the draws are blank; give a file, or JSON such as '[]'")
    if _IN_PYTHON.match(source) and not os.path.exists(source):
        draws, seed = read_written(source)
        return draws, {} if seed is None else {"seed": seed}
    is_inline = source.lstrip().startswith(("[", "{")) and not os.path.exists(source)
    name = _INLINE if is_inline else os.path.expanduser(source)  # a shell leaves the tilde in --option=~/x alone
    text = source if is_inline else read_text(name, limit=MAX_FILE_BYTES)
    root = parse_document(text, name, syntax="json" if is_inline else None).root
    if not is_record(root):
        # Only a file may be YAML, and only a file can be read again.
        draws, seed = load_draws(name, subject) if os.path.isfile(name) else parse_draws(text, subject, name=name)
        return draws, {} if seed is None else {"seed": seed}
    failures = read_failures(root)
    if not failures:
        raise root.error("this search found no failure, so its record has no draws")
    saved = {"seed": failures[0].seed}
    if (max_steps := root.find("bounds", "max_steps")).name == "max_steps":
        saved["max_steps"] = max_steps.as_int()
    return failures[0].draws, saved
