"""Leading asyncio's own entry points to the world's loop, and its sets into a fixed order."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import inspect
import sys
from asyncio import mixins
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from elsewhen.world.compat.cpython import initialiser
from elsewhen.world.compat.patching import Patch, attribute, in_world
from elsewhen.world.core.current import here
from elsewhen.world.core.kernel import Kernel


class OrderedSet(set[Any]):
    """Stands in for `set` inside asyncio and anyio, whose sets would otherwise be in order of address."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._order = dict.fromkeys(items)
        super().__init__(self._order)

    def add(self, item: Any) -> None:
        self._order[item] = None
        super().add(item)

    def discard(self, item: Any) -> None:
        self._order.pop(item, None)
        super().discard(item)

    def remove(self, item: Any) -> None:
        self._order.pop(item, None)
        super().remove(item)

    def pop(self) -> Any:
        for item in self:
            self.remove(item)
            return item
        raise KeyError("pop from an empty set")

    def __iter__(self) -> Iterator[Any]:
        # The operators and `update` go round the methods above.
        known = [item for item in self._order if item in self]
        return iter(known + [item for item in super().__iter__() if item not in self._order])


def patches() -> list[Patch]:
    # From Python 3.14 on the public name warns, though asyncio itself still goes through the policy.
    policy = type(getattr(asyncio.events, "_get_event_loop_policy", asyncio.get_event_loop_policy)())
    return [
        *([initialiser(asyncio.Task, _task_init)] if sys.version_info >= (3, 12) else []),
        attribute(asyncio.tasks, "set", OrderedSet),
        attribute(asyncio.taskgroups, "set", OrderedSet),
        in_world(asyncio, "all_tasks", _all_tasks),
        in_world(asyncio.tasks, "all_tasks", _all_tasks),
        # A module's lock or queue outlives a world, so it must not be bound to the first one's loop.
        in_world(vars(mixins)["_LoopBoundMixin"], "_get_loop", _the_loop),
        attribute(vars(asyncio.tasks)["_GatheringFuture"], "set_exception", _fail_gathering),
        in_world(policy, "get_event_loop", _the_loop),
        in_world(policy, "new_event_loop", _the_loop),
        in_world(policy, "set_event_loop", lambda kernel, policy, loop: None),
        in_world(asyncio.Runner, "get_loop", _the_loop),
        in_world(asyncio.Runner, "__enter__", lambda kernel, runner: runner),
        in_world(asyncio.Runner, "run", _run),
        in_world(asyncio.Runner, "close", _close),
    ]


def _the_loop(kernel: Kernel, _: object) -> asyncio.AbstractEventLoop:
    return kernel.event_loop()


def _task_init(real: Callable[..., None]) -> Callable[..., None]:
    """Libraries call `Task(..., eager_start=True)` themselves, which tells the loop nothing."""

    def init(task: Any, coro: Any, **keywords: Any) -> None:
        kernel = here.kernel if keywords.get("eager_start") else None
        loop = kernel.loop if kernel is not None and kernel.strand is not None else None
        if loop is not None and keywords.get("loop") in (None, loop) and asyncio.iscoroutine(coro):
            start = functools.partial(real, task, coro, **keywords)
            loop.dispatcher.start_eagerly(task, coro, keywords.get("context"), start)
        else:
            real(task, coro, **keywords)

    return init


def _fail_gathering(gathering: asyncio.Future[Any], error: BaseException) -> None:
    """`gather` retrieves its children's errors, so one that nobody awaits would hide them."""
    asyncio.Future.set_exception(gathering, error)
    kernel = here.kernel
    if kernel is not None and not isinstance(error, asyncio.CancelledError):
        dispatcher = kernel.event_loop().dispatcher
        dispatcher.watch(dispatcher.crew_of(kernel.current), gathering)


def _all_tasks(kernel: Kernel, loop: object = None) -> set[asyncio.Task[Any]]:
    """A process that cancels all tasks on its way out means its own."""
    tasks = kernel.event_loop().dispatcher.crew_of(kernel.current).tasks
    return OrderedSet(task for task in tasks if not task.done())


def _run(kernel: Kernel, runner: Any, coro: Any, *, context: contextvars.Context | None = None) -> Any:
    if sys.version_info >= (3, 14):
        if not inspect.isawaitable(coro):
            raise TypeError(f"a future, a coroutine or an awaitable was expected, got {coro!r}")
    elif not asyncio.iscoroutine(coro):
        raise ValueError(f"a coroutine was expected, got {coro!r}")
    if runner._context is None:
        runner._context = contextvars.copy_context()
    return kernel.event_loop().finish(coro, runner._context if context is None else context, runner)


def _close(kernel: Kernel, runner: object) -> None:
    if kernel.scheduler.halted:
        return
    loop = kernel.event_loop()
    tasks = loop.dispatcher.crew_of(kernel.current).tasks
    left = [task for task, strand in tasks.items() if strand.origin is runner]
    for task in left:
        task.cancel()
    if left:
        loop.finish(asyncio.wait(left))
