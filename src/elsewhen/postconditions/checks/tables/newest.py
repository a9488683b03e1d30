"""Finding the newest reading in a CSV file, as loggers write it and as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple

from elsewhen.postconditions.checks.comparisons import composed
from elsewhen.postconditions.checks.tables.cells import read_cell
from elsewhen.postconditions.checks.tables.summaries import summary_sign
from elsewhen.postconditions.checks.timestamps import read_timestamp
from elsewhen.postconditions.findings import CannotTell, Seen, shown

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20
_END = "\uffff"  # read as one more line: it goes missing only if a quote is left open
_BARE_CR = re.compile(r"\r[^\r\n]")
_DIGIT = re.compile(r"\d")
_NUMBER_START = re.compile(r"[-+\u2212]?[.,]?\d")


class _Header(NamedTuple):
    delimiter: str
    line: int
    names: list[str]
    doubtful: bool
    """It may be a row of data that happens to hold the column's name."""

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def newest_reading(text: str, column: str, timestamp_column: str | None) -> Seen:
    """Return the cell under `column` in the newest row, and that row's `timestamp` if the file has one."""
    text = text.replace("\ufeff", "")  # files that were joined keep a mark before each header
    column, stamp_column = _name(column), timestamp_column and _name(timestamp_column)
    problems = []
    # The widest comes first, since a padded title may be the column's own name.
    for header in sorted(_headers(text, column, stamp_column), key=lambda header: (header.doubtful, -header.width)):
        try:
            lines, rows = _body(text, header, column, stamp_column)
        except CannotTell as problem:
            problems.append(problem)
            continue
        cell_at = header.names.index(column)
        stamp_at = header.names.index(stamp_column) if stamp_column and stamp_column in header.names else None
        cells = [row[cell_at] if cell_at < len(row) else None for row in rows]
        stamps = [] if stamp_at is None else [row[stamp_at] if stamp_at < len(row) else "" for row in rows]
        row = _newest(stamps, lines) if stamps else len(rows) - 1
        cell = cells[row]
        if cell is None:
            raise CannotTell(f"the newest row ends before the column {shown(column)}")
        # A summary at the top of a newest-first file covers the rows below it.
        if sign := summary_sign(rows[: row + 1] if row else rows[::-1], cell_at, stamp_at):
            raise CannotTell(
                f"line {lines[row]} may be a total or other summary, not a reading: {sign}; save the file without "
                "its summary rows, or if this is a reading, give it a time of its own under `timestamp_column`"
            )
        table = (other for _, others in _rows(text, header.delimiter) for other in others)
        reading = read_cell(cell, set(filter(None, cells)), () if header.delimiter == "," else table)
        return reading | ({"timestamp": stamps[row]} if stamps else {})
    if problems:
        raise problems[0]
    if _BARE_CR.search(text):
        raise CannotTell("lines end with a bare CR; save the file with LF or CRLF")
    if not text.strip():
        raise CannotTell("the file is empty")
    raise CannotTell(f"no header row names the column {shown(column)}; upper and lower case must match")


def _name(cell: str) -> str:
    return composed(cell.strip())


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that holds something, trimmed, with the line on which it ends."""
    reader = csv.reader(chain(io.StringIO(text), [_END]), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if row == [_END]:
                return
            cells = [cell.strip() for cell in row]
            if "".join(cells).strip(_DELIMITERS):  # a lone column does not show which delimiter pads its empty rows
                yield reader.line_num, cells
    except csv.Error as error:
        too_long = f"a cell is longer than {csv.field_size_limit()} characters"
        cause = too_long if "limit" in str(error) else "a row ends with a bare CR; save the file with LF or CRLF"
        raise CannotTell(f"line {reader.line_num}: {cause}") from None
    raise CannotTell("a quotation mark is never closed")


def _headers(text: str, column: str, stamp_column: str | None) -> Iterator[_Header]:
    """Yield each way to read a row near the top as a header with `column` in it."""
    for delimiter in _DELIMITERS:
        rows: list[tuple[int, list[str]]] = []
        with suppress(CannotTell):  # it is met again, and reported, if a header is found above it
            rows.extend(islice(_rows(text, delimiter), _MAX_TITLE_ROWS + 2))
        widest_above = 0
        for index, (line, cells) in enumerate(rows[: _MAX_TITLE_ROWS + 1], 1):
            names = list(map(_name, cells))
            width = sum(map(bool, names))
            is_repeat = any(cells == above for _, above in rows[: index - 1])
            if column in names and (delimiter == "," or len(names) > 1) and not is_repeat:
                # A row under another that is as wide may be data, so it needs more evidence to count as a header.
                evident = (
                    widest_above < max(width, 2)
                    or (stamp_column != column and stamp_column in names)
                    or (index < len(rows) and _names_numbers(names, rows[index][1], names.index(column)))
                )
                yield _Header(delimiter, line, names, not evident)
            widest_above = max(widest_above, width)


def _names_numbers(names: list[str], below: list[str], place: int) -> bool:
    """Tell whether a row of words stands above a number at `place`."""
    return place < len(below) and bool(_NUMBER_START.match(below[place])) and not any(map(_NUMBER_START.match, names))


def _body(text: str, header: _Header, column: str, stamp_column: str | None) -> tuple[list[int], list[tuple[str, ...]]]:
    """Return the line numbers and the rows under a header."""
    if header.doubtful:
        raise CannotTell(f"line {header.line} holds {shown(column)} but may be data; if it is the header, put it first")
    names = list(filter(None, header.names))
    if len(set(names)) < len(names):
        raise CannotTell(f"line {header.line}: the header gives two columns the same name")
    if stamp_column and stamp_column not in names and stamp_column.casefold() in map(str.casefold, names):
        raise CannotTell(f"the header has {shown(stamp_column)} only in another case, so the newest row is not known")
    lines: list[int] = []
    rows: list[tuple[str, ...]] = []
    for line, row in _rows(text, header.delimiter):
        if line <= header.line or row == header.names:  # a logger that restarts writes its header again
            continue
        if len(row) > len(header.names):
            raise CannotTell(
                f"line {line} has {len(row)} cells and the header has {len(header.names)}; "
                f"quote any value that holds {shown(header.delimiter)}"
            )
        lines.append(line)
        rows.append(tuple(row))
    if not rows:
        raise CannotTell("there are no rows under the header")
    return lines, rows


def _newest(stamps: list[str], lines: list[int]) -> int:
    """Return the index of the newest row. Among equals it is the one written last."""
    last = len(stamps) - 1
    moments: dict[int, datetime] = {}
    problem, misdated = None, False
    for row, stamp in enumerate(stamps):
        try:
            moments[row] = read_timestamp(stamp)
        except CannotTell as error:
            problem, misdated = f"line {lines[row]}: {error}", misdated or bool(_DIGIT.search(stamp))
    if len({moment.tzinfo is None for moment in moments.values()}) > 1:
        raise CannotTell("some timestamps have no time zone and others do, so the newest row is not known")
    rows = list(moments)
    newest_first = bool(rows) and moments[rows[0]] > moments[rows[-1]]
    newest = max(rows if newest_first else reversed(rows), key=moments.__getitem__, default=0)
    # A bad timestamp can be ignored only in an earlier row of an oldest-first file. It takes two dates to tell that.
    if problem is not None and (newest != last or (misdated and last > 0 and len(set(moments.values())) < 2)):
        raise CannotTell(f"{problem}, so the newest row is not known; correct it, or remove the row if it is a summary")
    return newest
