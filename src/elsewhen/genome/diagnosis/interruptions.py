"""A process dies or gets an error. Is the harm work repeated, work lost, or something left behind?"""

from __future__ import annotations

import enum
import traceback
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from elsewhen.genome.analysis import operations
from elsewhen.genome.analysis.operations import doing, lasts, name_of, resource_of, sort_of, system_of, verb_of
from elsewhen.genome.analysis.run_facts import RunFacts
from elsewhen.genome.diagnosis.causes import LOSSES
from elsewhen.genome.diagnosis.comparison import LEAST_POLLS, Comparison
from elsewhen.genome.diagnosis.inquiry import Finding, Inquiry, OutOfWorlds, Window
from elsewhen.genome.diagnosis.remedies import GoneForGood, RepeatOnly
from elsewhen.world.core.supervisor import RESTART_NS
from elsewhen_invariants.reading.journal import Crashed, entries, failing_process
from elsewhen_spi.journal import FAULTS
from elsewhen_stores.faults.kinds import (
    CRASH,
    CRASH_AFTER,
    DUPLICATE,
    KINDS,
    LOST_ACK,
    REJECT,
    TERMINATE,
    Action,
    Phase,
)
from elsewhen_stores.faults.points import Point

_DEATHS = (CRASH.name, CRASH_AFTER.name)
_STEPS_TO_FINISH = 4


class Repeat(enum.Enum):
    """What a world shows in which an operation is repeated and nothing is lost."""

    HARMFUL = enum.auto()
    HARMLESS = enum.auto()
    TAKES = enum.auto()
    """The repeat itself makes work go missing, as a second pop from a queue does."""
    UNTESTED = enum.auto()


def diagnose_interruption(inquiry: Inquiry) -> Finding | None:
    interruption = _Interruption(inquiry)
    if finding := interruption.leftover():
        return finding
    if inquiry.draw.kind == LOST_ACK.name and REJECT.name in inquiry.point.kinds:
        refused = inquiry.instead(inquiry.point.draw(REJECT.name, {}))
        if inquiry.passes(refused):
            finding = _landing(inquiry, refused)
            return _as_after_a_crash(inquiry, finding) if finding and interruption.has_died else finding
    return interruption.diagnose()


def _landing(inquiry: Inquiry, refused: RunFacts) -> Finding | None:
    """The same error does no harm if the operation did not happen."""
    point, comparison = inquiry.point, Comparison(inquiry.failing, [inquiry.usual, refused])
    control = "The same error does no harm if nothing has happened behind it."
    if comparison.is_repeated(point) and not _has_raised(inquiry):
        repeat = _try_repeat(inquiry, _last_part(inquiry, point))
        if _is_the_harm(point, repeat, comparison, inquiry):
            return Finding("blind_retry", point, f"The retry repeats {doing(point)}. {control}")
        if repeat is not Repeat.HARMLESS and not comparison.missing:
            return None
    return Finding("landed_after_all", point, f"{_capital(doing(point))} has worked, though it raised. {control}")


def _as_after_a_crash(inquiry: Inquiry, finding: Finding) -> Finding:
    """If the error only kills, and a crash there loses the work too, no handling of the error is enough."""
    if finding.cause != "landed_after_all" or CRASH_AFTER.name not in inquiry.point.kinds:
        return finding
    with suppress(OutOfWorlds):
        crashed = inquiry.swapped(inquiry.point.draw(CRASH_AFTER.name, {}))
        if crashed and (loss := diagnose_interruption(crashed)) and loss.cause in LOSSES:
            evidence = f"{finding.evidence} {inquiry.point.process} dies of it, and a crash there is as harmful."
            return loss._replace(cause=finding.cause, evidence=evidence, mended_as=loss.cause)
    return finding


