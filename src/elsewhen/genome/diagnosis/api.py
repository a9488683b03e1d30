"""From a failure to a tested diagnosis, or to none."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import attrs

from elsewhen.genome.analysis.operations import can_be_atomic, name_of, system_of
from elsewhen.genome.diagnosis import messages
from elsewhen.genome.diagnosis.causes import CAUSES
from elsewhen.genome.diagnosis.holds import diagnose_hold
from elsewhen.genome.diagnosis.inquiry import Finding, Inquiry, OutOfWorlds, Worlds
from elsewhen.genome.diagnosis.interruptions import diagnose_interruption
from elsewhen.genome.diagnosis.power import diagnose_power_loss
from elsewhen.search.mechanisms import Identity, failures_of
from elsewhen.search.results.reports import Failure
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.sightings import Sightings
from elsewhen.world.run import Run, setup_of
from elsewhen.world.runner import session
from elsewhen_stores.faults.kinds import DUPLICATE, KINDS, Action


class Diagnosis(NamedTuple):
    name: str
    meaning: str
    evidence: str
    """What the further worlds showed."""
    fix: str
    """The usual fix for the system at hand."""

    def lines(self) -> tuple[str, ...]:
        return f"{self.name}: {self.meaning}", f"  Tested: {self.evidence}", f"  Usual fix: {self.fix}"


def _diagnose_delay(inquiry: Inquiry) -> Finding | None:
    is_message = DUPLICATE.name in inquiry.point.kinds  # and not bytes in a stream, which keep their order
    return messages.diagnose_late_message(inquiry) if is_message else diagnose_hold(inquiry)


_BY_KIND: dict[str, Callable[[Inquiry], Finding | None]] = {
    **dict.fromkeys(("crash", "crash_after", "reject", "lost_ack", "terminate"), diagnose_interruption),
    **dict.fromkeys(("pause", "partition"), diagnose_hold),
    "delay": _diagnose_delay,
    "power_loss": diagnose_power_loss,
    "duplicate": messages.diagnose_duplicate,
    "drop": messages.diagnose_drop,
    "revoke": messages.diagnose_revoke,
    "corrupt": messages.diagnose_corruption,
    "split": messages.diagnose_split,
    "stale": messages.diagnose_stale_read,
    "late_commit": messages.diagnose_late_commit,
    "skew": messages.diagnose_skew,
}

_made: WeakKeyDictionary[Run, dict[Identity, Diagnosis | None]] = WeakKeyDictionary()


def diagnose(failure: Failure) -> Diagnosis | None:
    """Run the failure's subject a few more times, and name the known failure that those worlds bear out."""
    if failure.run is None:
        return None
    identity = next((each for each in failures_of(failure.run) if each.invariant == failure.invariant), None)
    return None if identity is None else diagnose_run(failure.run, identity)


def diagnose_run(run: Run, identity: Identity) -> Diagnosis | None:
    made = _made.setdefault(run, {})
    if identity not in made:
        made[identity] = None
        if finding := _investigate(run, identity):
            is_atomic = can_be_atomic(finding.at, finding.other_steps)
            fix = CAUSES[finding.mended_as or finding.cause].fix_for(system_of(finding.at), can_be_atomic=is_atomic)
            made[identity] = Diagnosis(finding.cause, CAUSES[finding.cause].meaning, finding.evidence, fix)
    return made[identity]


def _investigate(run: Run, identity: Identity) -> Finding | None:
    setup = setup_of(run)
    if setup is None or not run.draws or run.draws[-1].kind not in _BY_KIND or identity.invariant == "watchdog":
        return None
    worlds = Worlds(attrs.evolve(setup, sightings=Sightings()))
    try:
        with session():
            again = worlds.run(run.draws)
            if again.run.digest != run.digest or identity not in again.failures:
                return None  # the subject is no longer what it was, as after its fixtures have gone
            inquiry = Inquiry(worlds, run.draws, identity)
            if identity in inquiry.usual.failures or inquiry.usual.run.error is not None:
                return None
            return _in_context(inquiry, _BY_KIND[inquiry.draw.kind](inquiry))
    except (OutOfWorlds, BackendDown):
        return None


def _in_context(inquiry: Inquiry, finding: Finding | None) -> Finding | None:
    """A subject that takes several faults to break has some defence, so the last fault's cause may not be the bug."""
    if finding is None or not inquiry.earlier:
        return finding
    actions = {KINDS[draw.kind].action for draw in inquiry.earlier}
    if actions == {Action.KILL} and finding.cause == "dropped_on_error":
        calm = inquiry.worlds.run(())
        is_recovery = inquiry.point.address not in {point.address for point in calm.trace.history}
        alike = [point for point in calm.trace.points if name_of(point) == name_of(inquiry.point)][:1]
        alone = (inquiry.worlds.run((point.draw(inquiry.draw.kind, {}),)) for point in alike)
        needs_a_crash = not any(map(inquiry.fails, alone))  # a crash may only have moved the work to another process
        if needs_a_crash and (is_recovery or inquiry.passes(inquiry.worlds.run((inquiry.draw,)))):
            return finding._replace(cause="recovery_gives_up")
    is_one_story = (
        (actions == {Action.HOLD} and KINDS[inquiry.draw.kind].action is Action.HOLD)
        or (actions <= {Action.KILL, Action.RAISE} and finding.cause in ("dropped_on_error", "forgotten_follow_up"))
        or finding.cause in ("unsynced_write", "torn_write")
    )
    return finding if is_one_story else None
