"""The files that `--elsewhen-artifacts` leaves of a failing test."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from elsewhen.search.results.reports import Report
from elsewhen.world.draw_files import save_draws
from elsewhen.world.run import Run
from elsewhen_files.hints import printable
from elsewhen_spi import InputError, StoreError

if TYPE_CHECKING:
    from elsewhen.report.page.cases import Origin

_MOST_NAME = 100


class Artifacts:
    def __init__(self, folder: Path, test: str, start: Path) -> None:
        """`test` is a node id, and `start` the folder that pytest was started in."""
        file, _, name = test.partition("::")
        words = re.sub(r"[^A-Za-z0-9_]+", "-", f"{Path(file).stem}-{name}")[:_MOST_NAME].strip("-")
        # Two ids may differ only in what was dropped, or in case, which some file systems ignore.
        stem = f"{words}-{sha256(test.encode(errors='surrogatepass')).hexdigest()[:10]}"
        self._page, self._draws, self._run = (folder / f"{stem}.{suffix}" for suffix in ("html", "json", "db"))
        self._start = start

    def clear(self) -> None:
        """Remove those of an earlier run, which would tell of a failure that may be gone."""
        for path in (self._page, self._draws, self._run):
            with suppress(OSError):
                path.unlink()

    def write(self, found: Report | Run, origin: Origin) -> list[str]:
        """Return lines for the story. A file that cannot be written must not hide the failure."""
        from elsewhen.report.page.api import write_from
        from elsewhen_stores.sqlite import save_copy

        self.clear()
        first = found if isinstance(found, Run) else next(iter(found.failures), None)
        run = found if isinstance(found, Run) else found.failures[0].run if found.failures else found.calm
        problems = []
        try:
            if first is not None:
                unapplied = first.unapplied if isinstance(first, Run) else ()
                save_draws(self._draws, (*first.draws, *unapplied), seed=first.seed)
            if run is not None:
                save_copy(run.store, self._run)
            write_from(origin, found, self._page)
        except (InputError, StoreError) as error:
            problems.append(f"--elsewhen-artifacts: {error}")
        paths = [os.path.relpath(path, self._start) for path in (self._page, self._draws, self._run) if path.is_file()]
        return list(map(printable, [*["Saved:"] * bool(paths), *(f"  {path}" for path in paths), *problems]))
