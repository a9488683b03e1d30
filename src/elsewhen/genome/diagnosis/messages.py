"""A message, a read or a clock is not as it should be. Which property of it does the subject rely on?"""

from __future__ import annotations

from elsewhen.genome.analysis.operations import reads, sort_of
from elsewhen.genome.analysis.violations import Damage, FiredFault
from elsewhen.genome.diagnosis.inquiry import Finding, Inquiry
from elsewhen.genome.diagnosis.remedies import OrderKept
from elsewhen_stores.faults.kinds import DELAY, DROP, DUPLICATE, PAUSE


def diagnose_duplicate(inquiry: Inquiry) -> Finding | None:
    shown = "The world passes without the copy"
    if inquiry.draw.by_ns and inquiry.passes(inquiry.instead(inquiry.point.draw(DUPLICATE.name, {}))):
        return Finding("duplicate_delivery", inquiry.point, f"{shown}, or with one that comes at once.")
    return Finding("duplicate_delivery", inquiry.point, f"{shown}, which does harm even if it comes at once.")


def diagnose_late_message(inquiry: Inquiry) -> Finding | None:
    point = inquiry.point
    fired = FiredFault(Damage(inquiry.usual, inquiry.failing, set()), len(inquiry.earlier))
    if point.row is not None and fired.corrects_dependency() and fired.past_decision():
        evidence = "It corrects an earlier message. Asked again with it in view, the rule decides as truth does."
        return Finding("late_correction", point, evidence)
    remedy = OrderKept(inquiry.fault)
    if inquiry.cured_by(remedy) and remedy.has_held:
        return Finding("out_of_order", point, "It does no harm to be as late, if later messages wait behind it.")
    return None


def diagnose_drop(inquiry: Inquiry) -> Finding | None:
    point, later = inquiry.point, [each for _, each in inquiry.ahead[1:]]
    alike = [each for _, each in inquiry.done if sort_of(each) == sort_of(point)]
    is_a_prompt = any(reads(each) and each.time_ns == point.time_ns for each in later[:1])
    is_last = all(each.channel != point.channel for each in later)
    if alike and is_a_prompt and is_last and inquiry.passes(inquiry.instead(alike[-1].draw(DROP.name, {}))):
        return Finding("lost_wakeup", point, "Losing the message before it does no harm, but none follows this one.")
    return _unless_lateness_is_enough(inquiry, "lost_message", DELAY.name, "if the message is only late")


def diagnose_revoke(inquiry: Inquiry) -> Finding | None:
    return _unless_lateness_is_enough(inquiry, "silent_feed", DELAY.name, "if the feed is only late")


def diagnose_corruption(inquiry: Inquiry) -> Finding | None:
    return Finding("unchecked_message", inquiry.point, "The world passes with the message as it was sent.")


def diagnose_split(inquiry: Inquiry) -> Finding | None:
    return _unless_lateness_is_enough(inquiry, "partial_read", DELAY.name, "if the bytes are late but come together")


def diagnose_stale_read(inquiry: Inquiry) -> Finding | None:
    return Finding("stale_read", inquiry.point, "The world passes if that read sees the newest records.")


def diagnose_late_commit(inquiry: Inquiry) -> Finding | None:
    if not inquiry.passes(inquiry.instead(inquiry.point.draw(PAUSE.name, {"by_ns": inquiry.draw.by_ns}))):
        return None
    evidence = "The world passes if the write is as late, but takes its position only then."
    return Finding("skipped_commit", inquiry.point, evidence)


def diagnose_skew(inquiry: Inquiry) -> Finding | None:
    cause = "clock_steps_back" if inquiry.draw.by_ns < 0 else "clock_jumps_ahead"
    return Finding(cause, inquiry.point, "The world passes if that clock keeps time.")


def _unless_lateness_is_enough(inquiry: Inquiry, cause: str, kind: str, control: str) -> Finding | None:
    """These faults also change who goes first, which may be all that matters."""
    point = inquiry.point
    if kind not in point.kinds:
        return Finding(cause, point, "The world passes without that fault.")
    if not inquiry.passes(inquiry.instead(point.draw(kind, {"by_ns": 1}))):
        return None
    return Finding(cause, point, f"The world passes {control}.")
