"""What a server sent back, in words and without credentials."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence

from elsewhen.report.redacting import REDACTED, redacted
from elsewhen.report.sentences import clipped
from elsewhen.search.results.reports import counted
from elsewhen.world.core.details import Answer, Cell

_MOST_WORDS, _MOST_VALUE = 60, 30


def answer_words(answer: Answer | None) -> str:
    """Return what follows a statement, such as " -> id=1, seats=10"."""
    if answer is None or answer.size is None:
        return ""
    if not answer.rows or not answer.rows[0]:
        return f" -> {counted(answer.size, 'row') if answer.size > 1 else 'nothing'}"
    values = (f"{name}=" * answer.is_table + clipped(text, _MOST_VALUE) for name, text in _shown(answer.rows[0]))
    return f" -> {f'{answer.size:,} rows, first ' * (answer.size > 1)}{clipped(', '.join(values), _MOST_WORDS)}"


def answer_fields(answer: Answer) -> dict[str, str]:
    """Return each value that was kept as JSON, under a name such as `seats`, or `[1].seats` in the second row."""
    fields = {"(rows)": str(answer.size)} if answer.is_table else {}
    for at, row in enumerate(answer.rows):
        fields |= {f"[{at}]." * bool(at) + name: text for name, text in _shown(row)}
    return fields


def _shown(row: Sequence[Cell]) -> list[tuple[str, str]]:
    """A row is scrubbed whole, since one column may name what another holds."""
    names = [cell.name or f"[{at}]" for at, cell in enumerate(row)]
    names = [f"{name}[{at}]" if name in names[:at] else name for at, name in enumerate(names)]
    values = _scrubbed(json.dumps({name: cell.value for name, cell in zip(names, row, strict=True)}))
    shown = []
    for at, (name, cell) in enumerate(zip(names, row, strict=True)):
        is_hidden = at >= len(values) or any(_is_hidden(label, cell.value) for label in cell.labels)
        shown.append((name, json.dumps(REDACTED if is_hidden else values[at], ensure_ascii=False)))
    return shown


def _is_hidden(label: str, value: object) -> bool:
    return _scrubbed(json.dumps({label: value})) in ((), (REDACTED,))


@functools.lru_cache(maxsize=1024)
def _scrubbed(members: str) -> tuple[object, ...]:
    """Return the values of a JSON object, or none if it cannot be made safe."""
    try:
        return tuple(json.loads(redacted(members, "application/json")).values())
    except ValueError:
        return ()
