"""Store backends, and the wrapper that injects faults into any of them."""

from typing import TYPE_CHECKING

from elsewhen_stores.faults.draws import FaultDraw
from elsewhen_stores.faults.host import Crashed
from elsewhen_stores.faults.injector import Faults
from elsewhen_stores.faulty import FaultyStore
from elsewhen_stores.memory import MemoryStore

__all__ = ["Crashed", "FaultDraw", "Faults", "FaultyStore", "MemoryStore", "SqliteStore"]

if TYPE_CHECKING:
    from elsewhen_stores.sqlite import SqliteStore
else:
    # SQLite loads only for those who use it.
    def __getattr__(name):
        if name != "SqliteStore":
            raise AttributeError(f"module 'elsewhen_stores' has no attribute {name!r}")
        from elsewhen_stores.sqlite import SqliteStore

        return SqliteStore
