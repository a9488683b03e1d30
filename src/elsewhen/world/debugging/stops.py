"""A debugger inside a world. The code that it steps through is the world's; its prompt, clock and waits are real."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple

import attrs

from elsewhen.world.compat.outer_loop import outer_loop_aside
from elsewhen.world.compat.patching import Patch, wrapped
from elsewhen.world.compat.set_stars import set_trace
from elsewhen.world.core.errors import is_signal
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.real_thread import RealLocal
from elsewhen.world.core.sightings import Sighting
from elsewhen.world.core.sites import Site, callers, is_ours, is_stdlib
from elsewhen.world.core.strands import Aside
from elsewhen.world.interrupts import interrupts_forgotten
from elsewhen.world.threads.preemption import Preemption
from elsewhen.world.watchdog import move_into

_PASSED_OVER = Sighting("a breakpoint()", None, False, problem="stops only in a replay, so the search passed over it")
_NO_STEPPING = "This world uses world.preempt, so you can look here but not step."


class Place(NamedTuple):
    """What a debugger is to show."""

    site: Site
    name: str
    globals: dict[str, Any]
    locals: Mapping[str, Any]
    frame: FrameType | None = None
    """None if the code has not begun, as with the handler of a delivery."""

    @classmethod
    def of(cls, frame: FrameType) -> Place:
        code = frame.f_code
        return cls(Site(code.co_filename, frame.f_lineno), code.co_name, frame.f_globals, frame.f_locals, frame)


class Debuggers:
    """Those that were started in a world. A `breakpoint()` stops only in a world that has this in its state."""

    def __init__(self, kernel: Kernel) -> None:
        self.started: list[Any] = []
        self._tracer = sys.gettrace()
        kernel.on_finish.append(self.detach)
        kernel.resources.callback(self.detach)

    def detach(self) -> None:
        """Or they would go on to stop in the worlds that are run to explain this one."""
        for debugger in self.started:
            _detach(debugger)
        if self.started:
            set_trace(self._tracer)


@attrs.define
class _Stop:
    kernel: Kernel | None
    frame: FrameType | None
    stand_in: CodeType | None = None
    debugger: Any = None
    """Set once it has been given its first prompt."""
    is_due: bool = False
    """Whether it is to get that at its next event."""


class _Now(RealLocal):
    stop: _Stop | None = None
    """Set while a debugger is being started."""


_now = _Now()


def stop_at(kernel: Kernel | None, place: Place, *args: Any, **kwargs: Any) -> Any:
    """Call `sys.breakpointhook` as if from a place."""
    hook = sys.breakpointhook
    call = functools.partial(hook.real if isinstance(hook, _Hook) else hook, *args, **kwargs)
    # A hook looks at its caller, so that is a frame with the place's line and variables.
    source = "\n" * (place.site.line - 1) + "__breakpoint__()"
    code = compile(source, place.site.file, "eval", dont_inherit=True).replace(co_name=place.name)
    with _stopping(_Stop(kernel, place.frame, code)):
        return eval(code, place.globals, {**place.locals, "__breakpoint__": call})


def hook_patches() -> list[Patch]:
    return [wrapped(sys, "breakpointhook", _Hook)]


def bdb_patches() -> list[Patch]:
    """pdb, and the debuggers that build on it, can be put in the user's own frame and can step from there."""
    from bdb import Bdb

    return [wrapped(Bdb, "set_trace", _starting), wrapped(Bdb, "trace_dispatch", _dispatching)]


class _Hook:
    def __init__(self, real: Callable[..., Any]) -> None:
        self.real = real

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = here.kernel or here.served
        if _now.stop is not None:  # another hook has been put over this one, and calls it
            return self.real(*args, **kwargs)
        if kernel is None or Debuggers in kernel.state:
            return stop_at(kernel, Place.of(sys._getframe(1)), *args, **kwargs)
        kernel.trace.see(_PASSED_OVER)
        return None


def _starting(real: Callable[[Any, FrameType], None]) -> Callable[..., None]:
    """A debugger waits for its frame's next line, which a crash would never reach. So it is made to prompt at once."""

    def start(debugger: Any, frame: FrameType | None = None) -> None:
        frame = frame or sys._getframe(1)
        if (stop := _now.stop) is not None:
            stop.frame = stop.frame or frame
            _use_settrace(debugger)
            real(debugger, stop.frame)
            stop.is_due = True
            _cause_an_event()
        elif (kernel := here.kernel or here.served) is not None:  # as by `pdb.set_trace()`
            with _stopping(_Stop(kernel, frame)):
                start(debugger, frame)
        else:
            real(debugger, frame)

    return start


