"""Worlds with a supposed cause taken away, where no list of draws can do that. Each is a `Chooser`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from elsewhen.genome.analysis.operations import lasts, name_of, sort_of
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.trace import Firing
from elsewhen.world.deadlocks import waits_in_a_ring
from elsewhen.world.seam import Seam
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import CRASH, CRASH_AFTER, DELAY, PAUSE
from elsewhen_stores.faults.points import Point


class Remedy:
    """It begins at one point, and from then on is asked about every other."""

    def __init__(self, start: Point) -> None:
        self.has_begun = False
        self._start = start

    def gap(self) -> int:
        return 0

    def choose(self, point: Point) -> Sequence[FaultDraw]:
        if self.has_begun:
            return self.later(point)
        if point.address != self._start.address or here.kernel is None:
            return ()
        self.has_begun = True
        return self.begin(here.kernel)

    def begin(self, kernel: Kernel) -> Sequence[FaultDraw]:
        return ()

    def later(self, point: Point) -> Sequence[FaultDraw]:
        return ()


class _WithTheFault(Remedy):
    def __init__(self, fault: Firing) -> None:
        super().__init__(fault.point)
        self._draw = fault.draw
        self._end_ns = fault.point.time_ns + fault.draw.by_ns

    def begin(self, kernel: Kernel) -> Sequence[FaultDraw]:
        return [self._draw]


class OthersWait(_WithTheFault):
    """All that would run during a pause is put off by as long. The lateness stays, and the interleaving goes."""

    def later(self, point: Point) -> Sequence[FaultDraw]:
        is_due = point.time_ns < self._end_ns and PAUSE.name in point.kinds
        return [point.draw(PAUSE.name, {"by_ns": self._draw.by_ns})] if is_due else ()


class OrderKept(_WithTheFault):
    """The messages that would overtake a late one wait behind it."""

    has_held = False

    def later(self, point: Point) -> Sequence[FaultDraw]:
        start = self._start
        is_same_way = point.channel == start.channel if start.row is None else point[:2] == start[:2]
        if not is_same_way or point.time_ns >= self._end_ns or DELAY.name not in point.kinds:
            return ()
        self.has_held = True
        return [point.draw(DELAY.name, {"by_ns": self._end_ns - point.time_ns + 1})]


class ClocksStopped(_WithTheFault):
    """No clock moves while the fault lasts, so nothing expires. Sleeps and timeouts end as ever."""

    def begin(self, kernel: Kernel) -> Sequence[FaultDraw]:
        def hold_back() -> None:
            kernel.behind_ns = min(kernel.scheduler.now_ns, self._end_ns) - self._start.time_ns

        kernel.strands.on_switch.append(hold_back)
        return super().begin(kernel)


class RingWatch(_WithTheFault):
    """It changes nothing, and sees whether the world ends with strands that wait for each other."""

    has_ring = False

    def begin(self, kernel: Kernel) -> Sequence[FaultDraw]:
        def look() -> None:
            self.has_ring = waits_in_a_ring(kernel)

        kernel.on_finish.append(look)
        return super().begin(kernel)


class GoneForGood(Remedy):
    """The process dies, and is not restarted."""

    def begin(self, kernel: Kernel) -> Sequence[FaultDraw]:
        if kernel.strands.life is not None:
            kernel.strands.life.process.restart = False
        return [self._start.draw(CRASH.name, {})]


class RepeatOnly(Remedy):
    """An operation is done twice, and nothing is lost.

    Its process waits just after it. Meanwhile a second copy of the process starts, when a restart would, and is killed
    once it has repeated the operation. The first then goes on with all that it had in hand. With
    `copy_after_ns=None` there is no copy, which shows whether the wait alone does harm. A copy that `goes_on`
    is killed only at its next lasting step, and so also repeats whatever passes no point before that.
    """

    def __init__(
        self,
        start: Point,
        wait_ns: int,
        *,
        copy_after_ns: int | None,
        under_any_key: bool = False,
        goes_on: bool = False,
    ) -> None:
        super().__init__(start)
        self._goes_on = goes_on
        self.has_repeated = self._has_waited = False
        self._wait_ns, self._copy_after_ns = wait_ns, copy_after_ns
        self._identify = sort_of if under_any_key else name_of
        self._copy = f"{start.process}-again"

    def begin(self, kernel: Kernel) -> Sequence[FaultDraw]:
        life, supervisor, seam = kernel.strands.life, kernel.supervisor, kernel.state[Seam]

        def stop() -> None:
            if (copy := supervisor.running(self._copy)) is not None:
                supervisor.kill(copy, None)

        if life is not None and self._copy_after_ns is not None:
            start = partial(supervisor.spawn, self._copy, life.process.fn, life.process.args, False)
            seam.timer(self._copy_after_ns, start)
            seam.timer(self._wait_ns, stop)
        return ()

    def later(self, point: Point) -> Sequence[FaultDraw]:
        if point.process == self._start.process and not self._has_waited and PAUSE.name in point.kinds:
            self._has_waited = True
            return [point.draw(PAUSE.name, {"by_ns": self._wait_ns + 1})]
        if point.process == self._copy and self._goes_on and self.has_repeated:
            return [point.draw(CRASH.name, {})] if lasts(point) and CRASH.name in point.kinds else ()
        if point.process == self._copy and self._identify(point) == self._identify(self._start):
            self.has_repeated = True
            return [point.draw(CRASH_AFTER.name, {})] if CRASH_AFTER.name in point.kinds and not self._goes_on else ()
        return ()
