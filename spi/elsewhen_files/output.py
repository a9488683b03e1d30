"""Atomic output: a reader sees the old file or the whole new one."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from elsewhen_files.text import PathLike
from elsewhen_spi.errors import InputError


def write_atomically(path: PathLike, data: str | bytes) -> None:
    """Replace the file at `path` with `data`. Text is written as UTF-8, its line ends unchanged."""
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    with replacing(path) as temporary, _naming(path):
        temporary.write_bytes(content)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path that does not exist yet. What is written there becomes `path` if the block ends well.

    Missing folders are made, a symbolic link is followed, and a replaced file keeps its permissions.
    """
    with _naming(path):
        if os.path.isdir(path):
            raise InputError("cannot be written: this is a folder", path)
        # A pipe or a device such as /dev/stdout is written to, never renamed over.
        is_stream = os.path.exists(path) and not os.path.isfile(path)
        target = Path(path if is_stream else os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        # A folder of its own also collects side files, such as a database's journal.
        folder = tempfile.mkdtemp(prefix=".elsewhen-", dir=None if is_stream else target.parent)
    try:
        temporary = Path(folder, target.name)
        yield temporary
        with _naming(path):
            (_pour if is_stream else _publish)(temporary, target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _publish(temporary: Path, target: Path) -> None:
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(target, temporary)
    os.replace(temporary, target)
    with suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _pour(temporary: Path, target: Path) -> None:
    with temporary.open("rb") as source, target.open("wb") as sink:
        shutil.copyfileobj(source, sink)


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError):
        raise InputError("cannot be written: a part of its path is a file, not a folder", path) from None
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None
