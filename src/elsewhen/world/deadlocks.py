"""Telling a deadlock from a process that idles because its work is done, and saying who waits for what."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import attrs

from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.sites import Site, await_chain, awaiting_site, parked_site

if TYPE_CHECKING:
    from elsewhen.world.core.kernel import Kernel

_LIBRARIES = frozenset({"asyncio", "anyio", "threading", "queue", "concurrent"})
_OUR_LOCKS = "elsewhen.world.ambient.locks"
_MOST_LINES = 30

# Nobody waits like this for work to arrive. A bare `Semaphore.acquire` may be a signal: see `wants_permit`.
_NEVER_IDLE = (
    "Lock.acquire",
    "Lock.__aenter__",
    "Semaphore.__aenter__",
    "Semaphore.__enter__",
    "BoundedSemaphore.acquire",
    "CapacityLimiter.__aenter__",
    "Condition.__aenter__",
    "Condition.acquire",
    "Queue.put",
    "Queue.join",
    "Barrier.wait",
    "SendStream.send",
)


@attrs.define(eq=False)
class _Waiter:
    who: str
    life: Incarnation | None
    frames: list[FrameType]
    """Outermost first."""
    site: Site | None
    task: Any
    future: Any
    """What it awaits, if anything."""
    held_by: str = ""

    @functools.cached_property
    def call(self) -> tuple[str, Any]:
        """The library method that the user's code is waiting in, and its object."""
        found = "", None
        for frame in reversed(self.frames):
            module = frame.f_globals.get("__name__", "")
            if module.partition(".")[0] in _LIBRARIES or module == _OUR_LOCKS:
                owner, name = frame.f_locals.get("self"), frame.f_code.co_name
                kind = type(owner).__name__.removesuffix("Adapter")
                found = (name if owner is None else f"{kind[0].upper()}{kind[1:]}.{name}"), owner
            elif not module.startswith("elsewhen.world."):
                break
        return found

    @property
    def signal(self) -> object:
        """The event or bare future that it waits for, if any."""
        name, owner = self.call
        return owner if name.endswith("Event.wait") else None if name else self.future

    @property
    def wants_permit(self) -> bool:
        """Whether it waits for a semaphore that the same function releases, which makes it a limit and no signal."""
        if not self.call[0].endswith("Semaphore.acquire"):
            return False
        users = [frame.f_code for frame in self.frames if _is_users(frame)]
        return bool(users and _receivers(users[-1], "acquire") & _receivers(users[-1], "release"))

    def would_set(self) -> Iterator[object]:
        """Yield what its code looks as if it might set, once and for all, were it to go on."""
        for frame in self.frames:
            names = frame.f_code.co_names
            if _is_users(frame) and ("set" in names or "set_result" in names) and "clear" not in names:
                yield from (value for value in _within_reach(frame) if value is not self.signal)


def find_deadlock(kernel: Kernel) -> WorldFailure | None:
    """Judge a world whose subject is done. While any job is pending, it may yet wake the rest."""
    if any(map(kernel.scheduler.is_waiting, kernel.scheduler.queue)):
        return None
    waiters = _waiters(kernel)
    stuck = any(
        each.call[0].endswith(_NEVER_IDLE) or each.wants_permit or _holds_up_deliveries(each) for each in waiters
    )
    return _failure(waiters) if stuck or _has_cycle(waiters) else None


def describe_deadlock(kernel: Kernel) -> WorldFailure:
    """Explain a world in which the subject's own body waits, and nothing is left to do."""
    return _failure(_waiters(kernel))


