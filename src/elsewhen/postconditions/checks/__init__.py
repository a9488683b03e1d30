"""The types of check. Each one looks at the outside, and separately assesses what was seen."""

from __future__ import annotations

from importlib import import_module
from typing import Any, ClassVar, Protocol, Self

from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.findings import Finding, Seen

FILE_CHECK_TYPES = ("file", "json", "metric")
CHECK_TYPES = (*FILE_CHECK_TYPES, "http", "tcp", "command", "events")


class Probe(Protocol):
    """The part of a check that its `type` decides."""

    KEYS: ClassVar[Keys]

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        """Read the check's own keys."""

    def question(self) -> list[Any]:
        """Return the settings that `look` depends on. An observation answers any probe with an equal question."""

    def look(self, sandbox: Sandbox) -> Seen:
        """Gather facts, or raise `CannotTell` or `OSError`. Nothing else touches the outside."""

    def assess(self, seen: Seen, now: float) -> Finding:
        """Judge facts that were gathered at `now`, or raise `CannotTell`. This is a pure function."""

    def expected(self) -> Any:
        """Return what is asserted, for a report."""

    def evidence(self) -> dict[str, Any]:
        """Return where it looked, for a report."""


def probe_class(check_type: str) -> type[Probe]:
    """Load one of `CHECK_TYPES`. Only those in use are imported, since HTTP and subprocesses are slow to load."""
    found: type[Probe] = getattr(import_module(f"{__name__}.{check_type}"), f"{check_type.title()}Probe")
    return found