class _Interruption:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, self._process = inquiry, inquiry.point.process
        self._is_error = KINDS[inquiry.draw.kind].action is Action.RAISE
        self._is_handled = inquiry.draw.kind == TERMINATE.name and "signal SIGTERM" in inquiry.failing.trace.crashed
        self._kinds: Sequence[str] = (
            (REJECT.name,) if self._is_error else (TERMINATE.name,) if self._is_handled else _DEATHS
        )
        self._window: Window = inquiry.window(self._kinds)
        self._openers = [point for point in self._window.openers if lasts(point)]
        safe = [] if self._window.safe is None else [inquiry.instead(self._window.safe.draw)]
        self._comparison = Comparison(inquiry.failing, [inquiry.usual, *safe])

    def leftover(self) -> Finding | None:
        return self._torn_file() or self._stuck_lock()

    def diagnose(self) -> Finding | None:
        inquiry, comparison = self._inquiry, self._comparison
        if _has_raised(inquiry):
            return self._failed_restart()
        if repeated := next(filter(comparison.is_repeated, self._openers), None):
            if self._is_litter(repeated):
                return None
            repeat = _try_repeat(inquiry, repeated)
            if _is_the_harm(repeated, repeat, comparison, inquiry):
                return self._done_twice(repeated, repeat)
            if repeat is Repeat.HARMLESS:
                if self._missing is None and _try_repeat(inquiry, repeated, goes_on=True) is Repeat.HARMFUL:
                    return None  # no step is missing, and what follows the repeated one does harm by running twice
                return self._lost("Repeating that does no harm, if the first attempt is left to finish.")
            if repeat is Repeat.UNTESTED or self._missing is None:
                return None
        if inquiry.failing.was_cut_short or inquiry.identity.invariant in ("max_steps", "deadlock"):
            return None  # work is missing for that reason alone
        if not self.has_died and self._is_left_half_done():
            return None
        if not self.has_died and comparison.is_missing(inquiry.point):
            evidence = f"{self._process} carries on, and {doing(inquiry.point)} is never made up for."
            return Finding("dropped_on_error", inquiry.point, f"{evidence} If that goes through, the world passes.")
        if self._missing is not None:
            return self._lost(f"{_capital(doing(self._missing))} is then done less often than in a world that passes.")
        if finding := self._redelivery():
            return finding
        if self._is_handled and not comparison.repeated and self._is_safe_soon_after():
            return self._lost("Nothing is repeated, and the same signal does no harm once that work is finished.")
        if self._openers and self._closes_before_the_next_write():
            return self._lost("Nothing harmful is repeated, and it passes if it first gets on to its next step.")
        return self._unseen_repeat()

    @cached_property
    def has_died(self) -> bool:
        """An error that a process does not catch ends it too, even while an earlier one is on its way out."""
        if not self._is_error:
            return True
        store = self._inquiry.failing.run.store
        failing, usual = (
            [each for each in entries(world, Crashed) if each.process == self._process]
            for world in (store, self._inquiry.usual.run.store)
        )
        struck = store.read(FAULTS)[-1].position
        return len(failing) > len(usual) or any(
            each.cause == "error" and each.record.position > struck for each in failing
        )

    @cached_property
    def _owed(self) -> list[Point]:
        """The work that is missing, of that which was still to come."""
        inquiry, wanted = self._inquiry, set(map(name_of, self._comparison.missing))
        start = inquiry.place + (KINDS[inquiry.draw.kind].phase is Phase.AFTER)
        return [point for point in inquiry.usual.trace.history[start:] if name_of(point) in wanted]

    @property
    def _missing(self) -> Point | None:
        return next(iter(self._owed), None)

    def _is_litter(self, made: Point) -> bool:
        """A scratch file stays behind. A copy that is killed leaves one too, so the repeat only seems harmful."""
        planned, actual = (
            any(operations.removes(each) and resource_of(each) == resource_of(made) for each in points)
            for points in ((point for _, point in self._inquiry.ahead), self._inquiry.afterwards)
        )
        return system_of(made) == "file" and planned and not actual

    def _is_left_half_done(self) -> bool:
        """The process records that it gave up, and doing nothing at all would pass. So the harm is no lost work."""
        inquiry = self._inquiry
        earlier = [point for _, point in inquiry.done if lasts(point) and CRASH.name in point.kinds]
        usual = {name_of(point) for point in inquiry.usual.trace.history}
        own = (point for point in inquiry.afterwards if point.process == self._process and lasts(point))
        if all(name_of(point) in usual for point in own):
            return False
        return any(inquiry.cured_by(GoneForGood(point)) for point in earlier[-_STEPS_TO_FINISH:])

    @property
    def _control(self) -> str:
        if not self._openers:
            return "Without the fault, the world passes."
        return f"The same fault does no harm before {doing(self._openers[0])}."

    def _done_twice(self, repeated: Point, repeat: Repeat) -> Finding:
        cause = "double_charge_by_reject" if self._is_error else "double_charge"
        if self._inquiry.draw.kind == LOST_ACK.name and name_of(repeated) == name_of(self._inquiry.point):
            cause = "blind_retry"
        shown = "That repeat alone breaks the same check." if repeat is Repeat.HARMFUL else "No work is missing."
        return Finding(cause, repeated, f"Recovery repeats {doing(repeated)}. {shown} {self._control}")

    def _lost(self, shown: str) -> Finding | None:
        if not self.has_died:
            if self._missing is None or self._is_retried():
                return None
            return Finding("dropped_on_error", self._inquiry.point, f"{self._process} carries on. {shown}")
        cause = "dropped_on_shutdown" if self._is_handled else "forgotten_follow_up"
        at = next(iter(self._openers), self._missing or self._inquiry.point)
        return Finding(cause, at, f"{self._control} {shown}", self._owed)

    def _is_retried(self) -> bool:
        """If the process does next what has just failed, it has not moved on without it. Its retry is at fault."""
        point = self._inquiry.point
        own = (each for each in self._inquiry.afterwards if each.process == self._process and each.op == point.op)
        following = next(own, None)
        return following is not None and name_of(following) == name_of(point) and not self._comparison.is_missing(point)

    def _closes_before_the_next_write(self) -> bool:
        """If so, the harm is that code which the world cannot see was never run."""
        inquiry = self._inquiry
        write = next((place for place, point in inquiry.ahead if lasts(point)), None)
        if write is None:
            return not any(self._comparison.is_repeated(point) for _, point in inquiry.done if lasts(point))
        later = [each for each in inquiry.later_positions(self._kinds) if each[:2] <= (write, False)]
        return any(inquiry.passes(inquiry.instead(each.draw)) for each in (*later[:2], *later[-1:]))

    def _is_safe_soon_after(self) -> bool:
        """A handler may run some steps after its signal, so only the end of the harmful stretch tells anything."""
        inquiry = self._inquiry
        later = inquiry.later_positions(self._kinds)[:_STEPS_TO_FINISH]
        has_work = any(lasts(point) for place, point in inquiry.own if place <= inquiry.place)
        return has_work and (not later or any(inquiry.passes(inquiry.instead(each.draw)) for each in later))

    def _redelivery(self) -> Finding | None:
        """A restart is sent a message again, and a mere copy of that message does the same harm."""
        inquiry = self._inquiry
        handled = [point for _, point in inquiry.done if point.row is not None and self._comparison.is_repeated(point)]
        if not handled or not inquiry.fails(inquiry.instead(handled[0].draw(DUPLICATE.name, {}))):
            return None
        evidence = f"The restart is {doing(handled[0])} again. With no crash, a copy of it breaks the same check."
        return Finding("duplicate_delivery", handled[0], evidence)

    def _unseen_repeat(self) -> Finding | None:
        """The harm begins in code that passes no point, ends with a record, and the store comes out the same."""
        inquiry, point = self._inquiry, self._inquiry.point
        if self._window.safe is None or self._openers or system_of(point) != "store" or not lasts(point):
            return None
        usual, failing = (
            [(each.stream, each.kind, each.payload) for each in world.truth]
            for world in (inquiry.usual, inquiry.failing)
        )
        if inquiry.draw.kind not in (CRASH.name, REJECT.name) or not self.has_died or usual != failing:
            return None
        if not inquiry.passes(inquiry.instead(point.draw(CRASH_AFTER.name, {}))):
            return None
        evidence = f"The code before {doing(point)} runs twice, and no record is missing. A crash after it is harmless."
        return Finding("double_charge_by_reject" if self._is_error else "double_charge", point, evidence)

    def _torn_file(self) -> Finding | None:
        inquiry = self._inquiry
        opener = next((each for each in self._openers if verb_of(each) in ("open", "write", "truncate")), None)
        if opener is None and inquiry.draw.params.get("short"):
            opener = inquiry.point
        if opener is None:
            return None
        last = None
        for _, point in inquiry.ahead:
            if resource_of(point) != resource_of(opener) or verb_of(point) not in ("write", "truncate"):
                break
            last = point
        if last is None or not inquiry.passes(inquiry.instead(last.draw(CRASH_AFTER.name, {}))):
            return None
        evidence = f"{opener.target} is left part-written. A crash just after the last write to it does no harm."
        return Finding("torn_write", opener, evidence)

    def _stuck_lock(self) -> Finding | None:
        taken = next(iter(self._openers), None) or self._failed_release()
        if taken is None or not (self._is_never_removed(taken) or self._is_awaited_for_good(taken)):
            return None
        evidence = f"What {self._process} took by {doing(taken)} is never given back, and keeps later attempts out."
        return Finding("stuck_lock", taken, f"{evidence} {self._control}")

    def _failed_release(self) -> Point | None:
        """Return what the process took, if the fault strikes as it gives that back."""
        point, done = self._inquiry.point, (each for _, each in reversed(self._inquiry.done))
        taken = (each for each in done if operations.creates(each) and resource_of(each) == resource_of(point))
        return next(taken, None) if operations.removes(point) else None

    def _is_never_removed(self, taken: Point) -> bool:
        """Whether it is a key, row or file that the process would have removed, and that stops work while it stays."""
        inquiry, resource = self._inquiry, resource_of(taken)
        ahead = (point for _, point in inquiry.ahead if resource_of(point) == resource)
        ending = next((each for each in ahead if operations.removes(each) or name_of(each) == name_of(taken)), None)
        if not operations.creates(taken) or ending is None or not operations.removes(ending):
            return False
        touches = [point for point in inquiry.afterwards if resource_of(point) == resource]
        # `stat` is no point, so only what follows shows whether a file keeps anyone out or is mere litter.
        stops_work = _has_raised(inquiry) or any(resource_of(each) != resource for each in self._comparison.missing)
        if any(map(operations.removes, touches)) or not (touches or (system_of(taken) == "file" and stops_work)):
            return False
        place = next(place for place, point in inquiry.ahead if point is ending)
        released = [each for each in inquiry.later_positions(_DEATHS) if each.is_after and each.place >= place]
        return bool(released) and inquiry.passes(inquiry.instead(released[0].draw))

    def _is_awaited_for_good(self, taken: Point) -> bool:
        """Whether a process that usually takes it too now tries until the world ends."""
        comparison, usual = self._comparison, self._inquiry.usual.trace.history
        resource = resource_of(taken)
        takers = {point.process for point in usual if sort_of(point) == sort_of(taken)}
        endless = comparison.failing.polled.difference(*(each.polled for each in comparison.passing))
        tries = Counter(
            point.process
            for point in self._inquiry.afterwards
            if name_of(point) in endless and point.process in takers and point.target == taken.target
            if sort_of(point) == sort_of(taken) or (operations.reads(point) and resource_of(point) == resource)
        )
        return bool(comparison.missing) and max(tries.values(), default=0) >= LEAST_POLLS

    def _failed_restart(self) -> Finding | None:
        inquiry = self._inquiry
        if not self.has_died or not self._openers or failing_process(inquiry.failing.run.store) != self._process:
            return None
        last = next((each for each in reversed(inquiry.afterwards) if each.process == self._process), None)
        again = [each for each in self._openers if last is not None and _is_part_of(last, each)]
        if last is None or not again or not _raises_at(inquiry, last):
            return None
        evidence = f"The restart raises on {doing(again[0])}, which had been done already. {self._control}"
        to_come = [point for _, point in inquiry.ahead if lasts(point)]
        return Finding("restart_fails", again[0], evidence, to_come)


