"""How threads took turns around a pause. The journal leaves that out, and a race may show nowhere else."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from elsewhen.report.sentences import clipped, source_words, time_words
from elsewhen.world.run import Run, trace_of
from elsewhen_stores.faults.kinds import KINDS, Sort

_MOST_TURNS, _MOST_NAME = 12, 40


def thread_turns(run: Run) -> Iterator[str]:
    trace = trace_of(run)
    pauses = {at + 1: each.point for at, each in enumerate(trace.firings) if KINDS[each.draw.kind].postpones}
    starts = (point for point in trace.points if point.operation.sort is Sort.TURN)
    threaded = {point.process for point in starts}
    pauses = {count: point for count, point in pauses.items() if point.process in threaded}
    if not pauses or not trace.turns:
        return
    turns = [each for each in trace.turns if each.process in threaded and each.faults >= min(pauses)]
    told, rows = set[int](), []
    for (process, strand, faults), group in groupby(turns, key=lambda each: (each.process, each.strand, each.faults)):
        stretch = list(group)
        if faults in pauses and faults not in told:  # the first turn to end after a pause is the one that it ended
            told.add(faults)
            rows.append((process, strand, stretch.pop(0), "is paused before"))
        rows += [(process, strand, last, "runs until it waits at") for last in stretch[-1:]]
    if len({row[:2] for row in rows}) > 1:
        yield from ("", "The threads take turns like this:")
        for process, strand, turn, words in rows[:_MOST_TURNS]:
            who = clipped(process if strand is None else f"{strand} of {process}", _MOST_NAME)
            what = "runs to its end" if turn.until is None else f"{words} {source_words(turn.until)}"
            what = "is paused at its start" if turn.until is None and words == "is paused before" else what
            yield f"  {time_words(turn.time_ns):>6}  {who} {what}"
        yield from ["  ..."] * (len(rows) > _MOST_TURNS)