def _use_settrace(debugger: Any) -> None:
    """From Python 3.14 on, pdb uses `sys.monitoring` and heeds one `current_thread()`. A world has many."""
    if getattr(debugger, "backend", None) == "monitoring":
        debugger.stop_trace()
        debugger.backend, debugger.monitoring_tracer = "settrace", None


def _cause_an_event() -> None:
    pass


def _dispatching(real: Callable[[Any, FrameType, str, Any], Any]) -> Callable[..., Any]:
    def prompt(debugger: Any, stop: _Stop, frame: FrameType) -> None:
        stop.debugger, stop.is_due, _now.stop = debugger, False, None
        if stop.kernel is not None and Preemption in stop.kernel.state:
            print(_NO_STEPPING, file=getattr(debugger, "stdout", None) or sys.stderr)
        elif stop.kernel is not None:
            stop.kernel.state[Debuggers].started.append(debugger)
        try:
            real(debugger, frame, "line", None)
        finally:
            _now.stop = stop
        if frame.f_code is stop.stand_in and debugger.stopframe is frame and debugger.stoplineno != -1:
            debugger.set_step()  # a frame that stands in for another has no next line

    def dispatch(debugger: Any, frame: FrameType, event: str, argument: object) -> Any:
        if (stop := _now.stop) is not None:
            if stop.debugger is None and frame.f_code is stop.stand_in and event == "return":
                # One with a `set_trace` of its own, as pudb has, is first heard of as its caller returns.
                debugger.set_step()
                stop.is_due = True
            if stop.is_due:
                prompt(debugger, stop, stop.frame or frame)
            return None
        if _is_machinery(frame) and not debugger.break_anywhere(frame):
            return None
        if (kernel := here.kernel or here.served) is None:
            return real(debugger, frame, event, argument)
        with outside(kernel):
            return real(debugger, frame, event, argument)

    return dispatch


def _is_machinery(frame: FrameType) -> bool:
    """Whether this is our code, or the standard library at work for it."""
    files = (each.f_code.co_filename for each in callers(frame))
    return next((is_ours(file) for file in files if is_ours(file) or not is_stdlib(file)), False)


@contextmanager
def _stopping(stop: _Stop) -> Iterator[None]:
    outer, _now.stop = _now.stop, stop
    try:
        with ExitStack() as stack:
            if stop.kernel is not None:
                stop.kernel.state[Debuggers]  # which notes the tracer, before a debugger takes its place
                stack.enter_context(outside(stop.kernel))
                if Preemption in stop.kernel.state:
                    stack.enter_context(_tracing_restored(stop))
            yield
    finally:
        _now.stop = outer


@contextmanager
def outside(kernel: Kernel) -> Iterator[None]:
    """What is typed at the prompt is done by no process, so it passes no point. No hook is told of the change."""
    strands, inside, served, stopped = kernel.strands, here.kernel, here.served, here.stopped
    strand, life = strands.current, strands.life
    move_into(None)
    here.served, here.stopped = None, kernel
    try:
        with outer_loop_aside(), interrupts_forgotten():
            strands.current, strands.life = Aside(strand), None
            yield
    except BaseException as error:
        ending = _as_ending(error)
        kernel.scheduler.escape(ending)  # so that no `except` of the subject's can turn it into a verdict
        raise ending from ending.__cause__
    finally:
        strands.current, strands.life = strand, life
        move_into(inside)
        here.served, here.stopped = served, stopped


def _as_ending(error: BaseException) -> BaseException:
    from bdb import BdbQuit

    if is_signal(error):
        return error
    if isinstance(error, SystemExit):  # which is how pdb quits from Python 3.14 on
        return BdbQuit()
    ending = BdbQuit(f"the debugger raised {type(error).__name__}: {error}")
    ending.__cause__ = error
    return ending


@contextmanager
def _tracing_restored(stop: _Stop) -> Iterator[None]:
    """A thread has one tracer, and `world.preempt` needs it for its points."""
    tracer, tracers = sys.gettrace(), {each: each.f_trace for each in (*callers(sys._getframe()), *callers(stop.frame))}
    try:
        yield
    finally:
        if stop.debugger is not None:
            _detach(stop.debugger)
        for each, its_tracer in tracers.items():
            each.f_trace = its_tracer
        set_trace(tracer)


def _detach(debugger: Any) -> None:
    breaks, debugger.breaks = debugger.breaks, {}  # with none, continuing takes the tracer off
    try:
        debugger.set_continue()
    finally:
        debugger.breaks = breaks
