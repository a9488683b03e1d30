"""The SQLite backend."""

from elsewhen_stores.sqlite.store import PRIVATE, SqliteStore, save_copy

__all__ = ["PRIVATE", "SqliteStore", "save_copy"]
