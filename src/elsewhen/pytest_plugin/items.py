"""A test that pytest is running: its options, its cache, its captured output, and its line in the summary."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from elsewhen.marks import Pin, marks_of
from elsewhen.pytest_plugin.artifacts import Artifacts
from elsewhen.pytest_plugin.failure_cache import FailureCache
from elsewhen.pytest_plugin.subtests import as_subtest
from elsewhen.pytest_plugin.trials import ATTACHED, Harness
from elsewhen.report.muting import muted
from elsewhen.report.progress import showing_progress
from elsewhen.report.record import read_draw_source
from elsewhen.report.runners import stop_words, with_option
from elsewhen.report.shell import as_operand, command_line, inline_draws
from elsewhen.report.story import Repeating, tell
from elsewhen.search.planning.settings import Settings
from elsewhen.search.results.reports import Report, counted
from elsewhen.world.core.trace import Firing
from elsewhen.world.debugging.watching import Announce
from elsewhen.world.run import Run
from elsewhen.world.setup import Subject
from elsewhen.world.world import World
from elsewhen_files.hints import printable
from elsewhen_invariants import Outcome
from elsewhen_spi import InputError
from elsewhen_stores.backends import store_factory
from elsewhen_stores.faults.draws import FaultDraw

_CAPTURES = ("capsys", "capsysbinary", "capteesys", "capfd", "capfdbinary")
_SUBTESTS = ("_pytest.subtests", "pytest_subtests", "pytest_subtests.plugin")
_STOPPED = "{:,} stopped early (to run those worlds and no fewer, add --elsewhen-stop-after={})"
_HYPOTHESIS_SETTINGS = "_hypothesis_internal_use_settings"


class Options(NamedTuple):
    """The `--elsewhen-*` options."""

    keywords: Mapping[str, Any]
    draws: tuple[FaultDraw, ...] | None
    debug: bool
    artifacts: Path | None


def read_options(given: Mapping[str, Any], start: Path) -> Options:
    """`start` is the folder that pytest was started in, which a test may leave."""
    keywords: dict[str, Any] = {}
    draws = artifacts = None
    for name, value in given.items():
        try:
            if name in ("budget", "time_limit", "stop_after", "workers"):
                Settings(rates={}, possible_rates={}, **{name: value})
            elif name == "artifacts":
                artifacts = _folder(value, start)
            elif name == "store":
                store_factory(value)
            elif name == "replay":
                draws, keywords = read_draw_source(value)
        except InputError as error:
            raise pytest.UsageError(printable(f"--elsewhen-{name.replace('_', '-')}: {error}")) from None
    keywords |= {name: value for name, value in given.items() if name not in ("replay", "debug", "artifacts")}
    if "stop_after" in given:  # on a slower machine, the limit would end the repeat too soon
        keywords["time_limit"] = None
    return Options(keywords, draws, "debug" in given, artifacts)


def _folder(text: str, start: Path) -> Path:
    folder = start / os.path.expanduser(text)  # a shell leaves the tilde in --option=~/x alone
    if not text.strip() or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{text!r} is not a folder")
    return folder


class ItemHarness(Harness):
    def __init__(self, item: pytest.Function, options: Options, *, is_alone: bool) -> None:
        marks = marks_of(item.function)
        assert marks is not None
        path = os.path.relpath(item.path, item.config.invocation_params.dir)
        self._selector = f"{as_operand(path)}::{item.nodeid.partition('::')[2]}"
        self.name = printable(self._selector)
        self.keywords, self.draws, self._debugs, folder = options
        self._artifacts = None if folder is None else Artifacts(folder, item.nodeid, item.config.invocation_params.dir)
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
        self._stops: list[int] = []
        self._fired: list[Pin] = []
        self._stale: dict[Pin, str] = {}
        self._told: tuple[BaseException, str] | None = None

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Serve the test for as long as the block lasts. Under Hypothesis, that is many searches."""
        if settings := getattr(self._item.function, _HYPOTHESIS_SETTINGS, None):
            # Its deadline is meant for one run of an example, and here an example is a whole search.
            setattr(self._item.function, _HYPOTHESIS_SETTINGS, type(settings)(settings, deadline=None))
        if self._artifacts is not None:
            self._artifacts.clear()
        subtests = self._item.funcargs.get("subtests")
        ATTACHED[self._marks] = self
        try:
            with as_subtest(subtests, "test") if type(subtests).__module__ in _SUBTESTS else nullcontext():
                yield
        finally:
            del ATTACHED[self._marks]
            self._cache.keep(self._to_remember)

    @property
    def line(self) -> str | None:
        """What a pass comes to."""
        if self._searches > 1:
            summary = f"PASS: {counted(self._worlds, 'world')} over {counted(self._searches, 'example')}"
            stops = [_STOPPED.format(len(self._stops), max(self._stops))] if self._stops else []
            summary = "; ".join([summary, *stops, *self._notes])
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

    def is_shown(self) -> bool:
        """Hypothesis fails many examples on its way to the one that it reports."""
        if not self._has_examples:
            return True
        from hypothesis.control import current_build_context, currently_in_test_context

        return not currently_in_test_context() or current_build_context().is_final

    def announcer(self) -> Announce | None:
        return self._announce if self._debugs else None

    def _announce(self, firing: Firing) -> None:
        capture = self._item.config.pluginmanager.get_plugin("capturemanager")
        with nullcontext() if capture is None else capture.global_and_fixture_disabled():
            print(f"\n{stop_words(firing)}", end="", flush=True)

    def save(self, found: Report | Run, subject: Subject, keywords: Mapping[str, Any]) -> list[str]:
        if self._artifacts is None or not self.is_shown():
            return []
        from elsewhen.report.page.cases import Origin

        origin = Origin(name=self.name, subject=subject, keywords=keywords, repeating=self.repeating)
        with self.quiet():
            return self._artifacts.write(found, origin)

    def worded(self, text: str, report: Report) -> str:
        return with_option(text, report, "--elsewhen-")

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
        self._summary = printable(self.worded(report.summary, report))
        self._notes |= dict.fromkeys(map(printable, report.notes))
        if report.stopped_after is not None:
            self._stops.append(report.stopped_after)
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
