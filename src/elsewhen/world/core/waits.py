"""Blocking until somebody else acts, or until a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from greenlet import getcurrent

from elsewhen.world.core.errors import Halted
from elsewhen.world.core.scheduler import READY, TIMER, Entry, Owner

if TYPE_CHECKING:
    from elsewhen.world.core.kernel import Kernel


class Wait:
    """One wait of the running code: a process, a task, a thread or the subject's body."""

    __slots__ = ("_kernel", "_owner", "_timer", "greenlet", "life", "on", "over", "strand", "woken")

    def __init__(self, kernel: Kernel, on: object = None) -> None:
        self._kernel = kernel
        self.on = on
        """What is waited for, to explain a deadlock."""
        self.greenlet = getcurrent()
        self.life = life = kernel.current
        self.strand = kernel.strand
        self._owner: Owner | None = life if life is None or self.strand is None else life.waker
        self._timer: Entry | None = None
        self.over = self.woken = False

    def wake(self) -> bool:
        """End the wait. Return False if it is over already or the waiter is dead, so that another can be woken."""
        scheduler = self._kernel.scheduler
        if self.over or scheduler.closed or (self.life is not None and not self.life.alive):
            return False
        self.over = self.woken = True
        if self._timer is not None:
            scheduler.cancel(self._timer)
        scheduler.schedule(scheduler.now_ns, READY, self._owner, scheduler.resume, self.greenlet)
        return True

    def block(self, duration_ns: int | None = None, *, alone: bool = False) -> bool:
        """Return True once woken, or False once the time is up. A task holds up its process unless `alone`."""
        kernel, life = self._kernel, self.life
        scheduler = kernel.scheduler
        if scheduler.closed:
            scheduler.refuse()
        if duration_ns is not None:
            self._timer = scheduler.schedule(kernel.timer(duration_ns), TIMER, self._owner, self._expire, None)
        kernel.waits[self] = None
        if not scheduler.in_job:
            self._run_the_rest()
        elif life is not None and self.strand is not None and self.strand.on_loop and not alone:
            life.frozen = []  # whatever blocks an event loop holds up all else on it
            kernel.block()
            scheduler.thaw(life)
        else:
            kernel.block()
        del kernel.waits[self]
        return self.woken

    def _expire(self, _: None) -> None:
        self.over = True
        self._kernel.scheduler.resume(self.greenlet)

    def _run_the_rest(self) -> None:
        self._kernel.drive(None)
        if not self.over:
            from elsewhen.world.deadlocks import describe_deadlock

            self._kernel.fail(describe_deadlock(self._kernel))
            raise Halted
