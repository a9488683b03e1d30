"""`world.preempt`: a `line` point before each line of some modules."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from types import FrameType, ModuleType
from typing import Any

from elsewhen.world.compat.set_stars import set_trace
from elsewhen.world.core.kernel import Kernel, here
from elsewhen.world.core.sites import is_ours
from elsewhen.world.threads.points import SyncPoints
from elsewhen_spi import InputError
from elsewhen_stores.faults.kinds import LINE

_LINES_A_STEP = 10


class Preemption:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._points = kernel.state[SyncPoints]
        self._lines = 0
        self._tracer = self._on_call
        outer = sys.gettrace()
        kernel.on_unwind.append(lambda: set_trace(outer))
        set_trace(self._tracer)

    def add(self, module: object) -> None:
        name = module.__name__ if isinstance(module, ModuleType) else module
        if not isinstance(name, str) or not all(map(str.isidentifier, name.split("."))):
            raise InputError(f"world.preempt takes modules or their names, not {module!r}")
        top = name.partition(".")[0]
        if name not in sys.modules and top not in sys.modules and find_spec(top) is None:
            raise InputError(f"world.preempt({name!r}): there is no such module")
        self._points.preempted += (f"{name}.",)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        is_traced = not is_ours(frame.f_code.co_filename) and self._points.is_preempted(frame)
        return self._on_line if is_traced and self._kernel.strands.life is not None else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        kernel = self._kernel
        if event == "line" and here.kernel is kernel and kernel.strands.life is not None:
            self._lines += 1
            kernel.scheduler.steps_left += self._lines % _LINES_A_STEP != 0
            sys.call_tracing(self._give_way, (frame,))  # or no other greenlet would be traced meanwhile
        return self._on_line

    def _give_way(self, frame: FrameType) -> None:
        if sys.version_info < (3, 12):
            sys.settrace(self._tracer)  # `call_tracing` alone does not switch it on again there
        self._points.give_way(LINE, frame)
