"""Finding the target that a search record names. The record has its subject's name, and no path."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from elsewhen_spi import InputError
from elsewhen_spi.files.text import read_text

_MOST_FILES, _MOST_BYTES = 5_000, 16 << 20
_NOT_THE_PROJECTS = ("node_modules", "site-packages", "__pycache__", "build", "dist")


def locate_target(name: str, record: str) -> str:
    """Return the one function or scenario of this name under the current folder. Files are read, not run."""
    function = re.compile(rf"^(async +)?def +{re.escape(name)} *\(", re.MULTILINE)
    scenario = re.compile(rf"^id *: *[\"']?{re.escape(name)}[\"']?\s*(#|$)", re.MULTILINE)
    found = []
    for path in islice(_sources(), _MOST_FILES):
        is_python = path.endswith(".py")
        with suppress(InputError):  # what cannot be read is not the target
            if (function if is_python else scenario).search(read_text(path, limit=_MOST_BYTES)):
                found.append(f"{path}:{name}" if is_python else path)
    if len(found) != 1:
        problem = f"could be {' or '.join(found[:3])}" if found else "is not under the current folder"
        raise InputError(f"its subject, {name}, {problem}; name it, as in: elsewhen report TARGET RECORD", record)
    return found[0]


def _sources() -> Iterator[str]:
    for folder, folders, files in os.walk(os.curdir):
        folders[:] = sorted(each for each in folders if each[0] != "." and each not in _NOT_THE_PROJECTS)
        paths = (os.path.relpath(os.path.join(folder, file)) for file in sorted(files))
        yield from (path for path in paths if path.endswith((".py", ".yaml", ".yml")) and os.path.isfile(path))
