"""The `--elsewhen-*` options, checked before any test runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import pytest

from elsewhen.report.draw_sources import read_draw_source
from elsewhen.world.setup import check_integer
from elsewhen_files.hints import printable
from elsewhen_spi import InputError
from elsewhen_stores.backends import store_factory
from elsewhen_stores.faults.draws import FaultDraw


class Options(NamedTuple):
    keywords: Mapping[str, Any]
    """They outrank those of `@ew.test`."""
    draws: tuple[FaultDraw, ...] | None
    """Run these in place of pins and search."""


def read_options(given: Mapping[str, Any]) -> Options:
    keywords: dict[str, int] = {}
    draws = None
    for name, value in given.items():
        try:
            if name == "budget":
                check_integer(name, value, 1)
            elif name == "store":
                store_factory(value)
            elif name == "replay":
                draws, keywords = read_draw_source(value)
        except InputError as error:
            raise pytest.UsageError(printable(f"--elsewhen-{name}: {error}")) from None
    return Options(keywords | {name: value for name, value in given.items() if name != "replay"}, draws)
