"""The error of a failed world, with only the user's frames in it."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType, TracebackType

from elsewhen.world.core.errors import WorldFailure
from elsewhen.world.core.sites import is_ours
from elsewhen.world.run import Run
from elsewhen_files.hints import printable
from elsewhen_invariants import Outcome


@contextmanager
def catching_frame(function: object) -> Iterator[list[FrameType]]:
    """Yield a list that gets the function's frame when it is next called. A frame that is held keeps its variables."""
    frames: list[FrameType] = []
    code = getattr(function, "__code__", None)

    def watch(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code is code:
            frames.append(frame)
            sys.setprofile(None)

    if code is not None and sys.getprofile() is None:  # a real profiler is left alone
        sys.setprofile(watch)
    try:
        yield frames
    finally:
        if sys.getprofile() is watch:
            sys.setprofile(None)


def users_error(run: Run, test_frames: Sequence[FrameType]) -> BaseException:
    """Return what the subject raised, or else an `AssertionError` in the test's frame, where a debugger can land."""
    error = run.error
    if error is not None and not isinstance(error, WorldFailure):
        _hide_our_frames(error)
        # Raised as it is, a SystemExit or a CancelledError would end the runner and not fail the test.
        if isinstance(error, Exception) or run.verdicts[0].invariant == "assertion":
            return error
    verdict = next(verdict for verdict in run.verdicts if verdict.outcome is Outcome.FAIL)
    failure = AssertionError(printable(f"{verdict.invariant}: {verdict.explanation}"))
    if not isinstance(error, WorldFailure):
        failure.__cause__ = error
    for frame in test_frames:
        failure.__traceback__ = TracebackType(None, frame, frame.f_lasti, frame.f_lineno)
    return failure


def _hide_our_frames(first: BaseException) -> None:
    waiting: list[BaseException | None] = [first]
    seen = set()
    while waiting:
        error = waiting.pop()
        if error is not None and id(error) not in seen:
            seen.add(id(error))
            error.with_traceback(_without_ours(error.__traceback__))
            waiting += [error.__cause__, error.__context__]
            waiting += error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def _without_ours(traceback: TracebackType | None) -> TracebackType | None:
    entries = []
    while traceback is not None:
        if not is_ours(traceback.tb_frame.f_code.co_filename):
            entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
