"""The `sync` points: where a thread can be put aside at a lock, an event, a queue, a start or a join."""

from __future__ import annotations

import functools
import linecache
from types import CodeType, FrameType

import attrs

from elsewhen.world.compat.threading_internals import LOCKS_BY_ADDRESS
from elsewhen.world.core.collector import collector
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.core.processes import IN_EFFECT, Incarnation
from elsewhen.world.core.sites import is_ours, is_stdlib, is_users
from elsewhen.world.core.waits import Wait
from elsewhen_stores.faults.kinds import SYNC, Operation

_PRIMITIVES = frozenset({"threading", "queue", "contextlib", "concurrent.futures._base", "concurrent.futures.thread"})
_STAND_INS = frozenset(
    {"elsewhen.world.uncontrolled.seeing", "elsewhen.world.compat.patching", "elsewhen.world.threads.futures"}
)
_LONGEST_LINE = 200
# Operations take no time, so a thread that spins would never let another run.
_FREE_POINTS = 1000
_SPIN_NS = 1_000_000

_AFTER = attrs.evolve(SYNC, doing="going on from `{event}` in {target}")
_START = attrs.evolve(SYNC, doing="the start of its thread {target}", target_is_shape=False)
_BRIEF = {each: attrs.evolve(each, is_brief=True) for each in (SYNC, _AFTER, _START)}


class SyncPoints:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.threaded: set[Incarnation | None] = set()
        """The lives that have started a thread. In any other, a library's own locks guard against nothing."""
        self.preempted: tuple[str, ...] = ()
        """Modules and packages, each with a dot at its end."""
        self._spins = 0
        self._spinner: object = None

    def before(self, caller: FrameType | None) -> None:
        self._visit(SYNC, caller)

    def after(self, caller: FrameType | None) -> None:
        """Once it has released a lock or woken a thread. Another may then go first."""
        self._visit(_AFTER, caller)

    def at_start(self, caller: FrameType | None) -> Operation:
        """Return the operation for the beginning of a thread that this caller starts."""
        frame = _initiator(caller)
        return _START if frame is not None and self._is_searched_fully(frame) else _BRIEF[_START]

    def is_preempted(self, frame: FrameType) -> bool:
        return f"{frame.f_globals.get('__name__')}.".startswith(self.preempted)

    def give_way(self, operation: Operation | None, frame: FrameType | None) -> None:
        """With no operation there is no point, and only a thread that spins gives way."""
        kernel = self._kernel
        if IN_EFFECT.get() or collector.running or kernel.scheduler.closed:
            return
        if operation is not None and frame is not None and not _is_importing(frame):
            kernel.points.give_way(operation, *_name(frame.f_code, frame.f_lineno))
        if kernel.strands.life in self.threaded and (cost_ns := self.cost_of_a_turn()) and kernel.scheduler.queue:
            Wait(kernel.waits).block(cost_ns)

    def cost_of_a_turn(self) -> int:
        """Return no time, until one life has taken very many in one instant."""
        turn = self._kernel.strands.life, self._kernel.scheduler.now_ns
        self._spins, self._spinner = (self._spins + 1 if turn == self._spinner else 0), turn
        return _SPIN_NS if self._spins > _FREE_POINTS else 0

    def _visit(self, operation: Operation, caller: FrameType | None) -> None:
        life = self._kernel.strands.life
        if life is not None:
            frame = _initiator(caller)
            if frame is not None and self._is_searched_fully(frame):
                self.give_way(operation, frame)
            elif life in self.threaded:
                self.give_way(frame and _BRIEF[operation], frame)

    def _is_searched_fully(self, frame: FrameType) -> bool:
        return is_users(frame.f_code.co_filename) or self.is_preempted(frame)


def _initiator(frame: FrameType | None) -> FrameType | None:
    """Return the frame that called a primitive, unless it is ours or the standard library's, such as `logging`."""
    while frame is not None and ((module := frame.f_globals.get("__name__")) in _PRIMITIVES or module in _STAND_INS):
        if frame.f_code.co_qualname.startswith(LOCKS_BY_ADDRESS):
            return None
        frame = frame.f_back
    return None if frame is None or is_ours(file := frame.f_code.co_filename) or is_stdlib(file) else frame


def _is_importing(frame: FrameType | None) -> bool:
    """Most imports happen in the first world alone, whose points would then be numbered differently."""
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


@functools.lru_cache(maxsize=4096)
def _name(code: CodeType, line: int) -> tuple[str, str]:
    """By function and text, so that a draw survives edits elsewhere in the file."""
    linecache.checkcache(code.co_filename)
    text = linecache.getline(code.co_filename, line).strip()[:_LONGEST_LINE]
    return code.co_qualname.replace(".<locals>", ""), text or f"line {line - code.co_firstlineno + 1}"
