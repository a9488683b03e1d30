"""A specification document: a task and its checks."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import NamedTuple

from elsewhen.postconditions.checks import CHECK_TYPES, Probe, probe_class
from elsewhen.postconditions.checks.entries import Entry
from elsewhen_files.documents import load_document
from elsewhen_files.text import PathLike

VERSION = 1
MAX_BYTES = 2**20


class Check(NamedTuple):
    id: str
    type: str
    required: bool
    probe: Probe


class Checklist(NamedTuple):
    task: str
    checks: tuple[Check, ...]
    key: str
    """A hash of the task and of all that the checks look at, but of nothing that they expect to find."""


def load_checklist(path: PathLike) -> Checklist:
    """Read a specification file, or raise `InputError` with the line and the cause."""
    top = Entry(load_document(path, limit=MAX_BYTES, json_only=True).root)
    top.allow_only("version", "task", "description", "checks")
    if top.anything("version") != VERSION or type(top.anything("version")) is not int:
        raise top.error("version", f"must be {VERSION}, the only version that this release reads")
    task = top.label("task")
    top.optional_text("description")
    checks: dict[str, Check] = {}
    for entry in top.children("checks"):
        check = _check(entry)
        if checks.setdefault(check.id, check) is not check:
            raise entry.error("id", f"is {check.id!r}, as is an earlier check's")
    if not any(check.required for check in checks.values()):
        raise top.error("checks", "has no required check, so nothing could ever fail")
    questions = [[check.id, check.type, check.probe.question()] for check in checks.values()]
    key = sha256(json.dumps([task, questions], sort_keys=True).encode()).hexdigest()
    return Checklist(task, tuple(checks.values()), key)


def _check(entry: Entry) -> Check:
    kind = entry.choice("type", CHECK_TYPES)
    probe = probe_class(kind)
    entry.allow_only("id", "type", "required", "description", *probe.KEYS.all)
    entry.optional_text("description")
    entry.need_any(*probe.KEYS.any_of)
    return Check(entry.label("id"), kind, entry.flag("required", True), probe.parse(entry))