def _waiters(kernel: Kernel) -> list[_Waiter]:
    waiters, blocked = [], set()
    strands = {} if kernel.loop is None else kernel.loop.dispatcher.strands
    for wait in kernel.waits:
        frames = _stack(wait.greenlet.gr_frame or sys._getframe())
        blocked.add(wait.strand)
        if id(wait.on) not in strands:  # one that waits for a task is represented by the task
            who = _who(wait.life, None if wait.strand is None else wait.strand.name)
            waiters.append(_Waiter(who, wait.life, frames, parked_site(frames[-1]), None, None))
            if holder := kernel.ambient.holders.get(wait.on):
                ended = "" if holder[1] is None or holder[1].alive else " since before it ended"
                waiters[-1].held_by = f", held by {_who(holder[1], None)}{ended},"
    for strand in strands.values():
        if strand not in blocked:
            task, life = strand.task, strand.crew.life
            frames = [frame for _, frame in await_chain(task.get_coro())]
            site = awaiting_site(task.get_coro())
            waiters.append(_Waiter(_who(life, strand.name), life, frames, site, task, task._fut_waiter))
    return [waiter for waiter in waiters if waiter.life is None or waiter.life.alive]


def _holds_up_deliveries(waiter: _Waiter) -> bool:
    life = waiter.life
    return life is not None and life.busy and any(delivery[0].active for delivery in life.inbox)


def _has_cycle(waiters: list[_Waiter]) -> bool:
    """The graph's nodes are the ids of waiters, and of the tasks and signals that link them."""
    graph: TopologicalSorter[int] = TopologicalSorter()
    signals = {id(waiter.signal) for waiter in waiters if waiter.signal is not None}
    for waiter in waiters:
        name, owner = waiter.call
        awaited = [waiter.signal, waiter.future, *getattr(waiter.future, "_children", ())]
        if name.startswith("TaskGroup."):
            awaited += owner._tasks
        graph.add(id(waiter), *(id(link) for link in awaited if link is not None))
        if waiter.task is not None:
            graph.add(id(waiter.task), id(waiter))
        for value in waiter.would_set() if signals else ():
            if id(value) in signals and not hasattr(value, "get_coro") and not hasattr(value, "_children"):
                graph.add(id(value), id(waiter))
    try:
        graph.prepare()
    except CycleError:
        return True
    return False


def _failure(waiters: list[_Waiter]) -> WorldFailure:
    names = {id(waiter.task): waiter.who for waiter in waiters if waiter.task is not None}
    lines = []
    for waiter in waiters[:_MOST_LINES]:
        call = waiter.call[0].replace("__aenter__", "acquire").replace("__enter__", "acquire")
        what = (
            f"in {call}()" if call else f"for {names.get(id(waiter.future), 'a future' if waiter.future else 'good')}"
        )
        source = f" at {waiter.site}: {waiter.site.source()}" if waiter.site else ""
        lines.append(f"  {waiter.who} waits {what}{waiter.held_by}{source}")
    if len(waiters) > _MOST_LINES:
        lines.append(f"  and {len(waiters) - _MOST_LINES:,} more")
    return WorldFailure("deadlock", "\n".join(["deadlock: nothing is left to run, but", *lines]))


def _who(life: Incarnation | None, strand: str | None) -> str:
    whose = "the subject" if life is None else f"process {life.name}"
    return whose if strand is None else f"{strand} of {whose}"


def _is_users(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return module.partition(".")[0] not in _LIBRARIES and not module.startswith("elsewhen.world.")


@functools.lru_cache(maxsize=256)
def _receivers(code: CodeType, method: str) -> set[object]:
    """Return the variables and attributes on which some code looks a method up."""
    steps = (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    return {
        before.argval[-1] if isinstance(before.argval, tuple) else before.argval  # one step can load two variables
        for before, step in itertools.pairwise(steps)
        if step.argval == method and step.opname in ("LOAD_ATTR", "LOAD_METHOD") and "LOAD" in before.opname
    }


def _within_reach(frame: FrameType) -> Iterator[object]:
    names = frame.f_code.co_names
    for value in [*frame.f_locals.values(), *(frame.f_globals[name] for name in names if name in frame.f_globals)]:
        yield value
        fields = getattr(value, "__dict__", {})
        yield from (fields[name] for name in names if name in fields)


def _stack(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]
