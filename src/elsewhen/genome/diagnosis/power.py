"""The power fails. Is the harm a sync that is missing, or a write that no sync could have kept whole?"""

from __future__ import annotations

from elsewhen.genome.analysis.operations import lasts, system_of
from elsewhen.genome.diagnosis.inquiry import Finding, Inquiry
from elsewhen.genome.diagnosis.interruptions import diagnose_interruption
from elsewhen_invariants.reading.journal import FileChange, entry_of
from elsewhen_spi.journal import DISK
from elsewhen_stores.faults.kinds import CRASH, POWER_LOSS
from elsewhen_stores.faults.points import Point
from elsewhen_stores.faults.power_losses import change_words


def diagnose_power_loss(inquiry: Inquiry) -> Finding | None:
    point = inquiry.point
    changes = map(entry_of, inquiry.failing.run.store.read(DISK))
    losses = [each for each in changes if isinstance(each, FileChange) and each.is_loss]
    if not losses or not inquiry.passes(inquiry.instead(point.draw(POWER_LOSS.name, {"lost": []}))):
        return None if losses else _as_a_crash(inquiry)
    paths = {loss.path for loss in losses}
    changed = [(place, each) for place, each in inquiry.done if system_of(each) == "file" and each.target in paths]
    if not changed:
        return None
    lost = inquiry.draw.params.get("lost", [])
    whole = [{name: value for name, value in each.items() if name != "keeps"} for each in lost]
    words, at = change_words(losses[0].action, losses[0].path, None, losses[0].count), changed[-1][1]
    if whole != lost and inquiry.passes(inquiry.instead(point.draw(POWER_LOSS.name, {"lost": whole}))):
        return Finding("torn_write", at, f"The world passes if the disk keeps all of {words}, or none of it.")
    control = f"The same power loss does no harm if the disk keeps {words}"
    if _has_moved_on(inquiry, changed[-1][0]) or _is_never_synced(inquiry):
        return Finding("unsynced_write", at, f"{control}, which is not synced before it is relied on.")
    if all(loss.action in ("write", "truncate") for loss in losses):
        return Finding("torn_write", at, f"{control}. A sync follows, but the file is unfit to read until then.")
    return None


def _as_a_crash(inquiry: Inquiry) -> Finding | None:
    """The disk has lost nothing, so the harm may be the death alone."""
    crashed = inquiry.swapped(inquiry.point.draw(CRASH.name, {})) if CRASH.name in inquiry.point.kinds else None
    finding = None if crashed is None else diagnose_interruption(crashed)
    return finding and finding._replace(evidence=f"A plain crash there breaks the same check. {finding.evidence}")


def _has_moved_on(inquiry: Inquiry, changed_at: int) -> bool:
    """Whether the process has done something else that lasts, such as a reply or a rename, since the change."""
    return _is_beyond_files(inquiry.point) or any(place > changed_at and lasts(each) for place, each in inquiry.done)


def _is_never_synced(inquiry: Inquiry) -> bool:
    """Whether the same loss can still be had once the process has finished its work on files."""
    later = next((point for _, point in inquiry.ahead if _is_beyond_files(point)), None)
    return later is not None and inquiry.fails(inquiry.instead(later.draw(POWER_LOSS.name, inquiry.draw.params)))


def _is_beyond_files(point: Point) -> bool:
    return system_of(point) != "file" or point.event in ("idle", "exit")
