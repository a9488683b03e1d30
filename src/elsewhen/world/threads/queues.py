"""`SimpleQueue`, which waits in C. The other queues are built on conditions."""

from __future__ import annotations

import queue
import sys
from typing import Any

from elsewhen.world.compat.cpython import methods
from elsewhen.world.compat.patching import Patch
from elsewhen.world.core.kernel import Kernel, here, real_world
from elsewhen.world.core.scheduler import nanoseconds
from elsewhen.world.core.waits import Meaning, WaitQueue
from elsewhen.world.threads.locks import real_grace
from elsewhen.world.threads.points import SyncPoints
from elsewhen.world.uncontrolled.threads import queue_patches, see_queue

_put, _get = queue.SimpleQueue.put, queue.SimpleQueue.get


def patches() -> list[Patch]:
    stand_ins: dict[str, Any] = {"put": put, "put_nowait": put, "get": get, "get_nowait": get_nowait}
    return [*queue_patches(), methods(queue.SimpleQueue, stand_ins)]


def _getters(kernel: Kernel) -> dict[object, WaitQueue]:
    return {}


def put(self: Any, item: object, block: bool = True, timeout: float | None = None) -> None:
    kernel = here.kernel
    if kernel is not None:
        kernel.state[SyncPoints].before(sys._getframe(1))
    see_queue(self)
    _put(self, item)
    if kernel is not None and (getters := kernel.state[_getters].pop(self, None)):
        getters.wake()
        kernel.state[SyncPoints].after(sys._getframe(1))


def get_nowait(self: Any) -> Any:
    if here.kernel is not None:
        here.kernel.state[SyncPoints].before(sys._getframe(1))
    return _get(self, False)


def get(self: Any, block: bool = True, timeout: float | None = None) -> Any:
    kernel = here.kernel
    if kernel is not None:
        kernel.state[SyncPoints].before(sys._getframe(1))
    if kernel is None or not block or not self.empty() or (timeout is not None and not timeout > 0):
        return _get(self, block, timeout)
    see_queue(self)
    if grace := real_grace(kernel, timeout):
        try:
            with real_world():
                return _get(self, True, grace.seconds)
        except queue.Empty:
            if grace.is_whole:
                raise
    scheduler, duration_ns = kernel.scheduler, None if timeout is None else nanoseconds(float(timeout))
    began_ns = scheduler.now_ns
    while self.empty():
        getters = kernel.state[_getters].setdefault(self, WaitQueue(kernel.waits, "an item", Meaning.IDLE))
        if not getters.wait(None if duration_ns is None else max(0, began_ns + duration_ns - scheduler.now_ns)):
            break
    return _get(self, False)
