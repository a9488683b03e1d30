"""Looking at the outside, and the records of it in `$observations`. docs/postconditions.md gives their format."""

from __future__ import annotations

from typing import Any, NamedTuple

from elsewhen.postconditions.access.sandbox import Sandbox
from elsewhen.postconditions.findings import CannotTell, Finding, Seen
from elsewhen.postconditions.spec.checklists import Check, Checklist
from elsewhen_invariants.verdicts import Outcome, Vantage
from elsewhen_spi import Event, EventStore, InputError, InvalidData, Record
from elsewhen_spi.journal import OBSERVATIONS

FORMAT = 1
OBSERVED = "Observed"
FINISHED = "Finished"
REFUSED = "Refused"

_ID_CHARACTERS = 100


class Round(NamedTuple):
    """The last attempt of one verification: an observation for each check, then the closing record's payload."""

    observations: list[Record]
    closing: dict[str, Any]


def observe(checklist: Checklist, sandbox: Sandbox, wait: float, poll_interval: float) -> None:
    """Look until every required check passes or `wait` seconds are over, and record the last attempt."""
    vantage = sandbox.vantage
    started, slept, attempts = vantage.time(), 0.0, 0
    while True:
        attempts += 1
        events = [_look(checklist, check, sandbox) for check in checklist.checks]
        pairs = zip(checklist.checks, events, strict=True)
        # Counting the sleeps as well keeps a clock that is set back from stretching the wait.
        left = round(wait - max(vantage.time() - started, slept), 6)
        if left <= 0 or all(
            assess(check, seen.payload).outcome is Outcome.PASS for check, seen in pairs if check.required
        ):
            break
        vantage.sleep(min(poll_interval, left))
        slept += min(poll_interval, left)
    for event in events:
        vantage.record(event)
    closing = {"attempts": attempts, "started": started, "finished": vantage.time()}
    vantage.record(Event(FINISHED, _heading(checklist) | closing))


def refuse(checklist: Checklist, vantage: Vantage, cause: str) -> None:
    """Record why nothing may be observed. Judging raises it; raised here, it would look like the subject's failure."""
    vantage.record(Event(REFUSED, _heading(checklist) | {"cause": cause}))


def assess(check: Check, observation: dict[str, Any]) -> Finding:
    """Judge one recorded observation, without looking at the outside again."""
    if "problem" in observation:
        return Finding(Outcome.UNKNOWN, observation["problem"])
    try:
        return check.probe.assess(observation["seen"], observation["finished"])
    except CannotTell as cause:
        return Finding(Outcome.UNKNOWN, str(cause))


def last_round(store: EventStore, checklist: Checklist) -> Round | None:
    """Return the last complete round that was recorded under this checklist's key."""
    latest: dict[str, Record] = {}
    found = None
    for record in store.scan(OBSERVATIONS):
        if record.kind not in (OBSERVED, FINISHED, REFUSED) or record.payload.get("key") != checklist.key:
            continue
        if record.payload["format"] != FORMAT:
            raise InputError(f"the observations are in format {record.payload['format']}; this release reads {FORMAT}")
        if record.kind == REFUSED:
            raise InputError(record.payload["cause"])
        if record.kind == OBSERVED:
            latest[record.payload["check"]] = record
            continue
        if all(check.id in latest for check in checklist.checks):
            found = Round([latest[check.id] for check in checklist.checks], record.payload)
        latest = {}
    return found


def _heading(checklist: Checklist) -> dict[str, Any]:
    return {"format": FORMAT, "task": checklist.task, "key": checklist.key}


def _look(checklist: Checklist, check: Check, sandbox: Sandbox) -> Event:
    clock = sandbox.vantage.time
    heading = _heading(checklist) | {"check": check.id, "type": check.type, "started": clock()}

    def event(result: Seen) -> Event:
        name = f"observed:{checklist.task[:_ID_CHARACTERS]}:{check.id[:_ID_CHARACTERS]}"
        return Event(OBSERVED, heading | result | {"finished": clock()}, id=name)

    try:
        return event({"seen": check.probe.look(sandbox)})
    except CannotTell as cause:
        problem = str(cause)
    except OSError as error:
        problem = f"the path cannot be read: {error.strerror}"
    except InvalidData as error:
        problem = f"what was seen cannot be recorded: {error}"
    return event({"problem": problem.encode(errors="backslashreplace").decode()})
