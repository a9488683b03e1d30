"""Running lists for the shrinkers of one search."""

from __future__ import annotations

from collections.abc import Collection

from elsewhen.search.keys import list_key
from elsewhen.search.mechanisms import Identity, failures_of
from elsewhen.world.core.errors import BackendDown
from elsewhen.world.core.trace import Trace
from elsewhen.world.run import Run, discard
from elsewhen.world.runner import run_world
from elsewhen.world.setup import Setup
from elsewhen_stores.faults.draws import Draws
from elsewhen_stores.faults.injector import Chooser, Faults


class Trials:
    """Remembers what each list broke, so that none is run twice for the same answer."""

    def __init__(self, setup: Setup, kinds: Collection[str], calm: Trace) -> None:
        self.kinds = kinds
        self.calm = calm
        self.runs = 0
        self._setup = setup
        self._broke: dict[int, tuple[Identity, ...]] = {}

    def run(self, draws: Draws, chooser: Chooser | None = None) -> Run:
        self.runs += 1
        run = run_world(self._setup, Faults(draws, chooser))
        discard(run)
        if isinstance(run.error, BackendDown):
            raise run.error
        self._broke[list_key(draws if chooser is None else run.draws)] = tuple(failures_of(run))
        return run

    def failing(self, draws: Draws, identity: Identity) -> Run | None:
        if identity not in self._broke.get(list_key(draws), (identity,)):
            return None
        run = self.run(draws)
        return run if identity in failures_of(run) else None
