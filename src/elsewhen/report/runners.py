"""Words that the command line and the pytest plugin share."""

from __future__ import annotations

from elsewhen.report.sentences import fault_sentence, time_words
from elsewhen.search.results.reports import Report
from elsewhen.world.core.trace import Firing
from elsewhen_files.hints import printable


def stop_words(firing: Firing) -> str:
    """What is said as the debugger stops at a fault."""
    return printable(f"About to happen, at {time_words(firing.point.time_ns)}: {fault_sentence(firing)}")


def with_option(text: str, report: Report, prefix: str) -> str:
    """Have a report's summary name the option that repeats its search, in place of the keyword of `explore`."""
    return text.replace(f"set stop_after={report.stopped_after})", f"add {prefix}stop-after={report.stopped_after})")
