"""Find the crash, retry and late-message bugs that ordinary tests never see."""

from importlib import import_module
from typing import TYPE_CHECKING

from elsewhen.version import VERSION as __version__  # noqa: F401

_HOMES = {
    "elsewhen.adapters.services.recordings": ("load_recording",),
    "elsewhen.adapters.services.roles": ("with_services",),
    "elsewhen.adapters.services.service": ("Service",),
    "elsewhen.adapters.sql.databases": (
        "fresh_database",
        "sql",
    ),
    "elsewhen.genome": (
        "Challenge",
        "Genome",
        "Scan",
        "challenge",
        "extract",
        "known_failures",
        "load_genome",
        "save_genome",
        "scan",
    ),
    "elsewhen.pytest_plugin.decorators": (
        "pin",
        "test",
    ),
    "elsewhen.report.page.api": ("write_page",),
    "elsewhen.report.story": ("explain",),
    "elsewhen.scenario.loading": ("load_scenario",),
    "elsewhen.scenario.schedules": ("load_draws",),
    "elsewhen.search": (
        "Failure",
        "Report",
        "explore",
        "minimize",
    ),
    "elsewhen.postconditions.verifying": ("verify",),
    "elsewhen.world": (
        "Run",
        "World",
        "replay",
    ),
    "elsewhen.world.draw_files": ("save_draws",),
    "elsewhen_invariants": (
        "Invariant",
        "Outcome",
        "Verdict",
        "invariant",
        "load_invariants",
    ),
    "elsewhen.postconditions": (
        "Spec",
        "Verification",
        "fresh_root",
        "load_spec",
    ),
    "elsewhen_spi": (
        "Conflict",
        "Event",
        "EventStore",
        "Fenced",
        "InputError",
        "InvalidData",
        "Record",
        "Unavailable",
        "Write",
    ),
    "elsewhen_stores": (
        "Crashed",
        "FaultDraw",
        "Faults",
        "FaultyStore",
        "MemoryStore",
        "SqliteStore",
    ),
}

if TYPE_CHECKING:
    from elsewhen.api import *  # noqa: F403
else:
    __all__ = sorted(["invariants", *(name for names in _HOMES.values() for name in names)])  # noqa: PLE0605

    # pytest imports this package for every suite, so each name loads its module only when it is first used.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'elsewhen' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), None)
        value = globals()[name] = getattr(import_module(home), name) if home else import_module("elsewhen_invariants")
        return value

    def __dir__():
        return __all__
