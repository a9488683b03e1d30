"""Telling a table's totals, averages and other footers from its readings.

A row's label is its timestamp, or else its first other cell. A row is a reading if its label continues a run of dates,
numbers, or English days or months, or names a series seen above, whatever it adds up to. It is a summary if:

- it has no label, or one that breaks such a run;
- its label is a word for a total or an average, in one of some twenty languages;
- it is the sum or, beyond likely chance, the mean of rows above;
- or it stands up to five rows below a summary.

A footer with none of these signs, such as `Target` straight under `North` and `South`, is read as a reading.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from elsewhen.postconditions.checks.tables.aggregates import Figure, any_aggregate, beyond_chance
from elsewhen.postconditions.checks.tables.cells import number_in_style
from elsewhen.postconditions.findings import shown

_PATTERN_ROWS = 200
_FOOTER_ROWS = 6
_OTHER_COLUMNS = 8
_LEAST_TELLING_SUM = 50  # among several columns of small counts, one often adds up by chance
_DIGITS = re.compile(r"\d+")
_LETTERS = re.compile(r"[^\W\d]+")
_CALENDAR = "day or month"

# Words that label a summary. They decide where a table's shape and arithmetic do not.
_PLAIN = """
total totals subtotal subtotals sum average averages avg mean median overall
summe gesamt gesamtsumme gesamtergebnis zwischensumme insgesamt durchschnitt mittelwert
totaux somme moyenne totale totali totales totais suma soma somma promedio
totaal subtotaal eindtotaal gemiddelde gemiddeld totalt summa gennemsnit gjennomsnitt medelvärde yhteensä keskiarvo
razem ogółem średnia celkem součet průměr spolu összesen átlag ukupno toplam ortalama jumlah tổng σύνολο
итого итог всего сумма среднее разом всього المجموع الإجمالي المتوسط कुल औसत
"""
# These are names and readings too.
_DOUBTFUL = "min max minimum maximum count all media média medel ergebnis anzahl"
_UNSPACED = "合計|合计|総計|總計|总计|小計|小计|平均|합계|총계|소계|평균|รวม"
_DAYS_AND_MONTHS = """
monday tuesday wednesday thursday friday saturday sunday tues thur thurs sept
january february march april may june july august september october november december
"""


def _pattern(words: str) -> str:
    return rf"(?<!\w)(?:{'|'.join(words.casefold().split())})(?!\w)"


_PLAIN_WORD = re.compile(rf"{_pattern(_PLAIN)}|{_UNSPACED}|^[σ∑ø⌀]\W*$")
_DOUBTFUL_WORD = re.compile(_pattern(_DOUBTFUL))
_CALENDAR_NAMES = frozenset(form for name in _DAYS_AND_MONTHS.split() for form in (name, name[:3]))


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def _has_summary_word(cell: str) -> bool:
    return bool(_PLAIN_WORD.search(_folded(cell)))


def _is_summary_word(cell: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(_folded(cell).strip(" :.*")))


def _has_doubtful_word(cell: str) -> bool:
    return bool(_DOUBTFUL_WORD.search(_folded(cell)))


def _is_day_or_month(cell: str) -> bool:
    return cell.casefold().rstrip(".") in _CALENDAR_NAMES


def summary_sign(rows: Sequence[Sequence[str]], value_at: int, stamp_at: int | None) -> str | None:
    """Say why the last of `rows` may be a summary of the others, if it may."""
    table, last = _Table(rows, value_at, stamp_at), len(rows) - 1
    if sign := table.sign(last):
        return sign
    for row in range(last - 1, max(last - _FOOTER_ROWS, 1), -1):
        if not table.is_named_freely(row + 1):
            break
        if table.has_readings_above(row) and table.sign(row):
            return f"it stands below the summary {shown(table.label(row))}"
    return None


def _shape(cell: str) -> str:
    if _is_day_or_month(cell):
        return _CALENDAR
    return _DIGITS.sub("9", _LETTERS.sub("a", cell)) if _DIGITS.search(cell) else "words" if cell else ""


def _is_number(cell: str) -> bool:
    return any(number_in_style(cell, mark) is not None for mark in ".,")


class _Table:
    """A row's label is its timestamp, or else its cell in the first other column that is in use."""

    def __init__(self, rows: Sequence[Sequence[str]], value_at: int, stamp_at: int | None) -> None:
        self._rows = rows
        self._value_at = value_at
        recent = rows[-_PATTERN_ROWS:]
        used = sorted({at for row in recent for at, cell in enumerate(row) if cell})
        self._others = [at for at in used if at != value_at]
        self._label_at = stamp_at if stamp_at is not None else next(iter(self._others), None)
        self._parsed: dict[tuple[int, str], list[Figure | None]] = {}
        labels = [self.label(row) for row in range(len(rows) - len(recent), len(rows) - 1)]
        shapes = Counter(map(_shape, labels)).most_common()
        # A footer of several rows can outnumber a short table, so a pattern near the top counts too.
        patterns = [shape for shape, count in shapes if shape not in ("", "words") and count * 3 >= len(labels)]
        at_top = set(map(_shape, labels[:2])) if len(labels) < len(rows) <= _PATTERN_ROWS else set(patterns)
        self._pattern = next((shape for shape in patterns if shape in at_top or len(labels) > 3), None)
        usual = [label for label in labels if _shape(label) == self._pattern]
        numbers = [number_in_style(label, ".") or number_in_style(label, ",") or 0 for label in usual]
        steps = [second - first for first, second in pairwise(numbers)]
        counts_on = all(step > 0 for step in steps) or all(step < 0 for step in steps)
        self._is_numeric = stamp_at is None and bool(usual) and all(map(_is_number, usual))
        self._is_measure = self._is_numeric and not counts_on
        self._is_key = not self._is_measure and (self._label_at == 0 or self._pattern is not None)

    def label(self, row: int) -> str:
        return "" if self._label_at is None else self._cell(row, self._label_at)

    def is_named_freely(self, row: int) -> bool:
        return bool(self._others) and not self._is_numeric and not self._follows_pattern(row) and not self._recurs(row)

    def has_readings_above(self, row: int) -> bool:
        labels = self._above(row, self._label_at or 0)
        return sum(not _has_summary_word(label) and not _has_doubtful_word(label) for label in labels) > 1

    def sign(self, row: int) -> str | None:
        if sign := self._worded(row) or self._out_of_pattern(row):
            return sign
        if self._looks_like_a_reading(row):
            return None
        group = self._group(row)
        for at in [self._value_at, *self._others[:_OTHER_COLUMNS]]:
            for figure, above in self._figures(row, at):
                name = beyond_chance(figure, above, group)
                if name and at == self._value_at:
                    return f"its value is the {name} of rows above it"
                if name == "sum" and abs(figure.value) >= _LEAST_TELLING_SUM * figure.step:
                    return f"its cell {shown(self._cell(row, at))} is the sum of rows above it"
        return None

    def _worded(self, row: int) -> str | None:
        own_label = self._follows_pattern(row) and not self._recurs(row)
        for at in self._others:
            cell, is_label = self._cell(row, at), at == self._label_at
            plain = self._stands_out(row, at, _has_summary_word)
            if plain and (is_label or (_is_summary_word(cell) and not own_label)):
                return f"it is labelled {shown(cell)}"
            if plain or (self._stands_out(row, at, _has_doubtful_word) and (is_label or not own_label)):
                for figure, above in self._figures(row, self._value_at):
                    if name := any_aggregate(figure, above, self._group(row), extremes=not plain):
                        return f"it is labelled {shown(cell)}, and its value is the {name} of rows above it"
        return None

    def _stands_out(self, row: int, at: int, test: Callable[[str], bool]) -> bool:
        """In a log of totals, the word says nothing about one row."""
        return test(self._cell(row, at)) and not (row and all(map(test, self._above(row, at))))

    def _out_of_pattern(self, row: int) -> str | None:
        if self._label_at is None or not self._is_key or not row:
            return None
        label = self.label(row)
        if not label:
            return "it has no label, unlike the rows above it" if all(self._above(row, self._label_at)) else None
        if self._pattern is None or self._follows_pattern(row):
            return None
        if self._pattern == _CALENDAR or not _DIGITS.search(label):
            return f"its label {shown(label)} is unlike those above it"
        return None

    def _looks_like_a_reading(self, row: int) -> bool:
        if self._label_at is None or self._is_measure:
            return False
        if any(not self._cell(row, at) and all(self._above(row, at)) for at in self._others):
            return False
        if self._is_numeric and not self._counts_on(row) and self._is_worked_out(row, self._label_at):
            return False
        if self._follows_pattern(row):
            above = self._above(row, self._label_at)
            return self.label(row) not in above or len(set(above)) < len(above)
        # A label that comes round again names a series, unless it was on a summary then too.
        earlier = row - self._group(row) - 1
        return bool(self.label(row)) and earlier >= 0 and not self._is_worked_out(earlier, self._value_at)

    def _is_worked_out(self, row: int, at: int) -> bool:
        return any(beyond_chance(figure, above, self._group(row)) for figure, above in self._figures(row, at))

    def _counts_on(self, row: int) -> bool:
        numbers = [number_in_style(self.label(other), ".") or 0 for other in range(max(0, row - 2), row + 1)]
        return len({second - first for first, second in pairwise(numbers)}) == 1

    def _follows_pattern(self, row: int) -> bool:
        return _shape(self.label(row)) == self._pattern

    def _recurs(self, row: int) -> bool:
        return self._group(row) < row

    def _group(self, row: int) -> int:
        """Count the rows since this label was last used."""
        label = self.label(row)
        return next((row - other - 1 for other in range(row - 1, -1, -1) if self.label(other) == label), row)

    def _cell(self, row: int, at: int) -> str:
        cells = self._rows[row]
        return cells[at] if at < len(cells) else ""

    def _above(self, row: int, at: int) -> list[str]:
        return [self._cell(other, at) for other in range(max(0, row - _PATTERN_ROWS), row)]

    def _figures(self, row: int, at: int) -> Iterator[tuple[Figure, list[Figure]]]:
        """Yield a cell and the numbers above it, under each decimal mark that could be in use."""
        has_marks = any("," in cell or "." in cell for cell in self._above(row + 1, at))
        for mark in ".," if has_marks else ".":
            if (figure := _figure(self._cell(row, at), mark)) is None:
                continue
            if (at, mark) not in self._parsed:
                cells = [self._cell(other, at) for other in range(len(self._rows))]
                known = {cell: _figure(cell, mark) for cell in set(cells)}
                self._parsed[at, mark] = [known[cell] for cell in cells]
            yield figure, list(filter(None, self._parsed[at, mark][:row]))


def _figure(cell: str, mark: str) -> Figure | None:
    number = number_in_style(cell, mark)
    if number is None or abs(number) > 1e150:
        return None
    return Figure(float(number), 10.0 ** -min(len(cell.partition(mark)[2]), 15))
