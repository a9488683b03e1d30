"""Power losses, full disks and I/O errors, through a VFS that stands between SQLite and the real disk."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import apsw

from bench.durability_ledger import Violation, audit, commit_next, recover
from elsewhen_spi import Unavailable
from elsewhen_stores import SqliteStore

SECTOR = 512
_COMMITS_PER_OPENING = 6  # closing folds the log into the file, so checkpoints are cut short too


class Disk(apsw.VFS):
    """Knows which bytes were synced, and calls `before(operation)` ahead of each operation."""

    def __init__(self, before: Callable[[str], None], honest: bool) -> None:
        self.before = before
        self.honest = honest
        self.base = apsw.vfs_names()[0]
        self.synced: dict[str, bytearray] = {}
        self.pending: dict[str, list[tuple[int, bytes | None]]] = {}
        super().__init__("watched", self.base, makedefault=True)

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:
        return _File(self, name, flags)

    def xDelete(self, filename: str, syncdir: bool) -> None:
        super().xDelete(filename, syncdir)
        self.synced.pop(Path(filename).name, None)
        self.pending.pop(Path(filename).name, None)

    def image(self, chance: random.Random) -> dict[str, bytes]:
        """Return what a power loss now could leave: all that was synced, and any of the other sectors."""
        survival = chance.choice([0, 0.5, 0.9, 1])
        return {
            name: bytes(_applied(synced.copy(), [step for step in self.pending[name] if chance.random() < survival]))
            for name, synced in self.synced.items()
        }


class _File(apsw.VFSFile):
    def __init__(self, disk: Disk, name: Any, flags: list[int]) -> None:
        super().__init__(disk.base, name, flags)
        self.disk = disk
        self.name = Path(name.filename() if isinstance(name, apsw.URIFilename) else name or "temporary").name
        disk.synced.setdefault(self.name, bytearray())
        self.pending = disk.pending.setdefault(self.name, [])

    def xRead(self, amount: int, offset: int) -> bytes:
        self.disk.before("read")
        return super().xRead(amount, offset)

    def xWrite(self, data: Any, offset: int) -> None:
        self.disk.before("write")
        content = bytes(data)
        super().xWrite(content, offset)
        edges = [0, *range(SECTOR - offset % SECTOR, len(content), SECTOR), len(content)]
        self.pending += [(offset + start, content[start:end]) for start, end in pairwise(edges)]

    def xTruncate(self, newsize: int) -> None:
        self.disk.before("truncate")
        super().xTruncate(newsize)
        self.pending.append((newsize, None))

    def xSync(self, flags: int) -> None:
        self.disk.before("sync")
        if self.disk.honest:
            _applied(self.disk.synced[self.name], self.pending)
            self.pending.clear()


def _applied(content: bytearray, steps: list[tuple[int, bytes | None]]) -> bytearray:
    for offset, data in steps:
        content.extend(bytes(max(offset - len(content), 0)))
        if data is None:
            del content[offset:]
        else:
            content[offset : offset + len(data)] = data
    return content


@contextmanager
def watched(before: Callable[[str], None], *, honest: bool = True) -> Iterator[Disk]:
    """Send every database opened in the block through a `Disk`. A dishonest one only pretends to sync."""
    disk = Disk(before, honest)
    try:
        yield disk
    finally:
        apsw.set_default_vfs(disk.base)
        disk.unregister()


def lose_power(folder: Path, losses: int, *, honest: bool = True) -> int:
    """Cut the power at each write and sync from the file's creation on, and recover each image. Return how many."""
    chance = random.Random(0)
    images: list[tuple[int, dict[str, bytes]]] = []
    acknowledged = 0

    def photograph(operation: str) -> None:
        if operation != "read":
            images.append((acknowledged, disk.image(chance)))

    with watched(photograph, honest=honest) as disk:
        while len(images) < losses:
            with SqliteStore(folder / "live.db") as store:
                for _ in range(_COMMITS_PER_OPENING):
                    commit_next(store, acknowledged)
                    acknowledged += 1
                    photograph("acknowledge")
    for number, (promised, files) in enumerate(images):
        place = folder / f"image-{number}"
        place.mkdir()
        for name, content in files.items():
            (place / name).write_bytes(content)
        recover(place / "live.db", promised)
    return len(images)


def break_disk(folder: Path, error: type[apsw.Error], operations: set[str], *, stride: int = 1) -> int:
    """Let the disk break at each `stride`-th of those operations in a store's life. Return how many were tried."""
    return next(
        trial for trial in count() if not _survive(folder / f"{trial}.db", error, operations, healthy=trial * stride)
    )


def _survive(path: Path, error: type[apsw.Error], operations: set[str], healthy: int) -> bool:
    """Fail every operation after the `healthy` ones until the store says so. Return whether any failed."""
    left: float = healthy
    struck = False

    def fail(operation: str) -> None:
        nonlocal left, struck
        left -= operation in operations
        if left < 0 and operation in operations:
            struck = True
            raise error("the simulated disk failed")

    done = 0
    with watched(fail):
        for _ in range(2):
            try:
                store = SqliteStore(path)
            except Unavailable:
                left = float("inf")
                store = SqliteStore(path)
            with store:
                for _ in range(2):
                    try:
                        commit_next(store, done)
                    except Unavailable:
                        left = float("inf")
                        done = audit(store, done)
                        commit_next(store, done)
                    done += 1
    if recover(path, done) != done + 1:
        raise Violation("a commit that was reported as failed came back after a later one")
    return struck
