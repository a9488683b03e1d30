"""Gathers what an invariant finds into one verdict of bounded size."""

from __future__ import annotations

from collections.abc import Iterable

from elsewhen_invariants.verdicts import Verdict, failed, passed, unknown

MAX_WITNESS = 10_000
MAX_EXPLAINED = 10


class Offences:
    """Any offence makes the verdict FAIL. Failing that, any doubt makes it UNKNOWN."""

    def __init__(self) -> None:
        self._witness: dict[tuple[str, str], None] = {}
        self._explanations: list[str] = []
        self._count = 0
        self._doubts: dict[str, str] = {}

    def __bool__(self) -> bool:
        return self._count > 0

    def add(self, witness: Iterable[str], explanation: str, *, role: str = "") -> None:
        """Note an offence. The witness holds an id once, or once for each `role`."""
        self._count += 1
        if self._count <= MAX_EXPLAINED:
            self._explanations.append(explanation)
        for event in witness:
            if len(self._witness) < MAX_WITNESS:
                self._witness[role, event] = None

    def doubt(self, missing: str, explanation: str) -> None:
        """Note that something could not be judged."""
        if len(self._doubts) < MAX_EXPLAINED:
            self._doubts.setdefault(missing, explanation)

    def verdict(self) -> Verdict:
        if self._count:
            more = [f"and {self._count - MAX_EXPLAINED} more"] if self._count > MAX_EXPLAINED else []
            return failed((event for _, event in self._witness), "; ".join(self._explanations + more))
        if self._doubts:
            return unknown(self._doubts, "; ".join(dict.fromkeys(self._doubts.values())))
        return passed()
