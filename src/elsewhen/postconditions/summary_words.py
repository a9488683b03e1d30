"""Words that label a summary. They settle what a table's shape and arithmetic leave open."""

from __future__ import annotations

import re
import unicodedata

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
_CALENDAR = """
monday tuesday wednesday thursday friday saturday sunday tues thur thurs sept
january february march april may june july august september october november december
"""


def _pattern(words: str) -> str:
    return rf"(?<!\w)(?:{'|'.join(words.casefold().split())})(?!\w)"


_PLAIN_WORD = re.compile(rf"{_pattern(_PLAIN)}|{_UNSPACED}|^[σ∑ø⌀]\W*$")
_DOUBTFUL_WORD = re.compile(_pattern(_DOUBTFUL))
_CALENDAR_NAMES = frozenset(form for name in _CALENDAR.split() for form in (name, name[:3]))


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def has_summary_word(cell: str) -> bool:
    return bool(_PLAIN_WORD.search(_folded(cell)))


def is_summary_word(cell: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(_folded(cell).strip(" :.*")))


def has_doubtful_word(cell: str) -> bool:
    return bool(_DOUBTFUL_WORD.search(_folded(cell)))


def is_day_or_month(cell: str) -> bool:
    return cell.casefold().rstrip(".") in _CALENDAR_NAMES
