"""Which branches of the user's own code a world takes, and how often in one call."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
import os
import sys
import zlib
from collections.abc import Callable, Sized
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, Self

from elsewhen.search.learning.features import MOST_TURNS, OF_A_BRANCH, Feature, Worth, feature
from elsewhen.search.learning.monitoring import Follower, monitor
from elsewhen.world.compat.set_stars import is_watched, set_trace
from elsewhen.world.core.collector import collector
from elsewhen.world.core.sites import callers, is_stdlib, is_users

_MOST_INSTRUCTIONS = 300_000
"""Tracing is slow, so it ends here in a world that computes a great deal."""
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_passed_over: set[str] = set()


class Branches:
    """Traces the user's code while it is entered. A line is too coarse: `a and b` can fail in two ways."""

    def __init__(self, visits: Sized, *, may_monitor: bool = False) -> None:
        self.taken: dict[Feature, int] = {}
        """Each turn of each branch, and how many points had been passed by then."""
        self.instructions = 0
        """How often a trace function was called for the user's code."""
        self._left = _MOST_INSTRUCTIONS
        self._visits = visits
        self._may_monitor = may_monitor
        """That is quicker than a trace function, but does not make way for the one of `world.preempt`."""

    def __enter__(self) -> Self:
        self._stop = (self._may_monitor and monitor(_users_branches, self._follow)) or self._trace()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()

    def _follow(self, code: CodeType) -> Follower:
        branches, turns = _users_branches(code), dict[int, int]()

        def follower(offset: int) -> None:
            if self._left and not collector.running:  # its finalisers may be of an earlier world
                self._left -= 1
                if (branch := branches.get(offset)) is not None and (turn := turns.get(branch, 0)) < MOST_TURNS:
                    turns[branch] = turn + 1
                    reached = feature(Worth.TURN if turn else Worth.PLACE, (branch,), turn) | OF_A_BRANCH
                    self.taken.setdefault(reached, len(self._visits))

        return follower

    def _trace(self) -> Callable[[], None]:
        outer = sys.gettrace()
        sys._getframe().f_trace_opcodes = True  # Python 3.12 reports none unless some frame asked before `settrace`
        set_trace(self._on_call)
        return lambda: set_trace(outer)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if (file := frame.f_code.co_filename) in _passed_over:
            return None
        if not is_users(file):
            if not _is_debugger(file):
                _passed_over.add(file)
                return None
            for each in callers(frame):
                each.f_trace_lines, each.f_trace_opcodes = True, False
            return None
        if frame.f_trace is not None:  # a coroutine goes on
            return frame.f_trace
        if not self._left or not _users_branches(frame.f_code):
            return None
        follower = self._follow(frame.f_code)

        def on_instruction(frame: FrameType, event: str, argument: object) -> None:
            self.instructions += not collector.running
            if event == "opcode":
                follower(frame.f_lasti)
            if not self._left:
                frame.f_trace_opcodes = False

        frame.f_trace = on_instruction
        frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return on_instruction


def _users_branches(code: CodeType) -> dict[int, int]:
    return _branches_of(code, code.co_filename) if is_users(code.co_filename) else {}


def _is_debugger(file: str) -> bool:
    return os.path.basename(file) == "bdb.py" and is_stdlib(file)


@functools.lru_cache(maxsize=4096)
def _branches_of(code: CodeType, file: str) -> dict[int, int]:
    """Return a hash for each instruction that a jump may lead to or stop short of, by its offset.

    pytest rewrites a test's asserts in one process and not in its workers. So they are left out, and the hash is of the
    place in the source.
    """
    if is_watched(code):  # on Python 3.13, tracing its instructions would take them from the other watcher
        return {}
    asserts, branches = _lines_of_asserts(file), {}
    for before, after in pairwise(dis.get_instructions(code)):
        may_jump = before.opcode in _JUMPS or after.is_jump_target or _line_of(before) in asserts
        if may_jump and _line_of(after) is not None and _line_of(after) not in asserts:
            branches[after.offset] = zlib.crc32(ascii((file, code.co_qualname, after.positions)).encode())
    return branches


def _line_of(instruction: dis.Instruction) -> int | None:
    return None if instruction.positions is None else instruction.positions.lineno


@functools.cache
def _lines_of_asserts(file: str) -> frozenset[int]:
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:  # as in a template or a notebook's cell
        return frozenset()
    asserts = (node for node in nodes if isinstance(node, ast.Assert))
    return frozenset(line for node in asserts for line in range(node.lineno, (node.end_lineno or 0) + 1))
