"""Showing how far a long search has got."""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from elsewhen.search.api import explore
from elsewhen.search.results.reports import counted
from elsewhen_files.hints import printable

if TYPE_CHECKING:
    from rich.progress import Progress

# Bound now, since a search may stand a world's clock in for the module's.
_real_seconds = time.monotonic

_BAR_AFTER, _BAR_EVERY = 1.0, 0.1
_LINE_EVERY = 10.0


@contextmanager
def showing_progress(
    stream: TextIO,
    label: str,
    budget: int | None,
    *,
    mid_line: bool = False,
    clock: Callable[[], float] = _real_seconds,
) -> Iterator[Callable[[int, int], None]]:
    """Yield a function for `Hooks.progress`. It draws a bar on a terminal, and elsewhere writes a line now and then.

    Nothing is drawn except by that function, between worlds, so no thread is needed. `mid_line` says that
    something else has begun the current line.
    """
    most: int = budget or inspect.signature(explore).parameters["budget"].default
    with ExitStack() as stack:
        with suppress(OSError, ValueError):  # a descriptor of its own, which muting the subject leaves alone
            copy = os.dup(stream.fileno())
            stream = stack.enter_context(open(copy, "w", encoding=stream.encoding, errors="backslashreplace"))
        plain = not stream.isatty() or bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
        due = clock() + (_LINE_EVERY if plain else _BAR_AFTER)
        bar: Progress | None = None

        def show(worlds: int, failures: int) -> None:
            nonlocal due, bar, mid_line
            if clock() < due:
                return
            due = clock() + (_LINE_EVERY if plain else _BAR_EVERY)
            stream.write("\n" * mid_line)
            mid_line = False
            text = f"{printable(label)}: {worlds:,} of {counted(most, 'world')}, {counted(failures, 'failure')}"
            if plain:
                print(text, file=stream, flush=True)
                return
            bar = bar or stack.enter_context(_new_bar(stream, most, clock))
            bar.update(bar.task_ids[0], completed=worlds, description=text, refresh=True)

        yield show


def _new_bar(stream: TextIO, budget: int, clock: Callable[[], float]) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(
        BarColumn(20),
        TextColumn("{task.description}", markup=False),
        console=Console(file=stream, get_time=clock),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=budget)
    return bar
