"""The `tcp` check: whether a port accepts connections."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import attrs

from elsewhen.postconditions.access import network
from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.checks.entries import Entry, Keys
from elsewhen.postconditions.findings import Finding, Seen
from elsewhen_invariants.verdicts import Outcome


@attrs.frozen
class TcpProbe:
    KEYS: ClassVar[Keys] = Keys(["host", "port"], ["reachable", "timeout_seconds"])

    host: str
    port: int
    reachable: bool
    timeout_seconds: float

    @classmethod
    def parse(cls, entry: Entry) -> Self:
        return cls(entry.text("host"), entry.integer("port", 1, 65535), entry.flag("reachable", True), entry.timeout(2))

    def question(self) -> list[Any]:
        return [self.host, self.port, self.timeout_seconds]

    def look(self, sandbox: Sandbox) -> Seen:
        sandbox.require("network", "a tcp check")
        try:
            network.connect(self.host, self.port, self.timeout_seconds)
        except network.Unreachable as cause:
            return {"unreachable": str(cause)}
        return {}

    def assess(self, seen: Seen, now: float) -> Finding:
        reachable = "unreachable" not in seen
        state = "accepts connections" if reachable else f"is unreachable: {seen['unreachable']}"
        outcome = Outcome.PASS if reachable == self.reachable else Outcome.FAIL
        return Finding(outcome, f"{self.host}:{self.port} {state}", {"reachable": reachable})

    def expected(self) -> Any:
        return {"reachable": self.reachable}

    def evidence(self) -> dict[str, Any]:
        return {"host": self.host, "port": self.port}
