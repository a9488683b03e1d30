"""Waiting in virtual time for something that another process will do."""

from __future__ import annotations

from collections.abc import Callable

from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.scheduler import LAST
from elsewhen.world.core.waits import Wait
from elsewhen_stores.faults.kinds import SECOND_NS


class Waiters:
    """Those who wait for one thing to change. Once woken, each looks at it again."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._wakers: list[Callable[[], object]] = []

    def wake(self) -> None:
        wakers, self._wakers = self._wakers, []
        for waker in wakers:
            waker()

    def wait(self, timeout_ns: int | None = None) -> bool:
        """Block until woken, and return True; or until the time is up, and return False."""
        wait = Wait(self._kernel, self)
        self._wakers.append(wait.wake)
        return wait.block(timeout_ns)

    async def wait_async(self, timeout_ns: int | None = None) -> bool:
        loop = self._kernel.event_loop()
        woken = loop.create_future()

        def end(result: bool = True) -> None:
            if not (woken.done() or self._kernel.scheduler.closed):
                woken.set_result(result)

        self._wakers.append(end)
        timer = None if timeout_ns is None else loop.call_later(timeout_ns / SECOND_NS, end, False)
        try:
            return bool(await woken)
        finally:
            if timer is not None:
                timer.cancel()


def stall(kernel: Kernel, duration_ns: int) -> None:
    """Pause the running task and, as a blocking call does, all else on its event loop."""
    life = kernel.current
    if life is not None and duration_ns:
        life.frozen = []
        kernel.stand_still(duration_ns, life.waker)
        kernel.scheduler.thaw(life)


def let_the_instant_pass(kernel: Kernel) -> None:
    """Block until all else that is due at this instant has happened."""
    wait = Wait(kernel)

    def wake(_: None) -> None:
        wait.wake()

    kernel.scheduler.schedule(kernel.scheduler.now_ns, LAST, kernel.current, wake, None)
    wait.block()
