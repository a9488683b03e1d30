"""`write_page`."""

from __future__ import annotations

from elsewhen.search.reports import Failure, Report
from elsewhen.world.runs import Run
from elsewhen.world.setup import Subject, subject_name
from elsewhen_spi import InputError
from elsewhen_spi.files.text import PathLike


def write_page(found: Report | Failure | Run, path: PathLike, *, subject: Subject | None = None) -> None:
    """Write a search, a failure or a run as one web page that works offline.

    With its `subject`, the page also has the genome of each failure, and a calm world beside a lone one.
    """
    from elsewhen.report.page.cases import Origin
    from elsewhen.report.page.document import write_from

    if not isinstance(found, Report | Failure | Run):
        raise InputError(f"write_page takes a Report, a Failure or a Run, not {found!r}")
    if subject is not None and not callable(subject):
        raise InputError(f"a subject is a function that takes a World, not {subject!r}")
    write_from(Origin() if subject is None else Origin(name=subject_name(subject), subject=subject), found, path)
