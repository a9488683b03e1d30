"""A history from a file, as a store."""

from __future__ import annotations

from elsewhen_files.text import PathLike
from elsewhen_invariants.history.files import read_history
from elsewhen_stores import MemoryStore


def load_history(path: PathLike) -> MemoryStore:
    """Read a history in Jepsen's JSON or JSON Lines, for `linearizable` to judge.

    An event has `process`, `type`, `f` and `value`, and optionally `key`, `time` in nanoseconds, `index` and `error`.
    Other fields are ignored, and so is the process `nemesis`.

    - Events stand in the order in which they happened. The file is refused if `index` goes back, or if by `time` an
      operation ends before an event above its invocation.
    - A process has one operation open at a time. One that is never completed is `info`.
    - As for `jepsen.independent`, values are split as `[key, value]` if no invocation has a `key`, each has a pair,
      and some is `[key, null]` or a `cas` of `[key, [old, new]]`. A file that leaves this in doubt is refused.
    """
    store = MemoryStore()
    for write in read_history(path):
        store.commit(write)
    return store
