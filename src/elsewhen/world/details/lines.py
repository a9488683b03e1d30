"""The user's line behind a fault that strikes in a library's own task or greenlet."""

from __future__ import annotations

from types import FrameType

from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.sites import Site, await_chain, is_users
from elsewhen.world.debugging.places import running_stack


def users_line(kernel: Kernel) -> Site | None:
    """Return the innermost one on the running stack, or else in the task that waits for this one, and so on."""
    frames, strand, runtime = running_stack(), kernel.strands.current, kernel.runtime
    tasks = [] if runtime is None else [each for each in runtime.tasks() if each[0].life is strand.life]
    task = next((task for other, task, _ in tasks if other is strand), None)
    for _ in range(len(tasks) + 1):
        if frame := next((each for each in frames if is_users(each.f_code.co_filename)), None):
            return Site(frame.f_code.co_filename, frame.f_lineno)
        if task is None or runtime is None:
            break
        waiters = []
        for _, other, awaited in tasks:
            stack = [frame for _, frame in reversed(await_chain(other.get_coro()))]
            if any(each is task for each in (awaited, *runtime.parts_of(awaited, stack), *_timed(stack))):
                waiters.append((other, stack))
        if len(waiters) != 1:
            break
        task, frames = waiters[0]
    return None


def _timed(stack: list[FrameType]) -> list[object]:
    """Before Python 3.12, `wait_for` runs what it is given as a task of its own."""
    ours = (
        each for each in stack if (each.f_globals.get("__name__"), each.f_code.co_name) == ("asyncio.tasks", "wait_for")
    )
    return [frame.f_locals.get("fut") for frame in ours]
