"""A folder that lives for one world, so that no world is judged on the files of another."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elsewhen_spi import InputError

# Per thread, not per context: a world's processes are greenlets, each with a context of its own.
_current = threading.local()


@contextmanager
def fresh_root(*, at: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """Yield a new, empty folder and delete it afterwards. Use it as `root = world.enter(ew.fresh_root())`.

    It is the root of every specification that this world is held to. `at` names the folder, for a system whose paths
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
    _current.root = root
    try:
        yield root
    finally:
        _current.root = outer
        shutil.rmtree(root, ignore_errors=True)


def current_root() -> Path | None:
    return getattr(_current, "root", None)
