"""The only code that runs commands. It keeps a bounded amount of output and leaves no process behind."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from elsewhen.postconditions.access.deadlines import within
from elsewhen.postconditions.findings import CannotTell

_PASSED_VARIABLES = ("PATH", "HOME")
_POLL_SECONDS = 0.01
_CHUNK_BYTES = 65536


class Finished(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes


def run(argv: Sequence[str], folder: Path, seconds: float, max_bytes: int) -> Finished:
    """Run a command with no shell, or raise `TimeoutError`. Output past `max_bytes` of a stream is thrown away."""
    environment = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
    try:
        process = subprocess.Popen(
            argv, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
        )
    except (OSError, ValueError) as error:
        # The error's own text would quote the command.
        cause = getattr(error, "strerror", None) or "an argument holds a NUL character"
        raise CannotTell(f"the command could not be started: {cause}") from None
    abandoned = threading.Event()
    try:
        return within(seconds, lambda: _collect(process, max_bytes, abandoned))
    finally:
        abandoned.set()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _collect(process: subprocess.Popen[bytes], max_bytes: int, abandoned: threading.Event) -> Finished:
    """Read until the command exits, not until its pipes close: a child of it may hold those open for ever."""
    stdout, stderr = bytearray(), bytearray()
    with process, selectors.DefaultSelector() as pipes:
        for pipe, kept in ((process.stdout, stdout), (process.stderr, stderr)):
            if pipe is not None:
                pipes.register(pipe, selectors.EVENT_READ, kept)
        while pipes.get_map() and not abandoned.is_set():
            exited = process.poll() is not None
            ready = pipes.select(0 if exited else _POLL_SECONDS)
            if exited and (not ready or max(len(stdout), len(stderr)) >= max_bytes):
                break
            for key, _ in ready:
                if chunk := os.read(key.fd, _CHUNK_BYTES):
                    key.data.extend(chunk[: max_bytes - len(key.data)])
                else:
                    pipes.unregister(key.fileobj)
    return Finished(process.wait(), bytes(stdout), bytes(stderr))
