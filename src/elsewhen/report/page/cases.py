"""What a page is about: one case for each failure, or a single world where there is none."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

from elsewhen.report.comparison import Claim, Comparison
from elsewhen.report.detail_highlights import with_chosen_details
from elsewhen.report.details import with_details
from elsewhen.report.fields import distinctions
from elsewhen.report.highlights import Highlight, highlights
from elsewhen.report.story import Repeating
from elsewhen.report.timeline import Moment, timeline_of
from elsewhen.search.results.reports import Failure, Report, failure_in
from elsewhen.world.run import Run
from elsewhen.world.setup import Subject


@attrs.frozen(kw_only=True)
class Origin:
    """What is known of where a result came from."""

    name: str = ""
    subject: Subject | None = None
    keywords: Mapping[str, Any] = attrs.Factory(dict)
    """Those of `replay` that its worlds ran with."""
    repeating: Repeating = attrs.Factory(Repeating)
    notices: tuple[str, ...] = ()
    """What the reader must know before trusting the page."""
    is_saved: bool = False


@attrs.frozen(eq=False, slots=False)
class Timeline:
    """A world as a list of moments."""

    run: Run

    @cached_property
    def moments(self) -> list[Moment]:
        """Those of the journal."""
        return timeline_of(self.run)

    @cached_property
    def woven(self) -> list[Moment]:
        """The same, with reads and log records among them."""
        return with_details(self.run, self.moments)


@attrs.frozen(eq=False, slots=False)
class Case:
    failure: Failure | None
    world: Timeline | None
    """None if running it would kill this process, or no longer shows the failure."""
    calm: Timeline | None = None
    """The world to set beside it."""

    @cached_property
    def highlights(self) -> list[Highlight]:
        if self.world is None or not (self.failure or self.world.run.draws):
            return []
        return with_chosen_details(highlights(self.world.moments, self.compared, self.witness), self.world.woven)

    @cached_property
    def compared(self) -> Comparison | None:
        return Comparison(self.world.moments, self.calm.moments) if self.world and self.calm else None

    @cached_property
    def claims(self) -> list[Claim]:
        return [] if self.compared is None else self.compared.claims()

    @cached_property
    def changes(self) -> dict[Moment, Moment]:
        """For each step that has changed, the calm world's."""
        if (compared := self.compared) is None:
            return {}
        return {compared.failing[ours]: compared.calm[theirs] for ours, theirs in compared.changed.items()}

    @cached_property
    def distinctions(self) -> dict[Moment, str]:
        """What to add to the words of steps that would read alike, in either world."""
        return distinctions(moment for each in (self.world, self.calm) if each for moment in each.woven)

    @cached_property
    def witnessed(self) -> frozenset[int]:
        """The positions of the witness, less its receipts by processes that have no part in the failure."""
        concerned = {each.moment.process for each in self.highlights if each.moment.detail is None}
        named = (each for each in (self.world.moments if self.world else ()) if each.record.id in self.witness)
        return frozenset(each.record.position for each in named if each.sort != "receive" or each.process in concerned)

    @cached_property
    def witness(self) -> frozenset[str]:
        return frozenset(self.failure.witness if self.failure else ())


def cases_of(found: Report | Failure | Run, calm: Run | None) -> list[Case]:
    beside = None if calm is None else Timeline(calm)

    def case(failure: Failure | None, run: Run | None) -> Case:
        return Case(failure, None if run is None else Timeline(run), beside if run is not None and run.draws else None)

    if isinstance(found, Run):
        return [case(failure_in(found), found)]
    failures = [found] if isinstance(found, Failure) else found.failures
    return [case(failure, failure.run) for failure in failures] or [case(None, calm)]
