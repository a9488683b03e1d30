"""Telling a repeat that does harm from the bookkeeping that any recovery does again, by running other worlds."""

from __future__ import annotations

from collections.abc import Callable

from elsewhen.genome.places import writes_before
from elsewhen.genome.surveys import Survey, Work, work_at
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.kinds import CRASH_AFTER, KINDS
from elsewhen_stores.faults.points import Point


class Repeats:
    """`survey` runs a list of draws, and reads the journal even if the world passes."""

    def __init__(self, calm: Survey, survey: Callable[[Draws], Survey]) -> None:
        self._calm = calm
        self._survey = survey
        self._tolerated: dict[tuple[object, ...], bool] = {}

    def suspects(self, failing: Survey) -> set[Work]:
        """Return what a world did more often than the calm one, less what a world that passes repeats too."""
        surplus = failing.work_beyond(self._calm)
        *earlier, last = failing.trace.firings
        if not surplus:
            return surplus
        if earlier:
            before = self._survey(tuple(firing.draw for firing in earlier))
            return surplus & failing.work_beyond(before) if self._passes(before) else surplus
        if not KINDS[last.draw.kind].interrupts:
            return surplus
        latest: dict[Work | None, Point] = {}
        for write in writes_before(failing.trace.points, last.place, last.draw.kind):
            latest.setdefault(work_at(write), write)
        harmless = {work for work, write in latest.items() if work and work.is_in(surplus) and self._tolerates(write)}
        return surplus - harmless - {work.whole for work in harmless}

    def _tolerates(self, write: Point) -> bool:
        """Whether a crash just after a write has it made again, and breaks nothing."""
        if write.address not in self._tolerated and CRASH_AFTER.name in write.kinds:
            world, work = self._survey((write.draw(CRASH_AFTER.name, {}),)), work_at(write)
            is_repeated = work is not None and work.is_in(world.work_beyond(self._calm))
            self._tolerated[write.address] = is_repeated and self._passes(world)
        return self._tolerated.get(write.address, False)

    def _passes(self, world: Survey) -> bool:
        return world.failures.keys() <= self._calm.failures.keys()
