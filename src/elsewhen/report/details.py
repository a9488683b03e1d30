"""Reads and log records as moments, set among those of the journal."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator, Sequence

from elsewhen.report.redacting import redacted
from elsewhen.report.sentences import clipped, event_words
from elsewhen.report.timeline import Moment, Sort
from elsewhen.search.results.reports import counted
from elsewhen.world.core.details import FileRead, Logged, Rows, StoreRead
from elsewhen.world.run import Run, trace_of
from elsewhen_spi import Record
from elsewhen_spi.values import as_record

_MOST_NAME, _MOST_TEXT = 60, 100


def with_details(run: Run, moments: Sequence[Moment]) -> list[Moment]:
    """Return a run's moments, and between them its reads and log records."""
    details = trace_of(run).details
    waiting = deque(() if details is None else enumerate(details.noted, 1))
    woven, reached = [], 0
    for at, moment in enumerate(moments):
        # A service's receipt is shown before work that the journal has first, and so before what that work logs.
        is_early = moment.sort == "receive" and at + 1 < len(moments) and moments[at + 1].index < moment.index
        reached = max(reached, moments[at + 1].index if is_early else moment.index)
        while waiting and (place := waiting[0][1].place).records <= reached:
            if is_early and (place.process, place.time_ns) == (moment.process, moment.record.time_ns):
                break
            woven.append(_moment(*waiting.popleft()))
        woven.append(moment)
    return woven + [_moment(*each) for each in waiting]


def is_stale(moment: Moment) -> bool:
    return isinstance(moment.detail, StoreRead) and moment.detail.missed.size > 0


def is_warning(moment: Moment) -> bool:
    return isinstance(moment.detail, Logged) and moment.detail.level >= logging.WARNING


def log_text(logged: Logged) -> str:
    """Return the message and its exception, without credentials."""
    return "\n".join(redacted(text) for text in (logged.text, logged.error) if text)


def rows_words(rows: Rows) -> str:
    if rows.newest is None:
        return "nothing"
    newest = as_record(rows.newest)
    words = event_words(newest, f"{newest.stream}:{newest.version}")
    return words if rows.size == 1 else f"{counted(rows.size, 'record')}, up to {words}"


def _moment(number: int, detail: Logged | StoreRead | FileRead) -> Moment:
    place = detail.place
    payload = "{}"
    if isinstance(detail, Logged):
        text = " | ".join(log_text(detail).splitlines())
        words = f"logs {detail.level_name} {clipped(detail.logger, _MOST_NAME)}: {clipped(text, _MOST_TEXT)}"
        deed: object = detail.logger, detail.level, text
        shape = None
    elif isinstance(detail, FileRead):
        words, deed, shape = f"opens {clipped(detail.path, _MOST_NAME)} to read it", detail.path, None
    else:
        words, newest = "".join(_read_words(detail)), detail.returned.newest
        payload = "{}" if newest is None else newest[6]
        shape = "read", detail.stream
        deed = shape, words, payload
    # It has no record, so it gets one at a position that no store has.
    record: Record = as_record(("", 0, -number, place.time_ns, "", "", payload, "{}"))
    sort: Sort = "log" if isinstance(detail, Logged) else "read"
    return Moment(sort, place.process, words, (sort, deed), record, shape=shape, strand=place.strand, detail=detail)


def _read_words(read: StoreRead) -> Iterator[str]:
    yield f"reads {'the whole store' if read.stream is None else clipped(read.stream, _MOST_NAME)}"
    yield f" after {read.after}" * bool(read.after)
    yield f": {rows_words(read.returned)}"
    if read.missed.size:
        yield f" (stale: truth also has {rows_words(read.missed)})"
