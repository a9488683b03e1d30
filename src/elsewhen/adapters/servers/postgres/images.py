"""The files of a stopped server, kept in memory and put back."""

from __future__ import annotations

import marshal
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

Image: TypeAlias = Mapping[str, bytes | None]
"""By path, parents first. None is a folder."""

_STATISTICS = "pg_stat/pgstat.stat"


def packed(image: Image) -> bytes:
    """Equal files are kept once, which halves it: there are three databases, and they are much the same."""
    contents: dict[bytes | None, bytes | None] = {}
    return marshal.dumps({name: contents.setdefault(content, content) for name, content in image.items()}, 4)


def unpacked(content: bytes) -> Image:
    image: Image = marshal.loads(content)
    return image


class DataFolder:
    """A file that we have read or written is dated 1970, so any other date shows that the server has changed it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._image: Image = {}
        path.mkdir(0o700)
        os.chown(path, path.parent.stat().st_uid, -1)

    def capture(self) -> Image:
        image: dict[str, bytes | None] = {}
        for name, entry in self._walk(""):
            if entry.is_dir(follow_symlinks=False):
                image[name] = None
            elif self._is_unchanged(name, entry):
                image[name] = self._image[name]
            elif name != _STATISTICS and entry.is_file(follow_symlinks=False):
                image[name] = Path(entry).read_bytes()
                os.utime(entry, (0, 0), follow_symlinks=False)
        self._image = image
        return image

    def restore(self, image: Image) -> None:
        kept, owner = set(), self.path.stat()
        for name, entry in self._walk(""):
            if entry.is_dir(follow_symlinks=False):
                if image.get(name, b"") is None:
                    kept.add(name)
                else:
                    shutil.rmtree(entry)
            elif self._is_unchanged(name, entry) and image.get(name) is self._image[name]:
                kept.add(name)
            else:
                os.unlink(entry)
        for name, content in image.items():
            if name not in kept:
                path = self.path / name
                if content is None:
                    path.mkdir(0o700)
                else:
                    with open(path, "xb") as file:
                        file.write(content)
                    os.utime(path, (0, 0), follow_symlinks=False)
                os.chown(path, owner.st_uid, -1, follow_symlinks=False)
        self._image = image

    def _is_unchanged(self, name: str, entry: os.DirEntry[str]) -> bool:
        return name in self._image and not entry.stat(follow_symlinks=False).st_mtime_ns

    def _walk(self, folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        for entry in list(os.scandir(self.path / folder)):
            yield folder + entry.name, entry
            if entry.is_dir(follow_symlinks=False) and os.path.isdir(entry):
                yield from self._walk(f"{folder}{entry.name}/")
