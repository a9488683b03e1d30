"""What a page is about: one case for each failure, or a single world where there is none."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

from elsewhen.report.highlights import Highlight, highlights, never_done, parting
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
        return timeline_of(self.run)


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
        return highlights(self.world.moments, self.calm.moments if self.calm else None, self.witness)

    @cached_property
    def never_done(self) -> list[Moment]:
        return never_done(self.world.moments, self.calm.moments) if self.world and self.calm else []

    @cached_property
    def instead(self) -> Moment | None:
        """What a fault's victim does next in the calm world, if that is where the worlds part."""
        if self.world is None or self.calm is None:
            return None
        moment = parting(self.world.moments, self.calm.moments)
        return moment if moment and moment.process in {draw.process for draw in self.world.run.draws} else None

    @cached_property
    def witnessed(self) -> frozenset[int]:
        """The positions of the witness, less its receipts by processes that have no part in the failure."""
        concerned = {each.moment.process for each in self.highlights}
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
