"""`world.store` in a world that may be told: it notes what each read of a process returned, and what that missed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from elsewhen.world.core.details import Rows, StoreRead
from elsewhen.world.core.kernel import Kernel
from elsewhen.world.details.keeper import Keeper
from elsewhen_spi import Row
from elsewhen_stores.faults.kinds import STALE
from elsewhen_stores.injecting import InjectingStore


class NotingReads(InjectingStore):
    _kernel: Kernel

    read = InjectingStore.read  # with no shortcut, so that every read comes by the two below

    def select(self, stream: str, after: int, limit: int | None) -> Sequence[Row]:
        return self._noted(stream, after, limit, partial(super().select, stream))

    def select_all(self, after: int, limit: int | None) -> Sequence[Row]:
        return self._noted(None, after, limit, super().select_all)

    def _noted(
        self, stream: str | None, after: int, limit: int | None, select: Callable[[int, int | None], Sequence[Row]]
    ) -> Sequence[Row]:
        kernel = self._kernel
        firings = kernel.trace.firings
        fired, rows = len(firings), select(after, limit)
        if kernel.strands.life is None or kernel.scheduler.closed or not kernel.strands.is_on_its_thread():
            return rows
        missed: list[Row] = []
        # Only then is the backend asked again, so a read that nothing struck costs it no more than in any world.
        if any(each.draw.kind == STALE.name for each in firings[fired:]) or (stream is None and self._backing.hidden()):
            returned = {row[2] for row in rows}
            missed = [row for row in self._backing.select(stream, after, limit) if row[2] not in returned]
        keeper = kernel.state[Keeper]
        keeper.keep(StoreRead(keeper.place(), stream, after, _brief(rows), _brief(missed)), always=bool(missed))
        return rows


def _brief(rows: Sequence[Row]) -> Rows:
    return Rows(len(rows), rows[-1] if rows else None)
