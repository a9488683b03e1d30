"""Finding the user's code that a fault strikes."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FrameType, FunctionType
from typing import Any

from greenlet import getcurrent, greenlet

from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import Incarnation
from elsewhen.world.core.sites import Site, await_chain, callers, is_ours, is_stdlib, is_users
from elsewhen.world.core.trace import Firing
from elsewhen.world.debugging.stops import Place
from elsewhen.world.events.subscriptions import Subscriptions
from elsewhen_spi.values import as_record


def place_of(kernel: Kernel, firing: Firing, site: object) -> Place:
    """`site` is what the point was given: a handler's line, a coroutine that is about to go on, or None."""
    life = kernel.strands.life
    assert life is not None
    if isinstance(site, Site) and (handler := _handler(kernel, life, firing, site)) is not None:
        return handler
    stacks = [running_stack() if site is None or isinstance(site, Site) else _awaiting(site), *_waiting(kernel, life)]
    for fits in (is_users, _is_packages):
        for stack in stacks:
            if frame := next((each for each in stack if fits(each.f_code.co_filename)), None):
                return Place.of(frame)
    return Place(Site(f"<process {life.name}>", 1), life.name, {}, {"args": life.process.args})


def _is_packages(file: str) -> bool:
    return not is_ours(file) and not is_stdlib(file)


def running_stack() -> list[FrameType]:
    return _stack_from(sys._getframe(), getcurrent())


def _stack_from(frame: FrameType | None, runner: greenlet) -> list[FrameType]:
    """A library may do the work in a greenlet of its own, as SQLAlchemy does for async code."""
    frames = list(callers(frame))
    while frames and not is_ours(frames[-1].f_code.co_filename) and runner.parent is not None:
        runner = runner.parent
        frames += callers(runner.gr_frame)
    return frames


def _awaiting(coroutine: object) -> list[FrameType]:
    return [frame for _, frame in reversed(await_chain(coroutine))]


def _waiting(kernel: Kernel, life: Incarnation) -> Iterable[list[FrameType]]:
    """Return the stacks of a process's other threads and tasks, from the one that ran last."""
    parked = kernel.strands.parked.items()
    stacks = [(strand, _stack_from(each.gr_frame, each)) for each, strand in parked if strand.life is life]
    tasks = () if kernel.runtime is None else kernel.runtime.tasks()
    stacks += [(strand, _awaiting(task.get_coro())) for strand, task, _ in tasks if strand.life is life]
    last = {turn.strand: at for at, turn in enumerate(kernel.trace.turns or ()) if turn.process == life.name}
    return [stack for _, stack in sorted(stacks, key=lambda each: -last.get(each[0].name, -1))]


def _handler(kernel: Kernel, life: Incarnation, firing: Firing, site: Site) -> Place | None:
    """A delivery is struck before its handler begins, so show what that would begin with."""
    feeds = kernel.state[Subscriptions].mailbox(life).feeds
    handler = next((feed.handler for feed in feeds if feed.site is site), None)
    if firing.point.row is None:
        return None
    record = as_record(firing.point.row)
    for function, args, kwargs in _functions_in(handler):
        if Site(function.__code__.co_filename, function.__code__.co_firstlineno) == site:
            variables = dict(_closed_over(function))
            with suppress(TypeError):
                variables |= inspect.signature(function, follow_wrapped=False).bind(*args, record, **kwargs).arguments
            return Place(site, function.__name__, function.__globals__, variables)
    return Place(site, "<subscription>", {}, {"record": record})


def _functions_in(handler: Any) -> Iterator[tuple[FunctionType, tuple[Any, ...], dict[str, Any]]]:
    """Yield the function behind a handler, with the arguments that it has been given already."""
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}
    while isinstance(handler, functools.partial) or inspect.ismethod(handler):
        if isinstance(handler, functools.partial):
            handler, args, kwargs = handler.func, (*handler.args, *args), handler.keywords | kwargs
        else:
            handler, args = handler.__func__, (handler.__self__, *args)
    if isinstance(handler, FunctionType) and is_ours(handler.__code__.co_filename):
        for _, inner in _closed_over(handler):  # we wrap a handler that is to run on a loop
            yield from _functions_in(inner)
    elif isinstance(handler, FunctionType):
        yield handler, args, kwargs


def _closed_over(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            yield name, cell.cell_contents
