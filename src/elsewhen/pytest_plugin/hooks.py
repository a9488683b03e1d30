"""What the plugin does around each test, and at the end of the run."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from elsewhen.pytest_plugin.items import ItemHarness, Options

_OPTIONS = ("seed", "budget", "time_limit", "stop_after", "workers", "store", "replay", "debug", "artifacts")
_HARNESS: pytest.StashKey[ItemHarness] = pytest.StashKey()
_NOT_REPLAYED = "--elsewhen-replay applied to no test: its draws fired in no @ew.test that ran"
# The test is async, but on a world's loop: pytest-asyncio sees only a plain function, and would say so.
_ASYNCIO_WARNING = "ignore:.*is marked with '@pytest.mark.asyncio' but it is not an async function"


class Hooks:
    def __init__(self, config: pytest.Config) -> None:
        self._given = {name: value for name in _OPTIONS if (value := config.getoption(f"elsewhen_{name}")) is not None}
        if "debug" in self._given and config.getoption("dist", "no") != "no":
            raise pytest.UsageError("--elsewhen-debug needs the terminal, which xdist's workers lack; add -n0")
        self._start = config.invocation_params.dir
        self._options = self._read_options() if self._given else None
        self._lines: list[str] = []
        self._tests = 0
        self._awaits_replay = "replay" in self._given and not config.getoption("collectonly")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in filter(_is_ours, items):
            self._tests += 1
            item.add_marker(pytest.mark.filterwarnings(_ASYNCIO_WARNING))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if not isinstance(item, pytest.Function) or not _is_ours(item):
            return (yield)
        from elsewhen.pytest_plugin.items import ItemHarness

        self._options = self._options or self._read_options()
        harness = item.stash[_HARNESS] = ItemHarness(item, self._options, is_alone=self._tests == 1)
        try:
            with harness.attached():
                result = yield
        finally:
            if harness.interruption is not None:
                self._lines += [harness.name, harness.interruption]
        harness.check_fired()
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        harness = item.stash.get(_HARNESS, None)
        if harness is None:
            return (yield)
        del item.stash[_HARNESS]
        story = harness.take_story()
        report = yield
        if story is not None and hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("elsewhen", story)  # type: ignore[union-attr]
        # An attribute of the report, since that is what xdist carries back from its workers.
        vars(report)["elsewhen"] = {"line": harness.line if report.passed else None, "replayed": harness.replayed}
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        told = getattr(report, "elsewhen", {})
        if told.get("line"):
            self._lines.append(told["line"])
        if told.get("replayed"):
            self._awaits_replay = False

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        if self._awaits_replay and not is_worker and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lines or self._awaits_replay:
            terminalreporter.section("elsewhen")
        for line in self._lines:
            terminalreporter.write_line(line)
        if self._awaits_replay:
            terminalreporter.write_line(f"ERROR: {_NOT_REPLAYED}", red=True)

    def _read_options(self) -> Options:
        from elsewhen.pytest_plugin.items import read_options

        return read_options(self._given, self._start)


def _is_ours(item: pytest.Item) -> bool:
    return isinstance(item, pytest.Function) and "elsewhen_marks" in getattr(item.function, "__dict__", ())
