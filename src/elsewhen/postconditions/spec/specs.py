"""A specification with its root, gates and wait: something to verify, and an invariant of a search."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import attrs

from elsewhen.postconditions.access.deadlines import LONGEST_SECONDS
from elsewhen.postconditions.access.sandbox import Gates, Sandbox, current_root
from elsewhen.postconditions.checks import FILE_CHECK_TYPES
from elsewhen.postconditions.checks.events import Selection
from elsewhen.postconditions.findings import CannotTell
from elsewhen.postconditions.spec.checklists import Checklist, load_checklist
from elsewhen.postconditions.spec.observations import last_round, observe, refuse
from elsewhen.postconditions.spec.reports import Verification
from elsewhen_files.hints import printable
from elsewhen_files.text import PathLike
from elsewhen_invariants.reading.fields import is_number
from elsewhen_invariants.verdicts import Outcome, Vantage, Verdict
from elsewhen_spi import Event, EventStore, InputError, InvalidData, Record
from elsewhen_spi.journal import OBSERVATIONS
from elsewhen_stores import MemoryStore

_NEEDS_FRESH_ROOT = (
    "the specification reads files, and one world's files could make the next one pass; "
    "have the subject write them under `root = world.enter(ew.fresh_root())`"
)


@attrs.frozen
class Spec:
    """Made by `load_spec`. Calling it judges the observations in a store, and touches nothing else."""

    _checklist: Checklist = attrs.field(hash=False)
    _root: Path
    _gates: Gates
    _wait: float
    _poll_interval: float
    _claim: Selection | None = attrs.field(default=None, hash=False)

    @property
    def task(self) -> str:
        """The file's `task`."""
        return self._checklist.task

    @property
    def check_ids(self) -> tuple[str, ...]:
        """The id of each check, in the file's order."""
        return tuple(check.id for check in self._checklist.checks)

    @property
    def id(self) -> str:
        """The name of its verdicts."""
        return f"postcondition.{self.task}"

    def __repr__(self) -> str:
        return f"<Spec {self.task!r}>"

    def when(self, kind: str, *, stream: str | None = None, where: Mapping[str, Any] | None = None) -> Self:
        """Return a copy that applies only to worlds in which the subject appended such an event: its claim."""
        try:
            return attrs.evolve(self, claim=Selection.checked(stream, kind, dict(where or {})))
        except InvalidData as error:
            raise InputError(str(error)) from None

    def observe(self, vantage: Vantage) -> None:
        """Look at a world, on its clock. The engine calls this before it judges."""
        try:
            if self._claim is not None and self._find_claim(vantage.store) is None:
                return
        except InputError:
            return  # judging meets the same error, and reports it as the invariant's own
        root = current_root()
        if root is None and any(check.type in FILE_CHECK_TYPES for check in self._checklist.checks):
            refuse(self._checklist, vantage, _NEEDS_FRESH_ROOT)
        else:
            self._observe(vantage, root or self._root, in_world=True)

    def report(self, store: EventStore) -> Verification:
        """Judge the last observations that `store` holds for this specification."""
        recorded = last_round(store, self._checklist)
        if recorded is None:
            raise InputError(f"the store holds no observations of {self.task!r} that look where its checks now do")
        return Verification.of(self._checklist, recorded)

    def __call__(self, store: EventStore) -> Verdict:
        claim = self._find_claim(store)
        if self._claim is not None and claim is None:
            return Verdict(self.id, Outcome.UNKNOWN, (), f"there is no {self._claim}", missing="claim")
        recorded = last_round(store, self._checklist)
        if recorded is None:
            return Verdict(self.id, Outcome.UNKNOWN, (), "nothing was observed", missing="observations")
        verification = Verification.of(self._checklist, recorded)
        if verification.ok:
            return Verdict(self.id, Outcome.PASS)
        outcome = verification.outcome
        causes = [result for result in verification.results if result.required and result.status is outcome]
        explanation = printable("; ".join(f"{result.check_id}: {result.summary}" for result in causes))
        if outcome is Outcome.UNKNOWN:
            return Verdict(self.id, outcome, (), explanation, missing=[result.check_id for result in causes])
        witness = [event for result in causes for event in result.witness]
        if claim is not None:
            witness, explanation = [claim.id, *witness], f"{claim.kind} was claimed, but {explanation}"
        return Verdict(self.id, outcome, dict.fromkeys(witness), explanation)

    def _find_claim(self, store: EventStore) -> Record | None:
        try:
            return None if self._claim is None else next(self._claim.records(store), None)
        except CannotTell as cause:
            raise InputError(f"the claim cannot be recognised: {cause}") from None

    def _observe(self, vantage: Vantage, root: Path, *, in_world: bool) -> None:
        observe(self._checklist, Sandbox(vantage, root, self._gates, in_world), self._wait, self._poll_interval)


class _Outside(NamedTuple):
    """The real clock, and the store that a real verification appends its observations to."""

    store: EventStore

    def time(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(min(seconds, LONGEST_SECONDS))

    def record(self, event: Event) -> None:
        self.store.append(OBSERVATIONS, event)


def load_spec(
    path: PathLike,
    *,
    root: PathLike | None = None,
    allow_outside_root: bool = False,
    allow_command: bool = False,
    allow_network: bool = False,
    wait: float = 0,
    poll_interval: float = 0.5,
) -> Spec:
    """Read a postcondition file. Its paths are relative to `root`, which defaults to the file's own folder.

    In a `metric` check, a timestamp is Unix seconds, Unix milliseconds, or ISO 8601 with a zone, and at most a second
    ahead. A CSV file's lines end in LF or CRLF, and up to 20 title rows may stand above its header. `1,234` is
    UNKNOWN unless other cells of its column show which mark is the decimal one, and so is `1.234` in a file that has
    decimal commas elsewhere. If a reading is taken for a total, give it a time under `timestamp_column`.
    """
    gates = Gates(allow_outside_root, allow_command, allow_network)
    for name, gate in gates._asdict().items():
        if not isinstance(gate, bool):  # the text "false" from a setting must not open a gate
            raise InputError(f"allow_{name} must be True or False, not {gate!r}")
    if not is_number(wait) or not 0 <= wait < math.inf:
        raise InputError(f"the wait must be a finite number of seconds, 0 or more, not {wait!r}")
    if not is_number(poll_interval) or not 0 < poll_interval < math.inf:
        raise InputError(f"the poll interval must be a finite number of seconds above 0, not {poll_interval!r}")
    checklist = load_checklist(path)
    if root is not None and not os.fspath(root):  # an unset shell variable, most likely
        raise InputError("the root is an empty path")
    folder = os.path.dirname(os.path.realpath(path)) if root is None else os.path.realpath(os.path.expanduser(root))
    return Spec(checklist, Path(folder), gates, wait, poll_interval)


def verify(spec: Spec, *, store: EventStore | None = None) -> Verification:
    """Observe the outside world and judge what was seen. Give a `store` to keep the observations in."""
    if not isinstance(spec, Spec):
        raise InputError(f"verify takes what load_spec returns, not {spec!r}")
    if store is None:
        store = MemoryStore()
    if spec._claim is not None:
        raise InputError("`when` chooses among the worlds of a search; verify the specification without it")
    if not spec._root.is_dir():
        raise InputError("the root is not a folder", spec._root)
    spec._observe(_Outside(store), spec._root, in_world=False)
    return spec.report(store)
