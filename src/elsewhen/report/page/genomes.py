"""A failure's genome, as the lines under its headline."""

from __future__ import annotations

from elsewhen.genome import Genome, extract, known_failures
from elsewhen.report.muting import muted
from elsewhen.report.page.cases import Origin
from elsewhen.report.page.markup import Markup, tag
from elsewhen.search.reports import Failure

_KEYWORDS = ("invariants", "store", "max_steps")


def genome_lines(failure: Failure, origin: Origin) -> Markup | None:
    if origin.subject is None or failure.run is None or not failure.draws:
        return None
    keywords = {name: origin.keywords[name] for name in _KEYWORDS if name in origin.keywords}
    try:
        with muted():
            return _described(extract(origin.subject, failure, **keywords))
    except Exception as error:  # the failure itself matters more than its genome
        return tag("p.genome.quiet", f"No genome could be extracted: {error}")


def _described(genome: Genome) -> Markup:
    known = next((entry for entry in known_failures() if entry.genome == genome), None)
    name = f"genome {genome.id}" + ("" if known is None else f", known as {known.name}")
    fix = None if known is None else tag("p", tag("b", "Usual fix:"), f" {known.fix}")
    return tag("div.genome", tag("p", f"{genome} ", tag("code.quiet", name)), fix)
