"""Commands that can be pasted into a shell, whatever is in the names."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable

from elsewhen_stores.faults.draws import FaultDraw


def command_line(program: str, *words: str, as_module: bool = False) -> str:
    """Return a command that runs a program of this Python's. It holds no absolute path, so any checkout can run it."""
    found = shutil.which(program)
    is_found = found is not None and not as_module and _is_this_pythons(found)
    start = [program] if is_found else [_python(), "-m", program]
    return " ".join(map(_quoted, [*start, *words]))


def inline_draws(draws: Iterable[FaultDraw]) -> str:
    return json.dumps([draw.to_json() for draw in draws], separators=(",", ":"))


def as_operand(path: str) -> str:
    """Keep a path from being taken for an option."""
    return os.path.join(os.curdir, path) if path.startswith(("-", "@")) else path


def _python() -> str:
    """An environment that is not active is named only if it is inside the project, as `.venv` is."""
    name, folder = os.path.basename(sys.executable), os.path.join(os.getcwd(), "")
    if shutil.which(name) == sys.executable:
        return name
    inside = sys.executable.removeprefix(folder)
    return inside if folder != os.sep and not os.path.isabs(inside) and os.sep in inside else "python"


def _is_this_pythons(script: str) -> bool:
    """The script that is running counts too, since pipx and version managers put links and shims on the path."""
    beside = os.path.dirname(script) == os.path.dirname(sys.executable)
    return beside or os.path.basename(sys.argv[0]) == os.path.basename(script)


def _quoted(word: str) -> str:
    if word.isprintable():
        option, equals, value = word.partition("=")
        return f"{option}={shlex.quote(value)}" if equals and option.startswith("--") else shlex.quote(word)
    # A terminal would obey or lose these characters, so the shell is left to make them.
    spelt = "".join(chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"\"$(printf '{spelt}')\""
