"""A dead process never returns its connections, so a SQLAlchemy pool that outlives it would run dry."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from typing import Any

from elsewhen.inner_seam import Incarnation, Patch, Seam, current_seam, wrapped


class _Loans:
    """One life's."""

    def __init__(self) -> None:
        self.connections: weakref.WeakSet[Any] = weakref.WeakSet()
        self.asking: list[Any] = []
        """The engines that have yet to hand over a connection."""

    def free(self) -> None:
        for lent in list(self.connections):
            if lent.is_valid:
                lent.detach()
        for engine in self.asking:
            if engine.name != "sqlite":  # which connects with no fault point, and may have its data in the pool
                engine.dispose(close=False)  # no other public call frees the place of a connection that is half made


def free_places_at_exit(seam: Seam) -> None:
    """In this world, a process's end frees its places in every pool."""
    if "sqlalchemy" in sys.modules:
        seam.state(_loans)
        seam.patch(_patches)


def _loans(seam: Seam) -> dict[Incarnation, _Loans]:
    return {}


def _patches() -> list[Patch]:
    from sqlalchemy import Engine

    return [wrapped(Engine, "raw_connection", _lending)]


def _own_loans() -> _Loans | None:
    seam = current_seam()
    if seam is None or seam.has_ended or (life := seam.process) is None or (loans := seam.existing(_loans)) is None:
        return None
    if life not in loans:
        own = loans[life] = _Loans()
        seam.on_exit(life, own.free)
    return loans[life]


def _lending(real: Callable[..., Any]) -> Callable[..., Any]:
    from sqlalchemy import QueuePool

    def raw_connection(engine: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(engine.pool, QueuePool) or (own := _own_loans()) is None:
            return real(engine, *args, **kwargs)
        own.asking.append(engine)
        try:
            lent = real(engine, *args, **kwargs)
        finally:
            own.asking.remove(engine)
        own.connections.add(lent)
        return lent

    return raw_connection
