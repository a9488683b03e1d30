"""The result of a verification, worked out from recorded observations alone, and the digest that seals it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import StrEnum
from hashlib import sha256
from typing import Any, Self

import attrs

from elsewhen.postconditions.checks.timestamps import from_unix
from elsewhen.postconditions.findings import shown
from elsewhen.postconditions.spec.checklists import Checklist
from elsewhen.postconditions.spec.observations import Round, assess
from elsewhen_files.hints import printable
from elsewhen_invariants.verdicts import Outcome, worst
from elsewhen_spi.canonical import encode

SCHEMA_VERSION = 1
SEAL_KEY = "report_sha256"

_MAX_REPORTED_CHARACTERS = 16384


class Conclusion(StrEnum):
    VERIFIED = "VERIFIED"
    NOT_VERIFIED = "NOT_VERIFIED"
    UNCERTAIN = "UNCERTAIN"


_CONCLUSIONS = {
    Outcome.PASS: Conclusion.VERIFIED,
    Outcome.FAIL: Conclusion.NOT_VERIFIED,
    Outcome.UNKNOWN: Conclusion.UNCERTAIN,
}


@attrs.frozen
class CheckResult:
    """What one postcondition check found."""

    check_id: str
    """The check's `id`."""
    check_type: str
    """The check's `type`."""
    required: bool
    """Whether it counts towards the verdict."""
    status: Outcome
    """PASS, FAIL or UNKNOWN."""
    summary: str
    """The result in one line."""
    expected: Any
    """What the check asked for."""
    observed: Any
    """What was there."""
    evidence: dict[str, Any]
    """Other facts that were seen."""
    duration_ms: float
    """How long the check took."""
    witness: tuple[str, ...]
    """The ids of any events that the check was about, and last the observation's own."""

    def to_json(self) -> dict[str, Any]:
        """Return it as it stands in a report."""
        fields = attrs.asdict(self, filter=attrs.filters.exclude("witness"))
        # One large value must not push a report past the size that `verify-report` reads.
        small = len(encode(self.observed)) <= _MAX_REPORTED_CHARACTERS
        return fields | {
            "status": self.status.value,
            "observed": self.observed if small else shown(self.observed),
            "error": self.summary if self.status is Outcome.UNKNOWN else None,
        }


@attrs.frozen
class Verification:
    """What `verify` found. It is true only if verified, so `assert ew.verify(spec)` means what it says."""

    task: str
    """The specification's `task`."""
    results: tuple[CheckResult, ...]
    """What each check found, at the last attempt."""
    attempts: int
    """How many times the checks were run."""
    started: float
    """When the first attempt began, in seconds."""
    finished: float
    """When the last attempt ended, in seconds."""

    @classmethod
    def of(cls, checklist: Checklist, recorded: Round) -> Self:
        results = []
        for check, record in zip(checklist.checks, recorded.observations, strict=True):
            finding = assess(check, record.payload)
            results.append(
                CheckResult(
                    check.id,
                    check.type,
                    check.required,
                    finding.outcome,
                    finding.summary,
                    check.probe.expected(),
                    finding.observed,
                    check.probe.evidence(),
                    _milliseconds(record.payload["started"], record.payload["finished"]),
                    (*finding.witness, record.id),
                )
            )
        closing = recorded.closing
        return cls(checklist.task, tuple(results), closing["attempts"], closing["started"], closing["finished"])

    @property
    def outcome(self) -> Outcome:
        """The worst outcome of the required checks."""
        return worst(self._required())

    @property
    def verdict(self) -> Conclusion:
        """The outcome as VERIFIED, NOT_VERIFIED or UNCERTAIN."""
        return _CONCLUSIONS[self.outcome]

    @property
    def ok(self) -> bool:
        """Whether it is verified."""
        return self.outcome is Outcome.PASS

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, Any]:
        """Return the sealed report."""
        required = self._required()
        return seal_report(
            {
                "schema_version": SCHEMA_VERSION,
                "task": self.task,
                "verdict": self.verdict.value,
                "started_at": _iso(self.started),
                "finished_at": _iso(self.finished),
                "duration_ms": round(_milliseconds(self.started, self.finished), 3),
                "attempts": self.attempts,
                "required_passed": required.count(Outcome.PASS),
                "required_total": len(required),
                "results": [result.to_json() for result in self.results],
            }
        )

    def __str__(self) -> str:
        required = self._required()
        lines = [self.task]
        for result in self.results:
            optional = "" if result.required else " (optional)"
            lines.append(f"  {result.status:<7}  {result.check_id}{optional}: {result.summary}")
        attempts = f", after {self.attempts} attempts" if self.attempts > 1 else ""
        lines.append(
            f"{self.verdict}: {required.count(Outcome.PASS)} of {len(required)} required checks pass{attempts}"
        )
        return "\n".join(map(printable, lines))

    def _required(self) -> list[Outcome]:
        return [result.status for result in self.results if result.required]


def seal_report(report: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `report` with the digest of all its other fields. It has no key: it shows edits, not forgery."""
    body = {key: value for key, value in report.items() if key != SEAL_KEY}
    # Not the store's encoder: its limits on size and depth are no part of this rule.
    text = json.dumps(body, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return {**body, SEAL_KEY: sha256(text.encode(errors="surrogatepass")).hexdigest()}


def is_sealed(report: object) -> bool:
    """Tell whether `report` is an object whose digest matches its other fields."""
    return isinstance(report, dict) and report.get(SEAL_KEY) == seal_report(report)[SEAL_KEY]


def report_text(report: Mapping[str, Any]) -> str:
    """Return a report as it is saved. It is ASCII, so that no terminal or locale can act on or alter it."""
    return json.dumps(report, sort_keys=True, indent=2, allow_nan=False) + "\n"


def _milliseconds(started: float, finished: float) -> float:
    return max(0.0, (finished - started) * 1000)


def _iso(seconds: float) -> str:
    return from_unix(seconds).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
