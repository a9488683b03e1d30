"""A failure's genome, as a section of the page."""

from __future__ import annotations

from elsewhen.report.page.cases import Origin
from elsewhen.report.page.markup import Markup
from elsewhen.search.reports import Failure


def genome_section(failure: Failure, origin: Origin) -> Markup | None:
    return None
