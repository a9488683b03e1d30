"""A test's last failures, kept in pytest's cache. Each test has its own file, so xdist's workers never share one."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest

from elsewhen.marks import Pin
from elsewhen.report.record import FORMAT, read_failures
from elsewhen_files.documents import load_document
from elsewhen_files.output import write_atomically
from elsewhen_spi import InputError

_MOST_NAME = 80


class FailureCache:
    """A cache is a convenience: one that is missing, damaged or read-only never fails a test."""

    def __init__(self, item: pytest.Item) -> None:
        self._test = item.nodeid
        self._path: Path | None = None
        self.failures: list[Pin] = []
        cache: pytest.Cache | None = getattr(item.config, "cache", None)
        if cache is None:
            return
        name = re.sub(r"[^A-Za-z0-9_]+", "-", item.name)[:_MOST_NAME]
        digest = sha256(item.nodeid.encode(errors="surrogatepass")).hexdigest()[:16]
        with suppress(InputError, OSError):
            self._path = cache.mkdir("elsewhen") / f"{name}-{digest}.json"
            if self._path.exists():
                self.failures = read_failures(load_document(self._path).root)

    def keep(self, failures: Sequence[Pin]) -> None:
        """Replace what is remembered. The file has the shape of a search's record, so it can be replayed."""
        if self._path is None or list(failures) == self.failures:
            return
        listed = [{"seed": seed, "draws": [draw.to_json() for draw in draws]} for draws, seed in failures]
        text = json.dumps({"version": FORMAT, "test": self._test, "failures": listed}, indent=2)
        with suppress(InputError, OSError):
            if failures:
                write_atomically(self._path, text + "\n")
            else:
                self._path.unlink()