def _raises_at(inquiry: Inquiry, point: Point) -> bool:
    """Whether the error comes out of the line that does this operation, and not from whatever code follows it."""
    error = inquiry.failing.run.error
    if error is None or CRASH.name not in point.kinds:
        return False
    struck = inquiry.instead(inquiry.draw, point.draw(CRASH.name, {})).trace.firings[-1]
    lines = {(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)}
    return struck.point.address == point.address and struck.site in lines


def _is_part_of(point: Point, work: Point) -> bool:
    """A statement is part of its table's commit, and a reply of its request."""
    return resource_of(point) == resource_of(work) and not operations.reads(point)


def _has_raised(inquiry: Inquiry) -> bool:
    return inquiry.failing.was_cut_short and inquiry.identity.invariant == "exception"


def _is_the_harm(point: Point, repeat: Repeat, comparison: Comparison, inquiry: Inquiry) -> bool:
    """Where the repeat could not be tried alone, it must be the only difference in the work done."""
    if repeat is Repeat.UNTESTED:
        return not (comparison.missing or inquiry.failing.was_cut_short or operations.is_same_twice(point))
    return repeat is Repeat.HARMFUL


def _last_part(inquiry: Inquiry, request: Point) -> Point:
    """An HTTP request takes effect with its body, which may be a send of its own."""
    following = next((point for _, point in inquiry.ahead if lasts(point)), None)
    return following if following and following.event == f"body ({request.event})" else request


def _try_repeat(inquiry: Inquiry, point: Point, *, goes_on: bool = False) -> Repeat:
    alike = [each for each in inquiry.afterwards if sort_of(each) == sort_of(point)]
    same = [each for each in alike if name_of(each) == name_of(point)]
    if not alike:
        return Repeat.UNTESTED
    wait_ns = (same or alike)[0].time_ns - point.time_ns + 1
    restart_ns = inquiry.point.time_ns + RESTART_NS - point.time_ns  # what it repeats may depend on when it starts
    remedy = RepeatOnly(
        point, wait_ns, copy_after_ns=min(restart_ns, wait_ns - 1), under_any_key=not same, goes_on=goes_on
    )
    world = inquiry.remedied(remedy)
    if remedy.has_repeated and inquiry.passes(world):
        return Repeat.HARMLESS
    wait_alone = RepeatOnly(point, wait_ns, copy_after_ns=None)
    if remedy.has_repeated and inquiry.fails(world) and inquiry.cured_by(wait_alone):
        takes = not world.was_cut_short and Comparison(world, [inquiry.usual]).missing
        return Repeat.TAKES if takes else Repeat.HARMFUL
    return Repeat.UNTESTED


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]
