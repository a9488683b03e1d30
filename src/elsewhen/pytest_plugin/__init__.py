"""The pytest plugin. Every pytest run loads it, so it imports none of the library until a test has need of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("elsewhen").addoption
    add("--elsewhen-seed", type=int, metavar="N", help="search with this seed, whatever @ew.test says")
    add("--elsewhen-budget", type=int, metavar="N", help="search up to this many worlds for each test")
    add("--elsewhen-time-limit", type=float, metavar="SECONDS", help="end each test's search after this much real time")
    add("--elsewhen-stop-after", type=int, metavar="N", help="repeat a search that a time limit ended after N worlds")
    add("--elsewhen-workers", type=int, metavar="N", help="search each test on this many processes")
    add("--elsewhen-store", metavar="NAME", help="run worlds on this backend: memory, sqlite, or an installed one")
    add("--elsewhen-replay", metavar="DRAWS", help="run only these draws: a file, the JSON itself, or a pin")
    add("--elsewhen-debug", action="store_const", const=True, help="stop in the debugger at each fault of a failure")
    add("--elsewhen-artifacts", metavar="DIR", help="write each failing test's page, draws and saved run here")


def pytest_configure(config: pytest.Config) -> None:
    # The hooks need pytest, and `@ew.test`, which is in this package, does not.
    from elsewhen.pytest_plugin.hooks import Hooks

    config.pluginmanager.register(Hooks(config), "elsewhen-hooks")
