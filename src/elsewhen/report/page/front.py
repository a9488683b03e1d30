"""`write_page`."""

from __future__ import annotations

from collections.abc import Iterable

from elsewhen.search.reports import Failure, Report
from elsewhen.world.run import Run
from elsewhen.world.setup import MAX_STEPS, StoreChoice, Subject, set_up, subject_name
from elsewhen_files.text import PathLike
from elsewhen_invariants import Invariant
from elsewhen_spi import InputError


def write_page(
    found: Report | Failure | Run,
    path: PathLike,
    *,
    subject: Subject | None = None,
    invariants: Iterable[Invariant] | None = None,
    store: StoreChoice = "memory",
    max_steps: int = MAX_STEPS,
) -> None:
    """Write a search, a failure or a run as one web page that works offline.

    With its `subject`, the page also has the genome of each failure, and a calm world beside a lone one.
    Those take a few more worlds, and the other keywords are the ones that `found` was run with.
    """
    from elsewhen.report.page.cases import Origin
    from elsewhen.report.page.document import write_from

    if not isinstance(found, Report | Failure | Run):
        raise InputError(f"write_page takes a Report, a Failure or a Run, not {found!r}")
    origin = Origin()
    if subject is not None:
        setup = set_up(subject, invariants=invariants, store=store, max_steps=max_steps)
        keywords = {"invariants": None if invariants is None else setup.invariants, "store": store}
        origin = Origin(name=subject_name(subject), subject=subject, keywords=keywords | {"max_steps": max_steps})
    write_from(origin, found, path)
