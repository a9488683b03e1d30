"""Real threads: started in a world, or older than it and handed work."""

from __future__ import annotations

import _thread
import gc
import sys
import threading
from collections.abc import Callable
from functools import partial
from itertools import islice
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.compat.threading_internals import waiters_of, work_of
from elsewhen.world.core.kernel import here
from elsewhen.world.core.sites import callers, is_ours, is_stdlib
from elsewhen.world.core.trace import Trace
from elsewhen.world.uncontrolled.seeing import Started, noticed, see_start, see_use, unwatched, watching

_CODE = (ModuleType, type, FunctionType, BuiltinFunctionType, FrameType, CodeType)
"""Everything can be reached through these."""
_DEEPEST = 7  # an attribute may be two steps: to the object's dict, and on
_WIDEST = 500


def patches() -> list[Patch]:
    return [
        _starting(threading.Thread, "start", _name_of),
        *(_starting(_thread, name, _name_of_function) for name in ["start_joinable_thread"] if hasattr(_thread, name)),
        noticed(threading.Condition, "notify", _notifying),
    ]


def executor_patches() -> list[Patch]:
    """A pool that is older than the world starts no thread in it."""
    pool = sys.modules["concurrent.futures.thread"].ThreadPoolExecutor
    return [_starting(pool, "submit", lambda *_: "ThreadPoolExecutor")]


def queue_patches() -> list[Patch]:
    return [noticed(sys.modules["queue"].Queue, "put", see_queue)]


def _starting(owner: object, name: str, describe: Callable[..., str]) -> Patch:
    return wrapped(owner, name, partial(seeing_starts, describe=describe))


def _name_of_function(function: object = None, *_: object) -> str:
    return str(getattr(function, "__name__", "unnamed"))


def seeing_starts(real: Callable[..., Any], describe: Callable[..., str] = _name_of_function) -> Callable[..., Any]:
    def start(*args: Any, **kwargs: Any) -> Any:
        if watching() is not None:
            _see(see_start, describe(*args))
        with unwatched():
            return real(*args, **kwargs)

    return start


def _see(see: Callable[[str, str], None], name: str) -> None:
    see(f"a real thread ({name})", f"thread {name}")
    if here.kernel is not None:
        here.kernel.state[Started].threads = True


def _notifying(condition: Any, *_: object, **__: object) -> None:
    """Waiters of the world's own are no locks."""
    if any(isinstance(waiter, _thread.LockType) for waiter in list(waiters_of(condition))):
        _see_holder_of(condition, "waiting")


def see_queue(queue: object, *_: object, **__: object) -> None:
    """Its consumer may be busy just now, so looking for waiters is not enough."""
    _see_holder_of(queue, None)


def _see_holder_of(thing: object, unnamed: str | None) -> None:
    kernel = watching()
    if kernel is None or (kernel.state[Started].threads and _has_nothing_to_add(kernel.trace)):
        return
    with unwatched():
        others = [each for each in threading.enumerate() if each is not threading.current_thread()]
    frames = sys._current_frames() if others else {}
    holders = [each for each in others if _holds(frames.get(each.ident or 0), thing)]
    for name in list(map(_name_of, holders)) or filter(None, [unnamed]):
        _see(see_use, name)


def _has_nothing_to_add(trace: Trace) -> bool:
    """Every thread is allowed, or one that is not has escaped already."""
    escapes = (each for each in list(trace.sightings.values()) if each.escape and each.is_allowed(["thread"]))
    return "thread" in trace.allowed or any(not each.is_allowed(trace.allowed) for each in escapes)


def _holds(innermost: FrameType | None, thing: object) -> bool:
    """Whether a stack's variables lead to a thing, through a few attributes or items."""
    level: list[object] = []
    for frame in callers(innermost):
        if not is_ours(frame.f_code.co_filename):
            names = () if is_stdlib(frame.f_code.co_filename) else frame.f_code.co_names  # `threading` lists them all
            level += [*frame.f_locals.values(), *map(frame.f_globals.get, names)]
    for _ in range(_DEEPEST):
        if any(each is thing for each in level):
            return True
        opened = {id(each): each for each in level if gc.is_tracked(each) and not issubclass(type(each), _CODE)}
        level = gc.get_referents(*islice(opened.values(), _WIDEST))[: 20 * _WIDEST]
    return False


def _name_of(thread: Any) -> str:
    """A thread's default name holds a counter, which would differ from world to world."""
    if not thread.name.startswith("Thread-"):
        return str(thread.name).rstrip("0123456789-_ ") or type(thread).__name__
    return str(getattr(work_of(thread), "__name__", type(thread).__name__))
