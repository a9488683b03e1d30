"""What checks may touch: the root, the three gates, and files that are safe to read."""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from elsewhen.postconditions.findings import CannotTell, Seen
from elsewhen_files.text import decode_text, describe_size
from elsewhen_invariants.verdicts import Vantage
from elsewhen_spi import EventStore, InputError

_CHUNK_BYTES = 2**20


class Gates(NamedTuple):
    outside_root: bool = False
    command: bool = False
    network: bool = False


class Sandbox(NamedTuple):
    vantage: Vantage
    root: Path
    gates: Gates
    in_world: bool
    """Whether this is a simulated world, where the only store is the world's own."""

    def require(self, gate: str, what: str) -> None:
        if not getattr(self.gates, gate):
            raise CannotTell(f"{what} needs --allow-{gate.replace('_', '-')} (in Python, allow_{gate}=True)")

    def locate(self, written: str) -> Path:
        """Resolve `~`, `..` and links in a path from the specification, and refuse one that leaves the root."""
        try:
            path = Path(os.path.realpath(self.root / Path(written).expanduser()))
            # At a loop of links, realpath gives up and leaves the links that follow it unresolved.
            if path != Path(os.path.realpath(path)):
                raise CannotTell("the path passes through a loop of links")
        except (RuntimeError, ValueError):
            raise CannotTell("the path cannot be resolved") from None
        if not path.is_relative_to(self.root):
            self.require("outside_root", "a path that leaves the root")
        return path

    def read(self, written: str, limit: int, extract: Callable[[str], Seen]) -> Seen:
        """Return what `extract` finds in a text file, and whether its encoding was a guess. Or say it is missing."""
        path = self.locate(written)
        if kind_of(path) == "missing":
            return {"missing": True}
        data = read_limited(path, limit)
        is_unicode = b"\0" in data or data.decode(errors="replace").encode() == data
        return extract(decoded(data)) | ({} if is_unicode else {"legacy_encoding": True})


_roots: dict[int, Path | None] = {}
"""By the operating system's thread, which all processes of a world share, though not their contexts or locals."""


@contextmanager
def fresh_root(*, at: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """Yield a new, empty folder and delete it afterwards. Use it as `root = world.enter(ew.fresh_root())`.

    It is the root of every specification that is checked in this world. `at` names the folder, for a system whose paths
    are fixed; it must not exist yet, so nothing is ever deleted that was not made here.
    """
    import shutil
    import tempfile

    if at is None:
        at = tempfile.mkdtemp(prefix="elsewhen-world-")
    else:
        try:
            os.mkdir(at)
        except OSError as error:
            raise InputError(f"a fresh root cannot be made here: {error.strerror}", at) from None
    root, outer = Path(os.path.realpath(at)), current_root()
    _roots[threading.get_native_id()] = root
    try:
        yield root
    finally:
        _roots[threading.get_native_id()] = outer
        shutil.rmtree(root, ignore_errors=True)


def current_root() -> Path | None:
    return _roots.get(threading.get_native_id())


def kind_of(path: Path) -> str:
    """Return `missing`, `file` for a regular file, or `other`."""
    try:
        return "file" if stat.S_ISREG(path.stat().st_mode) else "other"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"


def open_saved_store(path: Path) -> EventStore:
    from elsewhen_stores import SqliteStore  # most specifications never need SQLite

    return SqliteStore(path, read_only=True)


def require_regular(path: Path) -> None:
    if kind_of(path) != "file":
        raise CannotTell("the path is a folder, a pipe or a device, not a regular file")


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    """Open a regular file. Opening a pipe could block for ever, and opening a device can have effects."""
    require_regular(path)
    # The flags and the second look cover a file that is swapped for something else in between.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise CannotTell("the file was replaced while it was being opened")
        yield file


def read_limited(path: Path, limit: int) -> bytes:
    data = bytearray()
    with opened(path) as file:
        while chunk := file.read(min(_CHUNK_BYTES, limit + 1 - len(data))):
            data += chunk
    if len(data) > limit:
        raise CannotTell(f"the file is larger than max_read_bytes, which is {describe_size(limit)}")
    return bytes(data)


def decoded(data: bytes) -> str:
    try:
        return decode_text(data, keep_newlines=True)
    except InputError as error:
        raise CannotTell(str(error)) from None
