"""One call of a decorated test: its pins, then its search, and the error that comes of them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any

import attrs

from elsewhen.marks import Marks, Pin
from elsewhen.pytest_plugin.subtests import as_subtest, is_test_case
from elsewhen.pytest_plugin.tracebacks import catching_frame, users_error
from elsewhen.report.muting import muted
from elsewhen.report.story import Repeating, quiet_diagnosis, tell
from elsewhen.search.api import prepare
from elsewhen.search.planning.settings import rates_for
from elsewhen.search.results.reports import NOT_DETERMINISTIC, Interrupted, Report, failure_in
from elsewhen.search.search import Hooks
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.debugging.watching import Announce, unseen_replays
from elsewhen.world.replay import replay_announcing, replay_calm
from elsewhen.world.run import Run, keep
from elsewhen.world.setup import ASSERTS_ARE_OFF, Subject, skips_asserts
from elsewhen_files.hints import printable
from elsewhen_invariants import Outcome
from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.kinds import KINDS

ATTACHED: dict[Marks, Harness] = {}
"""The tests that pytest is running now."""
_OF_ONE_WORLD = ("invariants", "store", "max_steps")
_FIXTURE_ADVICE = (
    "All the worlds of a test share its fixtures ({names}). Make whatever a world changes inside the test,"
    " as in world.enter(tempfile.TemporaryDirectory())."
)
_STALE_ADVICE = "This pin no longer fits the code. Delete it, or replace it with one that the search finds."


class Harness:
    """What a test's runner adds to a search. This plain one is for a test that is called without pytest."""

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

    def quiet(self) -> AbstractContextManager[Callable[[], None]]:
        return muted()

    def progress(self, budget: int | None) -> AbstractContextManager[Callable[[int, int], None] | None]:
        return nullcontext()

    def is_shown(self) -> bool:
        """Whether the user will see a failure of this call."""
        return True

    def announcer(self) -> Announce | None:
        """If the debugger is to stop at faults, return what tells of each."""
        return None

    def save(self, found: Report | Run, subject: Subject, keywords: Mapping[str, Any]) -> list[str]:
        """Keep what made the test fail, and return lines that say where."""
        return []

    def worded(self, text: str, report: Report) -> str:
        """Put the runner's own options into the text of a report."""
        return text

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


