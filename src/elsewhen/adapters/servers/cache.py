"""What is slow to make and the same every time, kept from run to run: a new PostgreSQL's files, and compiled libraries.

    entry = Entry("clock", [compiler], source)
    built = entry.read()          # None unless it is there, whole, recent, and nobody else's to write
    entry.write(built)

Nothing here raises. A cache that cannot be used is one that is empty. ADR 32.
"""

from __future__ import annotations

import os
import re
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

SETTING = "ELSEWHEN_CACHE"

_FORMAT = 1
_LIFE_SECONDS = 7 * 24 * 3600
_OURS = re.compile(r"[a-z]+-[0-9a-f]{32}(\.[0-9a-f]{16})?")
# These change when the system's libraries or locales do.
_OF_THE_SYSTEM = ("/etc/ld.so.cache", "/usr/lib/locale", "/usr/lib/locale/locale-archive")


class Entry:
    def __init__(self, sort: str, programs: Iterable[str | Path], *inputs: object) -> None:
        """It is for what these programs, as they are now, make of these inputs."""
        files = [os.path.realpath(each) for each in programs]
        libraries = [os.path.join(os.path.dirname(each), os.pardir, "lib") for each in files]
        libraries += os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        key = _FORMAT, inputs, [(each, _stamp(each)) for each in (*files, *libraries, *_OF_THE_SYSTEM)]
        self._name = f"{sort}-{sha256(ascii(key).encode()).hexdigest()[:32]}"

    def read(self) -> bytes | None:
        with suppress(OSError), _folder() as folder:
            if _is_recent(status := os.stat(self._name, dir_fd=folder, follow_symlinks=False)) and _is_private(status):
                with open(os.open(self._name, os.O_RDONLY, dir_fd=folder), "rb", buffering=0) as file:
                    check, content = file.read(4), file.readall()
                return content if check == self._check(content) else None
        return None

    def write(self, content: bytes) -> None:
        unfinished = f"{self._name}.{os.urandom(8).hex()}"
        with suppress(OSError), _folder() as folder:
            try:
                with open(
                    os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
                ) as file:
                    file.writelines((self._check(content), content))
                os.rename(unfinished, self._name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                for name in filter(_OURS.fullmatch, os.listdir(folder)):
                    with suppress(OSError):  # another process may be doing the same
                        if name == unfinished or not _is_recent(os.stat(name, dir_fd=folder)):
                            os.unlink(name, dir_fd=folder)

    def _check(self, content: bytes) -> bytes:
        return zlib.crc32(content, zlib.crc32(self._name.encode())).to_bytes(4)


@contextmanager
def _folder() -> Iterator[int]:
    """Yield a descriptor, so that the folder which was checked is the one that is used."""
    chosen = os.environ.get(SETTING) or os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "elsewhen"
    )
    if chosen == "off" or sys.platform != "linux" or not os.path.isabs(chosen):
        raise OSError("there is no cache")
    nearest = next(each for each in Path(chosen, "_").parents if each.exists())
    if nearest.stat().st_uid not in (0, os.geteuid()):  # as under sudo, with another's home
        raise OSError("it would be made in another user's folder")
    os.makedirs(chosen, 0o700, exist_ok=True)
    folder = os.open(chosen, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if not _is_private(os.fstat(folder)):
            raise OSError("others can write to it")
        yield folder
    finally:
        os.close(folder)


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _is_recent(status: os.stat_result) -> bool:
    return abs(time.time() - status.st_mtime) < _LIFE_SECONDS


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
