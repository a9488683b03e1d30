"""Finding the user's own source line."""

from __future__ import annotations

import functools
import gc
import linecache
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import AsyncGeneratorType, FrameType, GeneratorType
from typing import Any, NamedTuple

import elsewhen_files
import elsewhen_invariants
import elsewhen_spi
import elsewhen_stores

_ELSEWHEN = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_LOWER = [package.__path__[0] for package in (elsewhen_files, elsewhen_invariants, elsewhen_spi, elsewhen_stores)]
_OURS = tuple(folder + os.sep for folder in (_ELSEWHEN, *_LOWER))
_SAMPLES = os.path.join(_ELSEWHEN, "samples", "")
_PACKAGES = tuple({sysconfig.get_path(name) + os.sep for name in ("purelib", "platlib")})
_LIBRARIES = (*{sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")}, "<")
_PREFIXES: dict[type, str] = {GeneratorType: "gi", AsyncGeneratorType: "ag"}
_TYPED_IN = ("<stdin>", "<string>")


class Site(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        here = os.getcwd() + os.sep
        return f"{self.file.removeprefix(here)}:{self.line}"

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


@functools.cache
def is_ours(file: str) -> bool:
    """Whether a file is part of elsewhen. The sample systems stand for a user's code, so they are not."""
    return file.startswith(_OURS) and not file.startswith(_SAMPLES)


@functools.cache
def is_users(file: str) -> bool:
    """Whether a file is the user's own, and neither ours nor an installed library's."""
    return file.startswith(_SAMPLES) or not (file.startswith(_OURS) or is_library(file))


@functools.cache
def is_library(file: str) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    folders = (os.path.join(os.path.abspath(entry), "") for entry in sys.path)
    return file.startswith(_LIBRARIES) or any(
        file.startswith(folder) and file.removeprefix(folder).split(os.sep)[0] in _installed_in(folder)
        for folder in folders
    )


@functools.cache
def _installed_in(folder: str) -> set[str]:
    """The top-level names that an installer has put in a folder, as with `--user` or `--target`."""
    records = Path(folder).glob("*.dist-info/RECORD")
    lines = (line for record in records for line in record.read_text("utf-8", "replace").splitlines())
    return {line.partition(",")[0].partition("/")[0] for line in lines}


@functools.cache
def is_stdlib(file: str) -> bool:
    """Whether a file belongs to Python itself. Packages may be installed inside the same folder."""
    is_package = file.startswith(_PACKAGES) or f"{os.sep}site-packages{os.sep}" in file
    return file.startswith(_LIBRARIES) and not is_package and file not in _TYPED_IN


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame and those beneath it, innermost first."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def calling_site() -> Site | None:
    """Return the innermost line of the user's on the stack."""
    return parked_site(sys._getframe(1))


def raising_site(error: BaseException) -> Site | None:
    """Return the innermost line of the user's that an error passed through."""
    return users_site(reversed(list(traceback.walk_tb(error.__traceback__))))


def defining_site(function: object) -> Site | None:
    """Return the line on which one of the user's functions begins."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    return None if code is None or is_ours(code.co_filename) else Site(code.co_filename, code.co_firstlineno)


def parked_site(frame: FrameType | None) -> Site | None:
    """Return the innermost line of the user's on a stack, such as another greenlet's."""
    while frame is not None and is_ours(frame.f_code.co_filename):
        frame = frame.f_back  # working out line numbers is slow, and ours are never wanted
    if frame is not None and is_users(frame.f_code.co_filename):
        return Site(frame.f_code.co_filename, frame.f_lineno)
    return users_site((each, each.f_lineno) for each in callers(frame))


def awaiting_site(coroutine: object) -> Site | None:
    """Return the innermost line of the user's at which a coroutine is suspended."""
    return users_site((frame, frame.f_lineno) for _, frame in reversed(await_chain(coroutine)))


def await_chain(link: Any) -> list[tuple[Any, FrameType]]:
    """Return a coroutine, the one that it awaits and so on, each with its frame."""
    chain = []
    while link is not None:
        if type(link).__name__ in ("async_generator_asend", "async_generator_athrow"):
            link = gc.get_referents(link)[0]
        prefix = _PREFIXES.get(type(link), "cr")
        if (frame := getattr(link, f"{prefix}_frame", None)) is None:
            break
        chain.append((link, frame))
        if prefix != "ag" and getattr(link, f"{prefix}_running", False):
            break  # it awaits nothing, and asking one that is parked in a greenlet can crash Python 3.11
        link = getattr(link, "gi_yieldfrom" if prefix == "gi" else f"{prefix}_await", None)
    return chain


def users_site(frames: Iterable[tuple[FrameType, int]]) -> Site | None:
    """Prefer the user's own code to an installed library's, and that to none."""
    fallback = None
    for frame, line in frames:
        file = frame.f_code.co_filename
        if is_users(file):
            return Site(file, line)
        if fallback is None and not is_ours(file):
            fallback = Site(file, line)
    return fallback
