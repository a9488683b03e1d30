"""Waiting in virtual time for something that another process will do."""

from __future__ import annotations

from collections.abc import Callable

from greenlet import getcurrent

from elsewhen.world.errors import WorldFailure
from elsewhen.world.kernel import Kernel
from elsewhen.world.scheduler import READY, TIMER


class Waiters:
    """Those who wait for `what`. Waking is a hint: each looks again at what it waits for."""

    def __init__(self, kernel: Kernel, what: str) -> None:
        self._kernel = kernel
        self._what = what
        self._wakers: dict[Callable[[], object], None] = {}

    @property
    def can_wait(self) -> bool:
        """A process can, and so can the subject's body. An observer or an `on_exit` action cannot."""
        return self._kernel.current is not None or not self._kernel.scheduler.in_job

    def wake(self) -> None:
        wakers, self._wakers = self._wakers, {}
        for waker in wakers:
            waker()

    def wait(self, timeout_ns: int | None = None) -> bool:
        """Block until woken, or for that long. Return whether it was woken."""
        kernel, scheduler, life = self._kernel, self._kernel.scheduler, self._kernel.current
        if life is None:
            return self._run_world(timeout_ns)
        me, timer = getcurrent(), None
        if timeout_ns is not None:
            timer = scheduler.schedule(kernel.timer(timeout_ns), TIMER, life, scheduler.resume, me)

        def waker() -> None:
            if timer is not None:
                scheduler.cancel(timer)
            scheduler.schedule(scheduler.now_ns, READY, life, scheduler.resume, me)

        self._wakers[waker] = None
        kernel.block()
        return self._wakers.pop(waker, True) is True

    def _run_world(self, timeout_ns: int | None) -> bool:
        """The subject's body waits by running the world, an instant at a time."""
        kernel, scheduler = self._kernel, self._kernel.scheduler
        deadline_ns = None if timeout_ns is None else scheduler.now_ns + timeout_ns

        def waker() -> None:
            pass

        self._wakers[waker] = None
        while waker in self._wakers:
            due = [entry[0] for entry in scheduler.queue[:1]] + ([] if deadline_ns is None else [deadline_ns])
            if not due:
                raise WorldFailure("deadlock", f"the subject waits for {self._what}, and nothing is left to run")
            kernel.run(max(0, min(due) - scheduler.now_ns))
            if scheduler.now_ns == deadline_ns:
                break
        return self._wakers.pop(waker, True) is True
