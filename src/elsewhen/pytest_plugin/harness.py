"""What a test's runner adds to a search. This is the plain form, for a test that is simply called."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from elsewhen.marks import Marks, Pin
from elsewhen.report.muting import muted
from elsewhen.report.story import Repeating
from elsewhen.search.results.reports import Report
from elsewhen.world.run import Run
from elsewhen.world.setup import Subject
from elsewhen_stores.faults.draws import FaultDraw

ATTACHED: dict[Marks, Harness] = {}
"""The tests that pytest is running now."""


class Harness:
    keywords: Mapping[str, Any] = {}
    """They outrank those of `@ew.test`."""
    draws: tuple[FaultDraw, ...] | None = None
    """Run these in place of pins and search."""
    remembered: Sequence[Pin] = ()
    """The failures of an earlier run."""
    repeating = Repeating()

    def around(self, subject: Subject) -> Subject:
        """Add whatever must happen before each world."""
        return subject

    @contextmanager
    def quiet(self) -> Iterator[Callable[[], None]]:
        """Mute the subject, as `muted` does."""
        with muted() as repeat_warnings:
            yield repeat_warnings

    @contextmanager
    def progress(self, budget: int | None) -> Iterator[Callable[[int, int], None] | None]:
        yield None

    def excuses(self, pin: Pin, run: Run) -> bool:
        """Take note of a pin's world or a replayed one, and say if it may be let off for being stale."""
        return False

    def searched(self, report: Report, tried: Sequence[Pin]) -> None:
        """Take note of a search, and of which remembered failures it tried."""

    def told(self, error: BaseException, story: str) -> BaseException:
        """Attach a story to the error that ends the test."""
        vars(error).setdefault("__notes__", []).append(story)  # `add_note` fails on a frozen error
        return error

    def undecided(self, message: str) -> BaseException:
        """Return the error for a test that has nothing to show but this message."""
        return AssertionError(message)
