"""A test that pytest is running: its options, its cache, its captured output, and its line in the summary."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple

import pytest

from elsewhen.marks import Pin, marks_of
from elsewhen.pytest_plugin.failure_cache import FailureCache
from elsewhen.pytest_plugin.trials import ATTACHED, Harness
from elsewhen.report.muting import muted
from elsewhen.report.progress import showing_progress
from elsewhen.report.record import read_draw_source
from elsewhen.report.shell import as_operand, command_line, inline_draws
from elsewhen.report.story import Repeating, tell
from elsewhen.search.results.reports import Report, counted
from elsewhen.world.run import Run
from elsewhen.world.setup import Subject, check_integer
from elsewhen.world.world import World
from elsewhen_files.hints import printable
from elsewhen_invariants import Outcome
from elsewhen_spi import InputError
from elsewhen_stores.backends import store_factory
from elsewhen_stores.faults.draws import FaultDraw

_CAPTURES = ("capsys", "capsysbinary", "capteesys", "capfd", "capfdbinary")
_HYPOTHESIS_SETTINGS = "_hypothesis_internal_use_settings"


class Options(NamedTuple):
    """The `--elsewhen-*` options, as the fields of a `Harness`."""

    keywords: Mapping[str, Any]
    draws: tuple[FaultDraw, ...] | None


def read_options(given: Mapping[str, Any]) -> Options:
    keywords: dict[str, int] = {}
    draws = None
    for name, value in given.items():
        try:
            if name == "budget":
                check_integer(name, value, 1)
            elif name == "store":
                store_factory(value)
            elif name == "replay":
                draws, keywords = read_draw_source(value)
        except InputError as error:
            raise pytest.UsageError(printable(f"--elsewhen-{name}: {error}")) from None
    return Options(keywords | {name: value for name, value in given.items() if name != "replay"}, draws)


class ItemHarness(Harness):
    def __init__(self, item: pytest.Function, options: Options, *, is_alone: bool) -> None:
        marks = marks_of(item.function)
        assert marks is not None
        path = os.path.relpath(item.path, item.config.invocation_params.dir)
        self._selector = f"{as_operand(path)}::{item.nodeid.partition('::')[2]}"
        self.name = printable(self._selector)
        self.keywords, self.draws = options
        self.repeating = Repeating(self._command)
        self.replayed = False
        self.interruption: str | None = None
        self._item = item
        self._marks = marks
        self._is_alone = is_alone
        self._has_examples = hasattr(item.function, "hypothesis")
        self._cache = FailureCache(item)
        self.remembered = self._cache.failures
        self._to_remember: Sequence[Pin] = self.remembered
        self._has_failed = False
        self._searches = self._worlds = 0
        self._summary = ""
        self._notes: dict[str, None] = {}
        self._fired: list[Pin] = []
        self._stale: dict[Pin, str] = {}
        self._told: tuple[BaseException, str] | None = None

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Serve the test for as long as the block lasts. Under Hypothesis, that is many searches."""
        if settings := getattr(self._item.function, _HYPOTHESIS_SETTINGS, None):
            # Its deadline is meant for one run of an example, and here an example is a whole search.
            setattr(self._item.function, _HYPOTHESIS_SETTINGS, type(settings)(settings, deadline=None))
        ATTACHED[self._marks] = self
        try:
            yield
        finally:
            del ATTACHED[self._marks]
            self._cache.keep(self._to_remember)

    @property
    def line(self) -> str | None:
        """What a pass comes to."""
        if self._searches > 1:
            summary = f"PASS: {counted(self._worlds, 'world')} over {counted(self._searches, 'example')}"
            summary = "; ".join([summary, *self._notes])
        else:
            summary = self._summary
        pins = f"; {counted(len(self._fired), 'pin')} held" if self._fired and self.draws is None else ""
        store = f"; on {self.keywords['store']}" if "store" in self.keywords else ""
        return f"{self.name} {summary}{pins}{store}" if summary else None

    def check_fired(self) -> None:
        """Once the test has passed: deal with draws that were let off for being stale, and then never fired."""
        __tracebackhide__ = True
        for pin, story in self._stale.items():
            if pin not in self._fired:
                if self.draws is not None and not self.replayed and not self._is_alone:
                    pytest.skip("none of the draws of --elsewhen-replay fires in this test")
                raise self.undecided(story)

    def take_story(self) -> str | None:
        """Take the story off its error, to be a section of its own, where no line of it starts with `E`."""
        if self._told is None:
            return None
        error, story = self._told
        error.__notes__ = [note for note in error.__notes__ if note != story]
        return story

    def around(self, subject: Subject) -> Subject:
        """A fixture that captures output holds that of one world at a time."""
        fixtures = self._item.funcargs
        resets = [getattr(fixtures[name], "readouterr") for name in _CAPTURES if name in fixtures]  # noqa: B009
        resets += [getattr(fixtures[name], "clear") for name in ("caplog", "recwarn") if name in fixtures]  # noqa: B009

        @functools.wraps(subject)
        def afresh(world: World) -> object:
            for reset in resets:
                reset()
            return subject(world)

        return afresh if resets else subject

    def quiet(self) -> AbstractContextManager[Callable[[], None]]:
        fixtures = self._item.funcargs
        heard = ["prints"] * any(name in fixtures for name in _CAPTURES) + ["warnings"] * ("recwarn" in fixtures)
        listening = getattr(fixtures.get("caplog"), "handler", None)
        pytests = [each for each in logging.root.handlers if type(each).__module__ == "_pytest.logging"]
        return muted(heard=heard, handlers=[each for each in pytests if each is not listening])

    @contextmanager
    def progress(self, budget: int | None) -> Iterator[Callable[[int, int], None] | None]:
        config = self._item.config
        if hasattr(config, "workerinput") or sys.__stderr__ is None:
            yield None
            return
        capture = config.pluginmanager.get_plugin("capturemanager")
        with ExitStack() as stack:
            with nullcontext() if capture is None else capture.global_and_fixture_disabled():
                show = stack.enter_context(showing_progress(sys.__stderr__, self._item.name, budget, mid_line=True))
            yield show

    def excuses(self, pin: Pin, run: Run) -> bool:
        """Draws need not fit every example, nor a replay every test; `check_fired` has the last word."""
        if self.draws is not None and (run.draws or not pin.draws):
            self.replayed = True
        if not run.unapplied:
            self._fired += [pin] * (pin not in self._fired)
            self._summary = tell(run) if self.draws is not None and run.ok else self._summary
            return False
        is_elsewhere = self.draws is not None and not run.draws and not self._is_alone
        if run.outcome is Outcome.UNKNOWN and (self._has_examples or is_elsewhere):
            self._stale[pin] = tell(run)
            return True
        return False

    def searched(self, report: Report, tried: Sequence[Pin]) -> None:
        self._searches += 1
        self._worlds += report.worlds
        self._summary = printable(report.summary)
        self._notes |= dict.fromkeys(map(printable, report.notes))
        if report.failures:
            self._has_failed = True
            # Draws that kill the process are not for trying first.
            found = [Pin(each.draws, each.seed) for each in report.failures if each.draws and each.run is not None]
            self._to_remember = found or self.remembered
        elif report.ok and not self._has_failed:
            self._to_remember = [pin for pin in self.remembered if pin not in tried]

    def told(self, error: BaseException, story: str) -> BaseException:
        if isinstance(error, KeyboardInterrupt):
            self.interruption = story
            return error
        self._told = error, story
        return super().told(error, story)

    def undecided(self, message: str) -> BaseException:
        return pytest.fail.Exception(message, pytrace=False)

    def _command(self, draws: Sequence[FaultDraw], seed: int) -> str:
        words = [f"--elsewhen-replay={inline_draws(draws)}"]
        words += [f"--elsewhen-seed={seed}"] if seed != self._marks.keywords.get("seed", 0) else []
        words += [f"--elsewhen-store={self.keywords['store']}"] if "store" in self.keywords else []
        # `python -m pytest` puts the current folder on the import path, which the test may rely on.
        return command_line("pytest", self._selector, *words, as_module=os.path.basename(sys.argv[0]) == "__main__.py")