class Trial:
    def __init__(self, marks: Marks, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._marks = marks
        self._harness = ATTACHED.get(marks) or Harness()
        self._args, self._fixtures = args, kwargs
        self._subject = self._harness.around(marks.subject(args, kwargs))
        self._keywords = {**marks.keywords, **self._harness.keywords}
        self._shaping = {name: value for name, value in self._keywords.items() if name in _OF_ONE_WORLD}

    def run(self) -> BaseException | None:
        """Return the error that the test should raise, if any."""
        with ExitStack() as stack:
            for case in filter(is_test_case, self._args[:1]):
                stack.enter_context(as_subtest(case, "subTest"))
            return self._run()

    def _run(self) -> BaseException | None:
        if skips_asserts(self._marks.function):
            return self._harness.undecided(f"{Outcome.UNKNOWN}: {ASSERTS_ARE_OFF}")
        if self._harness.draws is not None:
            return self._try_pin(Pin(self._harness.draws, self._keywords.get("seed", 0)), is_replay=True)
        for pin in self._marks.pins:
            if (error := self._try_pin(pin, is_replay=False)) is not None:
                return error
        try:
            report = self._search()
        except Interrupted as interrupt:
            self._harness.searched(interrupt.report, ())
            return self._harness.told(KeyboardInterrupt(), self._story(interrupt.report))
        if report.ok:
            return None
        quiet_diagnosis(next(iter(report.failures), None), self._harness.quiet)
        story = self._story(report)
        if self._fixtures and any(cause.startswith(NOT_DETERMINISTIC) for cause in report.causes):
            story += "\n" + printable(_FIXTURE_ADVICE.format(names=", ".join(self._fixtures)))
        story = self._saving(report, story)
        if report.failures and report.failures[0].run is not None:
            return self._failure(report.failures[0].run, story)
        return self._harness.undecided(story)

    def _story(self, report: Report) -> str:
        return self._harness.worded(tell(report, repeating=self._harness.repeating), report)

    def _saving(self, found: Report | Run, story: str) -> str:
        return "\n".join([story, *self._harness.save(found, self._subject, self._shaping)])

    def _try_pin(self, pin: Pin, *, is_replay: bool) -> BaseException | None:
        """A pin is heard only if it fails. A replay was asked for, so it always is."""
        if is_replay:
            with catching_frame(inspect.unwrap(self._marks.function)) as frames:
                run = self._replay(*pin, self._harness.announcer())
        else:
            with self._harness.quiet():
                run = self._replay(*pin)
        if self._harness.excuses(pin, run) or run.ok:
            return None
        if run.outcome is Outcome.UNKNOWN:
            advice = f"\n{_STALE_ADVICE}" if run.unapplied and not is_replay else ""
            return self._harness.undecided(self._saving(run, tell(run) + advice))
        with self._harness.quiet():
            calm = replay_calm(self._subject, run, self._shaping | {"seed": pin.seed}) if pin.draws else None
        quiet_diagnosis(failure_in(run), self._harness.quiet)
        story = tell(run, calm=calm, repeating=self._harness.repeating._replace(pin=is_replay))
        story = self._saving(run, story)
        if is_replay:
            return self._harness.told(users_error(run, frames), story)
        return self._failure(run, f"A pinned failure is back.\n{story}")

    def _search(self) -> Report:
        """Search, starting with what failed last time. Such a failure keeps its seed unless another was asked for."""
        seed, harness = self._keywords.get("seed", 0), self._harness
        kinds, most = rates_for(self._subject, self._keywords.get("faults"), KINDS), self._keywords.get("max_faults")
        fitting = [
            pin
            for pin in harness.remembered
            if all(draw.kind in kinds for draw in pin.draws) and (most is None or len(pin.draws) <= most)
        ]
        first = [pin.draws for pin in fitting]
        earlier_seed = fitting[0].seed if fitting and "seed" not in harness.keywords else seed
        # A count of worlds must repeat a search whatever the cache holds by then.
        is_counted = any(self._keywords.get(name) is not None for name in ("time_limit", "stop_after"))
        with harness.progress(self._keywords.get("budget")) as progress, harness.quiet() as repeat_warnings:
            report = None
            if earlier_seed != seed or (first and is_counted):
                report = self._explore(self._keywords | {"seed": earlier_seed}, Hooks(first=first, only_first=True))
            if report is None or not report.failures:
                report = self._explore(self._keywords, Hooks(first=() if is_counted else first, progress=progress))
        harness.searched(report, [pin for pin in harness.remembered if pin.seed == earlier_seed or pin not in fitting])
        if report.ok:
            repeat_warnings()
        return report

    def _explore(self, keywords: Mapping[str, Any], hooks: Hooks) -> Report:
        """The option `workers` is for a whole suite, whose tests were not written to be sent to a new interpreter."""
        hooks = attrs.evolve(hooks, needs_copies="workers" in self._harness.keywords)
        return prepare(self._subject, **keywords).run(hooks)

    def _failure(self, run: Run, story: str) -> BaseException:
        """Run the world once more, aloud, so that the output and the frames that the user sees are its own."""
        heard = nullcontext() if self._harness.is_shown() else unseen_replays()
        with catching_frame(inspect.unwrap(self._marks.function)) as frames, heard:
            again = self._replay(run.draws, run.seed, self._harness.announcer())
        same = again.digest == run.digest and again.outcome is Outcome.FAIL
        return self._harness.told(users_error(again, frames) if same else users_error(run, []), story)

    def _replay(self, draws: Sequence[FaultDraw], seed: int, announce: Announce | None = None) -> Run:
        run = replay_announcing(announce, self._subject, draws, seed, **self._shaping)
        with suppress(BackendDown):  # the verdict is in, and the story can be told from memory
            keep(run)
        return run
