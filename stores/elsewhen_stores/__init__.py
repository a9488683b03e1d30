"""Store backends, and the wrapper that injects faults into any of them."""

from elsewhen_stores.memory import MemoryStore

__all__ = ["MemoryStore"]
