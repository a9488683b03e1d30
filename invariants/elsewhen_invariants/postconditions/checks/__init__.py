"""The types of check. Each one looks at the outside, and separately assesses what was seen."""

from __future__ import annotations

from typing import Any, ClassVar, Protocol, Self

from elsewhen_invariants.postconditions.checks.command import CommandProbe
from elsewhen_invariants.postconditions.checks.events import EventsProbe
from elsewhen_invariants.postconditions.checks.file import FileProbe
from elsewhen_invariants.postconditions.checks.http import HttpProbe
from elsewhen_invariants.postconditions.checks.json import JsonProbe
from elsewhen_invariants.postconditions.checks.metric import MetricProbe
from elsewhen_invariants.postconditions.checks.tcp import TcpProbe
from elsewhen_invariants.postconditions.entries import Entry
from elsewhen_invariants.postconditions.findings import Finding, Seen
from elsewhen_invariants.postconditions.surroundings import Surroundings


class Probe(Protocol):
    """The part of a check that its `type` decides."""

    KEYS: ClassVar[tuple[str, ...]]

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        """Read the check's own keys."""

    def question(self) -> list[Any]:
        """Return the settings that `look` depends on. An observation answers any probe with an equal question."""

    def look(self, surroundings: Surroundings) -> Seen:
        """Gather facts, or raise `CannotTell` or `OSError`. Nothing else touches the outside."""

    def assess(self, seen: Seen, now: float) -> Finding:
        """Judge facts that were gathered at `now`, or raise `CannotTell`. This is a pure function."""

    def expected(self) -> Any:
        """Return what is asserted, for a report."""

    def evidence(self) -> dict[str, Any]:
        """Return where it looked, for a report."""


PROBES: dict[str, type[Probe]] = {
    "file": FileProbe,
    "json": JsonProbe,
    "metric": MetricProbe,
    "http": HttpProbe,
    "tcp": TcpProbe,
    "command": CommandProbe,
    "events": EventsProbe,
}
READS_FILES = (FileProbe, JsonProbe, MetricProbe)
